// Checks and sums for the plain values of the reading API.
#include <algorithm>

#include "base/text.hpp"
#include "reader/engine.hpp"

namespace weir {
namespace {

void require(bool condition, std::string_view message) {
  if (!condition) throw Error{ErrorCode::invalid_argument, message};
}

void require_duration(std::chrono::milliseconds value, std::chrono::milliseconds least,
                      std::string_view name) {
  require(value >= least && value <= std::chrono::days{365},
          cat(name, " must be from ", to_text(least), " to 365 days"));
}

void require_backoff(const BackoffOptions& backoff, std::string_view name) {
  require_duration(backoff.first, 1ms, cat(name, ".first"));
  require_duration(backoff.max, 1ms, cat(name, ".max"));
}

}  // namespace

void validate(const ReadOptions& options) {
  require(!options.until || !options.until_now, "set either until or until_now, not both");
  require(options.max_buffer_bytes > 1, "max_buffer_bytes must be above 1");
  require(options.batch.max_records > 0, "batch.max_records must be above 0");
  require(options.batch.max_bytes > 0, "batch.max_bytes must be above 0");
  require(options.poll.page_limit >= 1 && options.poll.page_limit <= 10'000,
          "poll.page_limit must be from 1 to 10000");
  require(options.fan_out.consumer_name.empty() || options.fan_out.consumer_arn.empty(),
          "set either fan_out.consumer_name or fan_out.consumer_arn, not both");
  require_duration(options.batch.max_wait, 0ms, "batch.max_wait");
  require_duration(options.poll.busy_interval, 0ms, "poll.busy_interval");
  require_duration(options.poll.idle_interval.value_or(1s), 1ms, "poll.idle_interval");
  require_duration(options.fan_out.idle_limit, 1ms, "fan_out.idle_limit");
  require_duration(options.stall_after, 1ms, "stall_after");
  require_backoff(options.retry, "retry");
  require_backoff(options.redelivery, "redelivery");
}

ReadCounters& ReadCounters::operator+=(const ReadCounters& other) {
  for (const auto member :
       {&ReadCounters::records, &ReadCounters::acknowledged, &ReadCounters::bytes, &ReadCounters::batches,
        &ReadCounters::redeliveries, &ReadCounters::calls, &ReadCounters::throttles, &ReadCounters::errors,
        &ReadCounters::stray_records, &ReadCounters::dropped_records, &ReadCounters::retention_gaps}) {
    this->*member += other.*member;
  }
  call_time += other.call_time;
  return *this;
}

std::string_view to_string(ShardState state) {
  constexpr std::string_view names[] = {"reading", "paused", "backing_off", "draining", "finished", "failed"};
  return names[static_cast<std::size_t>(state)];
}

}  // namespace weir
