#pragma once

#include <map>

#include "base/loop.hpp"
#include "base/random.hpp"

namespace weir::test {

// A single-threaded loop whose clock jumps to the next task. Equal seeds give equal runs.
class VirtualLoop : public Loop {
 public:
  explicit VirtualLoop(std::uint64_t seed = 1) : random_state_{seed} {}
  ~VirtualLoop() override {
    while (!tasks_.empty()) tasks_.extract(tasks_.begin());  // A task's destructor may post or cancel.
  }

  Instant now() const override { return now_; }
  void post(Task task) override { schedule(now_, std::move(task)); }
  TimerId schedule(Instant due, Task task) override {
    const TimerId id{std::max(due, now_), ++last_serial_};
    tasks_.emplace(id, std::move(task));
    return id;
  }
  void cancel(TimerId timer) override { tasks_.extract(timer); }
  std::uint64_t random() override { return next_random(random_state_); }

  // Runs tasks until `done()` holds, for at most `limit` of virtual time. Returns whether it holds.
  template <class Predicate>
  bool run_until(Predicate done, Duration limit = std::chrono::minutes{10}) {
    const Instant end = now_ + limit;
    while (!done()) {
      if (tasks_.empty() || tasks_.begin()->first.due > end) {
        now_ = end;
        return done();
      }
      auto next = tasks_.extract(tasks_.begin());
      now_ = next.key().due;
      next.mapped()();
    }
    return true;
  }

  void run_for(Duration span) {
    run_until([] { return false; }, span);
  }

  std::size_t pending_tasks() const { return tasks_.size(); }

 private:
  Instant now_{std::chrono::hours{1000}};  // Far enough from zero for code that looks back in time.
  std::map<TimerId, Task> tasks_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t random_state_;
};

}  // namespace weir::test
