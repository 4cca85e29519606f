#include "reader/record_queue.hpp"

#include <algorithm>

namespace weir {
namespace {

using Run = RecordQueue::Run;

// Leaves the first `count` records in `run`, and returns the rest.
Run split(Run& run, std::size_t count) {
  Run tail = run;
  run.records = run.records.first(count);
  run.bytes = 0;
  for (const Record& record : run.records) run.bytes += record.data().size();
  tail.records = tail.records.subspan(count);
  tail.bytes -= std::min(tail.bytes, run.bytes);
  return tail;
}

std::size_t count_fitting(const Run& run, std::size_t max_records, std::size_t max_bytes) {
  const std::size_t most = std::min(run.records.size(), max_records);
  if (run.bytes <= max_bytes) return most;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < most; ++count) {
    bytes += run.records[count].data().size();
    if (bytes > max_bytes) break;
  }
  return count;
}

}  // namespace

void RecordQueue::push(Run run) { add(runs_.emplace_back(std::move(run))); }

std::vector<Run> RecordQueue::take(std::size_t max_records, std::size_t max_bytes) {
  std::vector<Run> taken;
  while (!empty()) {
    const std::size_t count =
        std::max<std::size_t>(count_fitting(runs_.front(), max_records, max_bytes), taken.empty() ? 1 : 0);
    if (count == 0) break;
    Run& run = taken.emplace_back(pop());
    if (count < run.records.size()) {
      add(runs_.emplace_front(split(run, count)));
      break;
    }
    // The page's size includes keys and skipped records, which must not crowd out the next page.
    if (!empty() && run.bytes + runs_.front().bytes > max_bytes) split(run, count);
    max_records -= count;
    max_bytes -= std::min(max_bytes, run.bytes);
  }
  return taken;
}

void RecordQueue::restore(std::vector<Run>& taken, std::size_t kept) {
  std::size_t count = 0;
  for (const Run& run : taken) count += run.records.size();
  while (count > kept) {
    Run& last = taken.back();
    const std::size_t returned = std::min(count - kept, last.records.size());
    add(runs_.emplace_front(split(last, last.records.size() - returned)));
    count -= returned;
    if (last.records.empty()) taken.pop_back();
  }
}

void RecordQueue::add(const Run& run) {
  records_ += run.records.size();
  bytes_ += run.bytes;
  memory_ += run.memory;
}

Run RecordQueue::pop() {
  Run run = std::move(runs_.front());
  runs_.pop_front();
  records_ -= run.records.size();
  bytes_ -= run.bytes;
  memory_ -= run.memory;
  return run;
}

Run join(const std::vector<Run>& runs) {
  if (runs.size() == 1) return runs.front();
  struct Joined {
    std::vector<std::shared_ptr<const void>> pages;
    std::vector<Record> records;
  };
  auto joined = std::make_shared<Joined>();
  std::size_t count = 0;
  for (const Run& run : runs) count += run.records.size();
  joined->records.reserve(count);
  for (const Run& run : runs) {
    joined->pages.push_back(run.storage);
    joined->records.insert(joined->records.end(), run.records.begin(), run.records.end());
  }
  return {.records = joined->records, .storage = joined};
}

}  // namespace weir
