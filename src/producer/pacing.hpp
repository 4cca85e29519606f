#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/backoff.hpp"
#include "base/time.hpp"

namespace weir::producer {

// Holds writes to a share of one shard's quota. A shard is not paced until it throttles. It then gets its
// whole quota; each further throttle cuts the share, as other writers must be using some, and quiet raises
// it.
class Pacer {
 public:
  Pacer(std::size_t shards, std::optional<double> rate_limit)
      : shards_{static_cast<double>(shards)}, ceiling_{rate_limit.value_or(unlimited)} {}

  bool pacing(Instant now) const { return share(now) < unlimited; }
  Instant free_at() const { return std::max(records_free_at_, bytes_free_at_); }

  void spend(std::size_t bytes, Instant now) {
    if (!pacing(now)) return;
    const auto charge = [&](Instant& free_at, double seconds_of_quota) {
      free_at = std::max(free_at, now - credit) +
                std::chrono::round<Duration>(Seconds{seconds_of_quota / (share(now) * shards_)});
    };
    charge(records_free_at_, 1 / records_per_second);
    charge(bytes_free_at_, static_cast<double>(bytes) / bytes_per_second);
  }

  void throttled(Instant now) {
    records_free_at_ = std::max(records_free_at_, now + pause);
    bytes_free_at_ = std::max(bytes_free_at_, now + pause);
    // The requests of one burst all come back throttled, and count as one.
    if (last_cut_ && now < *last_cut_ + between_cuts) return;
    share_at_cut_ = std::clamp(share(now) * cut, least_share, 1.0);
    last_cut_ = now;
  }

 private:
  using Seconds = std::chrono::duration<double>;

  static constexpr double records_per_second = 1000;
  static constexpr double bytes_per_second = 1 << 20;
  static constexpr double unlimited = 1e9;
  static constexpr double cut = 0.9;
  static constexpr double least_share = 0.05;
  static constexpr double growth_per_second = 0.1;
  static constexpr Duration between_cuts = 250ms;
  static constexpr Duration forget_after = 20s;
  static constexpr Duration pause = 25ms;
  static constexpr Duration credit = 200ms;  // Unused quota that may be made up for.

  double share(Instant now) const {
    if (!last_cut_ || now > *last_cut_ + forget_after) return ceiling_;
    return std::min(ceiling_, share_at_cut_ + growth_per_second * Seconds{now - *last_cut_}.count());
  }

  double shards_;
  double ceiling_;
  double share_at_cut_ = 1;
  std::optional<Instant> last_cut_;
  Instant records_free_at_;
  Instant bytes_free_at_;
};

// The pause after failures, which grows until something succeeds.
class Rest {
 public:
  bool failing() const { return failing_since_.has_value(); }
  Duration failing_for(Instant now) const { return now - failing_since_.value_or(now); }
  Instant until() const { return until_; }

  void failed(Instant now) { failing_since_ = failing_since_.value_or(now); }

  // Attempts that were sent side by side fail together, and count as one.
  void back_off(Instant sent, Instant now, std::uint64_t random) {
    failed(now);
    if (sent < until_) return;
    until_ = now + backoff_.next(random);
  }

  void succeeded() {
    if (failing()) *this = {};
  }

 private:
  Backoff backoff_{50ms, 2s};
  std::optional<Instant> failing_since_;
  Instant until_;
};

}  // namespace weir::producer
