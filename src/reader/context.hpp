#pragma once

#include <cstdint>
#include <memory>

#include "base/logger.hpp"
#include "base/loop.hpp"
#include "kinesis/stream_api.hpp"
#include "reader/memory_budget.hpp"
#include "weir/read_options.hpp"

namespace weir {

// Lets through a few events in each period.
class RateLimit {
 public:
  RateLimit(int events, Duration period) : events_{events}, period_{period} {}

  bool allow(Instant now) {
    if (now >= period_end_) {
      period_end_ = now + period_;
      left_ = events_;
    }
    if (left_ == 0) return false;
    --left_;
    return true;
  }

 private:
  int events_;
  Duration period_;
  Instant period_end_ = Instant::min();
  int left_ = 0;
};

// Records over all shards, for the `count` option.
struct RecordTally {
  std::uint64_t acknowledged = 0;
  std::uint64_t outstanding = 0;
};

// What the parts of one engine share.
struct ReadContext {
  Loop& loop;
  StreamApi& api;
  const ReadOptions options;
  const Logger logger;

  const std::shared_ptr<MemoryBudget> budget = std::make_shared<MemoryBudget>(options.max_buffer_bytes);
  CallQueue calls{loop, budget};
  RateLimit warnings{10, 30s};  // An outage hits every shard at once.
  RecordTally tally;
  std::size_t shards = 0;

  // With one page in the application's hands and one in waiting, every shard fits.
  std::size_t fair_share() const { return budget->limit() / 2 / std::max<std::size_t>(shards, 1); }
  bool short_of_memory() const { return calls.has_waiters() || budget->has_waiters(); }
  std::uint64_t records_allowed() const {
    return options.count.value_or(UINT64_MAX) - tally.acknowledged - tally.outstanding;
  }
};

}  // namespace weir
