#include "aws/service_clock.hpp"

#include <algorithm>

#include "aws/encoding.hpp"

namespace weir::aws {
namespace {

constexpr int drift_divisor = 2000;  // NTP slews a clock by at most 500 parts per million.
constexpr auto fleet_spread = 50ms;  // The hosts of one service do not agree exactly.
constexpr auto cached_date_slack =
    5s;  // A busy local server goes on sending the Date that it last formatted.
constexpr auto signature_tolerance = 5min;

bool near(const TimeBounds& bounds, Timestamp time, std::chrono::seconds slack) {
  return time >= bounds.earliest - slack && time <= bounds.latest + slack;
}

}  // namespace

ServiceClock::Offset ServiceClock::Offset::aged(Instant now) const {
  const Duration drift = std::chrono::abs(now - at) / drift_divisor;
  return {low - drift, high + drift, now};
}

void ServiceClock::observe(std::string_view date, Instant sent, Instant answered) {
  if (date.empty()) return;
  const std::lock_guard lock{mutex_};
  if (date != last_date_) {
    last_date_ = date;
    last_time_ = parse_http_date(date);
  }
  // Later times overflow in nanoseconds.
  if (!last_time_ || *last_time_ < Timestamp{} || *last_time_ > Timestamp{} + std::chrono::years{250}) return;
  const Duration time = last_time_->time_since_epoch();
  Offset seen{time - answered.time_since_epoch() - fleet_spread,
              time + 1s - sent.time_since_epoch() + fleet_spread, answered};
  if (offset_) {
    const Instant newest = std::max(answered, offset_->at);
    const Offset known = offset_->aged(newest);
    seen = seen.aged(newest);
    // If the two do not overlap, the service's clock was stepped or this machine slept.
    if (seen.low <= known.high && known.low <= seen.high) {
      seen = {std::max(seen.low, known.low), std::min(seen.high, known.high), newest};
    }
  }
  offset_ = seen;
}

std::optional<TimeBounds> ServiceClock::bounds(Instant now) const {
  const std::lock_guard lock{mutex_};
  if (!offset_) return std::nullopt;
  const Offset offset = offset_->aged(now);
  using std::chrono::milliseconds;
  return TimeBounds{Timestamp{std::chrono::floor<milliseconds>(now.time_since_epoch() + offset.low)},
                    Timestamp{std::chrono::ceil<milliseconds>(now.time_since_epoch() + offset.high)}};
}

TimeBounds ServiceClock::read(Instant now, Timestamp local, bool loopback) const {
  const auto known = bounds(now);
  if (loopback && (!known || near(*known, local, cached_date_slack))) return {local, local};
  return known.value_or(TimeBounds{local - signature_tolerance, local + signature_tolerance});
}

Timestamp ServiceClock::signing_time(Instant now, Timestamp local) const {
  const auto known = bounds(now);
  if (!known || near(*known, local, 30s)) return local;
  return known->earliest + (known->latest - known->earliest) / 2;
}

}  // namespace weir::aws
