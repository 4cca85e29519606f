#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace weir::aws {

// What one service's clock reads, going by its Date headers. Any thread may call.
class ServiceClock {
 public:
  // The service wrote `date` at some moment between `sent` and `answered`.
  void observe(std::string_view date, Instant sent, Instant answered);

  // `local` is this machine's clock at `now`. A `loopback` service shares it, unless its dates say otherwise.
  TimeBounds read(Instant now, Timestamp local, bool loopback) const;
  // The local time, unless that is clearly wrong.
  Timestamp signing_time(Instant now, Timestamp local) const;

 private:
  // The service's time minus the steady clock's, which a step of the local clock leaves alone.
  struct Offset {
    Duration low;
    Duration high;
    Instant at;

    Offset aged(Instant now) const;
  };

  std::optional<TimeBounds> bounds(Instant now) const;

  mutable std::mutex mutex_;
  std::optional<Offset> offset_;
  std::string last_date_;  // Most replies repeat it, and need not be parsed.
  std::optional<Timestamp> last_time_;
};

}  // namespace weir::aws
