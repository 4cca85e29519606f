#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// A point in the 128-bit space that a stream's shards divide among themselves.
struct HashKey {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static constexpr HashKey max() { return {UINT64_MAX, UINT64_MAX}; }
  // Reads the decimal form. Empty if the text is not a number from 0 to 2^128 - 1.
  static std::optional<HashKey> parse(std::string_view decimal);
  std::string to_string() const;

  auto operator<=>(const HashKey&) const = default;
};

// Where Kinesis places a partition key: its MD5, read as a big-endian number.
HashKey hash_key_of(std::string_view partition_key);

// Both ends are inclusive.
struct HashRange {
  HashKey first;
  HashKey last = HashKey::max();

  bool contains(HashKey key) const { return first <= key && key <= last; }
  bool operator==(const HashRange&) const = default;
};

struct Shard {
  std::string id;
  std::vector<std::string> parents;  // One after a split, two after a merge. They may have expired.
  std::optional<HashRange> range;    // DynamoDB Streams has none.
  std::string starting_sequence;
  std::string ending_sequence;  // Empty while the shard is open. A bound, not a real record.

  bool closed() const { return !ending_sequence.empty(); }
  bool operator==(const Shard&) const = default;
};

}  // namespace weir
