#include "producer/key_order.hpp"

namespace weir::producer {

std::uint64_t KeyOrder::mark_of(std::uint64_t key_digest, HashKey hash) const {
  return ((hash.high * multiplier_ + hash.low) * multiplier_ + key_digest) * multiplier_;
}

KeyOrder::Slot& KeyOrder::find(std::uint64_t mark, std::string_view key, HashKey hash) {
  for (std::size_t index = home_of(mark);; index = after(index)) {
    Slot& slot = slots_[index];
    if (slot.last == nullptr || (slot.mark == mark && slot.last->hash == hash && slot.last->key() == key))
      return slot;
  }
}

void KeyOrder::join(PendingRecord& record) {
  if (!record.ordered) return;
  const std::uint64_t mark = mark_of(record.key_digest, record.hash);
  PendingRecord* last = std::exchange(find(mark, record.key(), record.hash), {mark, &record}).last;
  if (last != nullptr) {
    last->successor = &record;
    record.behind_key = true;
    ++records_behind_;
  } else if (++keys_ * 2 > slots_.size()) {
    grow();
  }
}

PendingRecord* KeyOrder::leave(PendingRecord& record) {
  if (record.successor != nullptr) {
    record.successor->behind_key = false;
    --records_behind_;
  } else if (record.ordered) {
    std::size_t index = home_of(mark_of(record.key_digest, record.hash));
    while (slots_[index].last != &record) index = after(index);
    erase(index);
  }
  return record.successor;
}

bool KeyOrder::has_backlog(std::string_view key, std::uint64_t key_digest, HashKey hash) {
  const PendingRecord* last = find(mark_of(key_digest, hash), key, hash).last;
  return last != nullptr && last->behind_key;
}

// A search ends at a free slot, so each later key that was pushed past the gap moves back into it.
void KeyOrder::erase(std::size_t gap) {
  const auto distance = [&](std::size_t from, std::size_t to) { return (to - from) & (slots_.size() - 1); };
  for (std::size_t index = after(gap); slots_[index].last != nullptr; index = after(index)) {
    if (distance(home_of(slots_[index].mark), index) >= distance(gap, index)) {
      slots_[gap] = slots_[index];
      gap = index;
    }
  }
  slots_[gap] = {};
  --keys_;
}

void KeyOrder::grow() {
  ++bits_;
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::size_t{1} << bits_))) {
    if (slot.last == nullptr) continue;
    std::size_t index = home_of(slot.mark);
    while (slots_[index].last != nullptr) index = after(index);
    slots_[index] = slot;
  }
}

}  // namespace weir::producer
