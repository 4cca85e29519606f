#include "model/record_log.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace weir::model {
namespace {

// One call for all of a block's pages costs far less than a fault for each. It is only a hint.
void touch_pages([[maybe_unused]] char* bytes, [[maybe_unused]] std::size_t size) {
#ifdef MADV_POPULATE_WRITE
  constexpr std::size_t page = 4096;
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes) % page;
  madvise(bytes - offset, size + offset, MADV_POPULATE_WRITE);
#endif
}

}  // namespace

// Blocks double in size, so that a quiet shard holds little and a busy one seldom allocates.
char* RecordLog::make_room(std::size_t size) {
  constexpr std::size_t smallest = 512, largest = 1 << 20;
  if (blocks_.empty() || blocks_.back().capacity - blocks_.back().used < size) {
    const std::size_t usual = blocks_.empty() ? smallest : std::min(2 * blocks_.back().capacity, largest);
    const std::size_t capacity = size > largest / 8 ? size : std::max(size, usual);
    blocks_.push_back({std::make_unique_for_overwrite<char[]>(capacity), capacity});
    constexpr std::size_t blocks_of_a_busy_shard = 14;
    if (blocks_.size() > blocks_of_a_busy_shard) touch_pages(blocks_.back().bytes.get(), capacity);
  }
  Block& block = blocks_.back();
  ++block.records;
  return block.bytes.get() + std::exchange(block.used, block.used + size);
}

void RecordLog::append(Ordinal ordinal, Timestamp arrival, const PutEntry& entry, bool encrypted) {
  char* const bytes = make_room(entry.partition_key.size() + entry.data.size());
  std::ranges::copy(entry.data, std::ranges::copy(entry.partition_key, bytes).out);
  records_.push_back({ordinal, arrival, bytes, static_cast<std::uint32_t>(entry.data.size()),
                      static_cast<std::uint16_t>(entry.partition_key.size()), encrypted});
}

std::size_t RecordLog::trim_before(Timestamp horizon) {
  std::size_t freed = 0;
  for (; !records_.empty() && records_.front().arrival < horizon; records_.pop_front()) {
    freed += cost(records_.front().size());
    trimmed_through_ = records_.front().ordinal;
    if (--blocks_.front().records == 0) blocks_.pop_front();
  }
  return freed;
}

RecordLog::Range RecordLog::from(Ordinal ordinal) const {
  return {std::ranges::lower_bound(records_, ordinal, {}, &StoredRecord::ordinal), records_.end()};
}

RecordLog::Range RecordLog::from(Timestamp time) const {
  return {std::ranges::lower_bound(records_, time, {}, &StoredRecord::arrival), records_.end()};
}

}  // namespace weir::model
