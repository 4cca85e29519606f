#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "weir/time.hpp"

namespace weir::model {

// An allowance for each second, of which at most one second's worth can be saved. It can go into debt.
class Rate {
 public:
  explicit Rate(std::size_t per_second) : per_second_{static_cast<double>(per_second)} {}

  // An amount above a second's worth needs a full allowance, and leaves a debt.
  bool allows(std::size_t amount, Timestamp now) {
    if (now > counted_until_) {
      const std::chrono::duration<double, std::milli> passed = now - counted_until_;
      balance_ = std::min(per_second_, balance_ + passed.count() * per_second_ / 1000);
      counted_until_ = now;
    }
    return balance_ >= std::min(static_cast<double>(amount), per_second_);
  }

  void spend(std::size_t amount) { balance_ -= static_cast<double>(amount); }

  bool take(Timestamp now) {
    if (!allows(1, now)) return false;
    spend(1);
    return true;
  }

  // A read above a second's worth also forfeits what was saved, so that 10 MiB bars a shard for 5 s.
  void spend_on_read(std::size_t amount) {
    if (static_cast<double>(amount) > per_second_) balance_ = std::min(balance_, 1.0);
    spend(amount);
  }

  Timestamp out_of_debt_at() const {
    return counted_until_ + std::chrono::milliseconds{std::llround((1 - balance_) * 1000 / per_second_) + 1};
  }

 private:
  double per_second_;
  double balance_ = per_second_;
  Timestamp counted_until_{};
};

}  // namespace weir::model
