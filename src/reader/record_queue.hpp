#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/time.hpp"
#include "weir/stream.hpp"

namespace weir {

// One shard's records between fetching and handing out. Batches are cut from it without copying any data.
class RecordQueue {
 public:
  // Part of one page.
  struct Run {
    std::span<const Record> records;
    std::shared_ptr<const void> storage;
    std::shared_ptr<const void> claim;  // While it lives, the storage counts against the budget.
    std::size_t bytes = 0;              // No less than the records' data.
    std::size_t memory = 0;             // Of the whole page.
    Instant fetched;
  };

  void push(Run run);
  // Takes at least one record.
  std::vector<Run> take(std::size_t max_records, std::size_t max_bytes);
  // Puts back all but the first `kept` records of what was last taken.
  void restore(std::vector<Run>& taken, std::size_t kept);
  void clear() { *this = {}; }

  bool empty() const { return runs_.empty(); }
  std::size_t records() const { return records_; }
  std::size_t bytes() const { return bytes_; }
  // The first page may be nearly used up, so only its unread part counts.
  std::size_t weight() const { return empty() ? 0 : memory_ - runs_.front().memory + runs_.front().bytes; }
  Instant oldest() const { return runs_.front().fetched; }

 private:
  void add(const Run& run);
  Run pop();

  std::deque<Run> runs_;
  std::size_t records_ = 0;
  std::size_t bytes_ = 0;
  std::size_t memory_ = 0;
};

// The runs as one: their records side by side, and an owner of them all.
RecordQueue::Run join(const std::vector<RecordQueue::Run>& runs);

}  // namespace weir
