#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <ranges>
#include <string_view>

#include "model/sequence.hpp"
#include "weir/stream.hpp"

namespace weir::model {

struct StoredRecord {
  Ordinal ordinal;
  Timestamp arrival;
  const char* bytes;  // The key, then the data.
  std::uint32_t data_size;
  std::uint16_t key_size;
  bool encrypted;

  std::string_view key() const { return {bytes, key_size}; }
  std::string_view data() const { return {bytes + key_size, data_size}; }
  std::size_t size() const { return std::size_t{key_size} + data_size; }
};

// One shard's records, packed into blocks that are freed as they expire.
class RecordLog {
 public:
  using Iterator = std::deque<StoredRecord>::const_iterator;
  using Range = std::ranges::subrange<Iterator>;

  // What a record counts against the storage limit.
  static std::size_t cost(std::size_t size) { return size + sizeof(StoredRecord); }

  // Neither the ordinal nor the time may go back.
  void append(Ordinal ordinal, Timestamp arrival, const PutEntry& entry, bool encrypted);
  // Returns the cost of what it removed.
  std::size_t trim_before(Timestamp horizon);

  // These last until the log changes.
  Range from(Ordinal ordinal) const;
  Range from(Timestamp time) const;

  // The last record removed, or 0.
  Ordinal trimmed_through() const { return trimmed_through_; }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    std::size_t capacity = 0;
    std::size_t used = 0;
    std::size_t records = 0;
  };

  char* make_room(std::size_t size);

  std::deque<StoredRecord> records_;
  std::deque<Block> blocks_;
  Ordinal trimmed_through_ = 0;
};

}  // namespace weir::model
