#pragma once

#include <map>
#include <optional>

#include "base/loop.hpp"

namespace weir::test {

// One process's view of the shared virtual loop. Its clock has an origin and a rate of its own, and it can be
// frozen or killed.
class WorkerLoop final : public Loop {
 public:
  WorkerLoop(Loop& world, Duration offset, int drift_per_thousand)
      : world_{world}, origin_{world.now()}, offset_{offset}, rate_{1000 + drift_per_thousand} {}

  Instant now() const override { return origin_ + offset_ + (world_.now() - origin_) * rate_ / 1000; }
  void post(Task task) override { schedule(now(), std::move(task)); }
  TimerId schedule(Instant due, Task task) override;
  void cancel(TimerId timer) override { tasks_.extract(timer); }
  std::uint64_t random() override { return world_.random(); }

  // No task runs for this long, while its clock goes on.
  void freeze(Duration span);
  bool frozen() const { return world_.now() < thaw_; }
  // Drops every task, now and later. It must come before the shared loop is destroyed.
  void kill();
  std::size_t pending_tasks() const { return tasks_.size(); }

 private:
  void run_due_tasks();
  void wake_for_next_task();

  Loop& world_;
  const Instant origin_;
  const Duration offset_;
  const int rate_;
  std::map<TimerId, Task> tasks_;
  std::uint64_t last_serial_ = 0;
  std::optional<TimerId> wake_;
  Instant thaw_;
  bool running_ = false;
  bool killed_ = false;
};

}  // namespace weir::test
