#include "producer/key_order.hpp"

namespace weir::producer {

PendingRecord*& KeyOrder::bucket_of(std::uint64_t key_digest, HashKey hash) {
  return buckets_[((hash.high * multiplier_ + hash.low) * multiplier_ + key_digest) * multiplier_ >>
                  (64 - bits_)];
}

PendingRecord*& KeyOrder::find_last(std::string_view key, std::uint64_t key_digest, HashKey hash) {
  PendingRecord** link = &bucket_of(key_digest, hash);
  while (*link != nullptr && ((*link)->hash != hash || (*link)->key() != key))
    link = &(*link)->next_in_bucket;
  return *link;
}

void KeyOrder::join(PendingRecord& record) {
  if (!record.ordered) return;
  PendingRecord* last = std::exchange(find_last(record.key(), record.key_digest, record.hash), &record);
  if (last != nullptr) {
    record.next_in_bucket = last->next_in_bucket;
    last->successor = &record;
    record.behind_key = true;
    ++records_behind_;
  } else if (++keys_ * 2 > buckets_.size()) {
    grow();
  }
}

PendingRecord* KeyOrder::leave(PendingRecord& record) {
  if (record.successor != nullptr) {
    record.successor->behind_key = false;
    --records_behind_;
  } else if (record.ordered) {
    PendingRecord** link = &bucket_of(record.key_digest, record.hash);
    while (*link != &record) link = &(*link)->next_in_bucket;
    *link = record.next_in_bucket;
    --keys_;
  }
  return record.successor;
}

bool KeyOrder::has_backlog(std::string_view key, std::uint64_t key_digest, HashKey hash) {
  const PendingRecord* last = find_last(key, key_digest, hash);
  return last != nullptr && last->behind_key;
}

void KeyOrder::grow() {
  bits_ += 2;
  for (PendingRecord* record :
       std::exchange(buckets_, std::vector<PendingRecord*>(std::size_t{1} << bits_))) {
    while (record != nullptr) {
      PendingRecord* next = record->next_in_bucket;
      record->next_in_bucket = std::exchange(bucket_of(record->key_digest, record->hash), record);
      record = next;
    }
  }
}

}  // namespace weir::producer
