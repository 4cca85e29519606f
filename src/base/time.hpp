#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "weir/time.hpp"

namespace weir {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;

// A remote clock is known only within limits: a Date header has whole seconds.
struct TimeBounds {
  Timestamp earliest;
  Timestamp latest;
};

Timestamp wall_clock();

// Rounds to the nearest millisecond. Empty if the time is not between the years 1970 and 9999.
std::optional<Timestamp> from_epoch_seconds(double seconds);

// "2027-01-02T10:00:00.123Z"
std::string to_iso8601(Timestamp time);

// A date, with or without a time; UTC unless it has an offset.
std::optional<Timestamp> parse_iso8601(std::string_view text);

// For people: "250ms", "4.5s", "3m20s", "2h05m".
std::string to_text(Duration duration);

}  // namespace weir
