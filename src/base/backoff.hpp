#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace weir {

// Waits that double up to a cap. Each falls in the upper half of its range, so callers spread but never spin.
class Backoff {
 public:
  Backoff(Duration first, Duration cap) : first_{std::min(first, cap)}, cap_{cap}, ceiling_{first_} {}

  Duration next(std::uint64_t random) {
    const Duration half = ceiling_ / 2;
    ceiling_ = std::min(ceiling_ * 2, cap_);
    ++failures_;
    return half + Duration{random % static_cast<std::uint64_t>(half.count() + 1)};
  }

  void reset() { *this = {first_, cap_}; }
  int failures() const { return failures_; }

 private:
  Duration first_;
  Duration cap_;
  Duration ceiling_;
  int failures_ = 0;
};

}  // namespace weir
