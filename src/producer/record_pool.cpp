#include "producer/record_pool.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "base/prefetch.hpp"

namespace weir::producer {

std::size_t RecordPool::block_size(std::size_t bytes) {
  const std::size_t size = sizeof(PendingRecord) + bytes;
  const std::size_t step = std::bit_floor(size) / sizes_per_doubling;
  return (size + step - 1) & ~(step - 1);
}

RecordPool::Spare*& RecordPool::spares_of(std::size_t block_size) {
  const int doubling = static_cast<int>(std::bit_width(block_size / sizes_per_doubling)) - 1;
  return spares_[static_cast<std::size_t>(doubling) * sizes_per_doubling +
                 (block_size >> doubling) % sizes_per_doubling];
}

PendingRecord& RecordPool::create(std::string_view key, std::string_view data) {
  const std::size_t size = block_size(key.size() + data.size());
  void* block = nullptr;
  if (Spare*& spare = spares_of(size); spare != nullptr) {
    block = std::exchange(spare, spare->next);
    spare_ -= size;
    if (spare != nullptr) prefetch(spare, size);
  } else {
    shrink_spare_to(limit_ - std::min(limit_, used_ + size));
    block = ::operator new(size);
  }
  used_ += size;
  least_spare_ = std::min(least_spare_, spare_);

  auto* record = new (block) PendingRecord;
  record->key_size = static_cast<std::uint16_t>(key.size());
  record->data_size = data.size();
  std::ranges::copy(data, std::ranges::copy(key, record->bytes()).out);
  return *record;
}

void RecordPool::destroy(PendingRecord& record) {
  const std::size_t size = block_size(record);
  record.~PendingRecord();
  Spare*& first = spares_of(size);
  first = new (&record) Spare{first, size};
  used_ -= size;
  spare_ += size;
}

void RecordPool::trim() {
  shrink_spare_to(spare_ - std::min(least_spare_, spare_));
  least_spare_ = spare_;
}

void RecordPool::shrink_spare_to(std::size_t bytes) {
  for (auto list = spares_.begin(); spare_ > bytes; ++list) {
    while (*list != nullptr && spare_ > bytes) {
      spare_ -= (*list)->size;
      ::operator delete(std::exchange(*list, (*list)->next));
    }
  }
}

}  // namespace weir::producer
