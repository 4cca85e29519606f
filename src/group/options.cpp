#include "group/options.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/time.hpp"
#include "reader/engine.hpp"

namespace weir::group {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) throw Error{ErrorCode::invalid_argument, rule};
}

void require_between(std::chrono::milliseconds value, std::chrono::milliseconds least,
                     std::string_view name) {
  require(value >= least && value <= 24h, cat("leases.", name, " must be from ", to_text(least), " to 24h"));
}

void check_leases(const LeaseOptions& leases) {
  require_between(leases.period, 100ms, "period");
  require_between(leases.scan_interval, 10ms, "scan_interval");
  require_between(leases.checkpoint_interval, 0ms, "checkpoint_interval");
  require_between(leases.drain_timeout, 0ms, "drain_timeout");
  require_between(leases.audit_interval, 100ms, "audit_interval");
  require_between(leases.keep_finished, 0ms, "keep_finished");
  require_between(leases.kcl_failover, 100ms, "kcl_failover");
  require(leases.read_budget > 0, "leases.read_budget must be at least 1");
  require(leases.max_shards != 0U, "leases.max_shards must be at least 1");
}

void check_start(const Position& start, const ReadOptions& reading) {
  using enum Position::Kind;
  require(start.kind == oldest || start.kind == latest || start.kind == at_time,
          "a group starts at the oldest record, the latest or a time");
  require(start.kind != at_time || !reading.until || *reading.until > start.time,
          "until must be after the start");
}

}  // namespace

ConsumerOptions checked(ConsumerOptions options) {
  require(!options.group.empty(), "a consumer needs a group");
  require(!options.streams.empty() && !std::ranges::contains(options.streams, ""),
          "a consumer needs a stream");
  require(std::set(options.streams.begin(), options.streams.end()).size() == options.streams.size(),
          "a stream is named twice");
  require(is_utf8(options.group) && is_utf8(options.worker_name), "group and worker_name must be UTF-8");
  require(options.worker_name.size() <= 200, "worker_name must be at most 200 bytes");
  check_leases(options.leases);
  if (options.start) check_start(*options.start, options.reading);

  FanOutOptions& fan_out = options.reading.fan_out;
  if (fan_out.enabled && fan_out.consumer_name.empty() && fan_out.consumer_arn.empty()) {
    fan_out.consumer_name = options.group;
  }
  require(fan_out.consumer_arn.empty() || options.streams.size() == 1,
          "fan_out.consumer_arn serves one stream");
  validate(options.reading);
  return options;
}

}  // namespace weir::group
