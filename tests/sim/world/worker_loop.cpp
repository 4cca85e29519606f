#include "sim/world/worker_loop.hpp"

#include <algorithm>

namespace weir::test {

Loop::TimerId WorkerLoop::schedule(Instant due, Task task) {
  if (killed_) return {};
  const TimerId id{std::max(due, now()), ++last_serial_};
  tasks_.emplace(id, std::move(task));
  if (!running_) wake_for_next_task();
  return id;
}

void WorkerLoop::freeze(Duration span) { thaw_ = std::max(thaw_, world_.now() + span); }

void WorkerLoop::kill() {
  killed_ = true;
  if (wake_) world_.cancel(*std::exchange(wake_, std::nullopt));
  while (!tasks_.empty()) tasks_.extract(tasks_.begin());
}

void WorkerLoop::run_due_tasks() {
  wake_.reset();
  running_ = true;
  while (!tasks_.empty() && !frozen() && tasks_.begin()->first.due <= now())
    tasks_.extract(tasks_.begin()).mapped()();
  running_ = false;
  wake_for_next_task();
}

void WorkerLoop::wake_for_next_task() {
  if (tasks_.empty()) return;
  const Duration wait = std::clamp<Duration>(tasks_.begin()->first.due - now(), 0s, 24h);
  const Instant due = std::max(thaw_, world_.now() + (wait * 1000 + Duration{rate_ - 1}) / rate_);
  if (wake_ && wake_->due <= due) return;
  if (wake_) world_.cancel(*wake_);
  wake_ = world_.schedule(due, [this] { run_due_tasks(); });
}

}  // namespace weir::test
