#include "base/loop.hpp"

namespace weir {

Duration Loop::random_between(Duration low, Duration high) {
  if (high <= low) return low;
  return low + Duration{random() % static_cast<std::uint64_t>((high - low).count())};
}

void Timer::at(Instant due, Task task) {
  cancel();
  id_ = loop_.schedule(due, [this, wake = std::move(task)]() mutable {
    id_.reset();
    wake();
  });
}

void Timer::cancel() {
  if (id_) loop_.cancel(*std::exchange(id_, std::nullopt));
}

}  // namespace weir
