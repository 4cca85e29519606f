#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/loop.hpp"

namespace weir {

// A loop with one thread of its own. Another thread is also on the loop while it holds `lock()`, which is how
// the public API calls into a state machine without a hand-over between threads.
class ThreadLoop final : public Loop {
 public:
  ThreadLoop();
  ~ThreadLoop() override;

  // Not recursive. It can be waited on with a std::condition_variable_any.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock{turn_}; }
  // Ends the thread and drops all tasks, later ones included. The owner calls it, and not on the loop.
  void stop();

  Instant now() const override { return std::chrono::steady_clock::now(); }
  void post(Task task) override;
  void dispatch(Task task) override;
  TimerId schedule(Instant due, Task task) override;
  void cancel(TimerId timer) override;
  std::uint64_t random() override;

 private:
  void run();
  bool wait_for_work();
  Task take_next();

  std::mutex turn_;  // Held while on the loop. Taken before `queue_mutex_`.
  std::uint64_t random_state_;

  std::mutex queue_mutex_;
  std::condition_variable wake_;
  std::deque<Task> posted_;
  std::map<TimerId, Task> timers_;
  std::uint64_t last_timer_ = 0;
  Instant sleeping_until_ = Instant::min();
  bool stopped_ = false;

  std::thread thread_;
};

}  // namespace weir
