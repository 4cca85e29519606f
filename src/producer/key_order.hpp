#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "producer/pending_record.hpp"

namespace weir::producer {

// Chains the pending records of each key, where a key is a partition key with its explicit hash key, if any.
// It knows nothing of shards, so the order holds across reshards.
class KeyOrder {
 public:
  // The seed keeps chosen keys from piling up in one place.
  explicit KeyOrder(std::uint64_t seed) : multiplier_{seed | 1} {}

  // Puts the record behind the last one of its key, and sets `behind_key` if there is one.
  void join(PendingRecord& record);
  // Takes out the first record of a key. Returns the one that is now first, if any.
  PendingRecord* leave(PendingRecord& record);

  // Whether the key already has a record that waits for another.
  bool has_backlog(std::string_view key, std::uint64_t key_digest, HashKey hash);
  std::size_t records_behind() const { return records_behind_; }

 private:
  // With the mark beside it, a search seldom has to touch a record, which is likely to be out of the cache.
  struct Slot {
    std::uint64_t mark = 0;
    PendingRecord* last = nullptr;
  };

  std::uint64_t mark_of(std::uint64_t key_digest, HashKey hash) const;
  std::size_t home_of(std::uint64_t mark) const { return mark >> (64 - bits_); }
  std::size_t after(std::size_t index) const { return (index + 1) & (slots_.size() - 1); }
  // The key's slot, or the free one where it would go.
  Slot& find(std::uint64_t mark, std::string_view key, HashKey hash);
  void erase(std::size_t gap);
  void grow();

  // Open addressing, so that a new key allocates nothing.
  std::uint64_t multiplier_;
  int bits_ = 6;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
  std::size_t keys_ = 0;
  std::size_t records_behind_ = 0;
};

}  // namespace weir::producer
