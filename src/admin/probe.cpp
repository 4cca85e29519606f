#include "admin/probe.hpp"

#include <algorithm>

#include "aws/runtime.hpp"
#include "kinesis/stream_name.hpp"
#include "reader/delivery.hpp"

namespace weir::admin {
namespace {

// A shard can give empty pages before its next record, and the group's workers need the quota too.
constexpr int max_pages = 3;

}  // namespace

TimeBounds stream_clock(const Client& client, const std::string& stream) {
  return client.runtime()->service_time(kinesis::service_of(stream));
}

Timestamp best_guess(TimeBounds clock) {
  return std::max(clock.earliest, std::min(wall_clock(), clock.latest));
}

Unread find_unread(const Client& client, const std::string& stream, const std::string& shard_id,
                   const Position& position, std::stop_token stop) {
  Page page{.next = client.get_iterator(stream, shard_id, position, stop)};
  for (int pages = 0; pages < max_pages; ++pages) {
    page = client.get_records(stream, page.next, 2, {}, stop);  // The first may be the checkpoint's own.
    if (const auto unread = page.records.subspan(count_passed(page.records, position)); !unread.empty()) {
      return {.lag = std::max(best_guess(stream_clock(client, stream)) - unread.front().arrival_time(), 1ms)};
    }
    if (page.shard_end()) return {.at_end = true};
    if (page.lag == 0ms) break;
  }
  return {.lag = page.lag.value_or(0ms)};
}

}  // namespace weir::admin
