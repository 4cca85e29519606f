#pragma once

#include <functional>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include "base/loop.hpp"
#include "base/wait.hpp"
#include "weir/consumer.hpp"

namespace weir::multilang {

// Carries a consumer's batches to a loop. Its events come on another thread and could overtake the last batch
// of a shard, so they take the same way.
class Relay {
 public:
  explicit Relay(Loop& loop) : loop_{loop} {}

  // From any thread. The task reaches the loop after every batch that was handed out before this call.
  void post(Task task) {
    const std::scoped_lock lock{mutex_};
    waiting_.push_back(std::move(task));
    interrupt_.request_stop();
  }

  // Takes a thread until a stop request. The callbacks run on the loop, and must outlive it.
  void run(Consumer& consumer, const std::function<void(Batch)>& on_batch,
           const std::function<void(const Error&)>& on_failure, std::stop_token stop) {
    const std::stop_callback wake{stop, [this] { post([] {}); }};
    while (true) {
      const std::stop_token interrupted = forward_tasks();
      if (stop.stop_requested()) return;
      try {
        if (auto batch = consumer.next(interrupted)) {
          loop_.post([&on_batch, batch = std::move(*batch)]() mutable { on_batch(std::move(batch)); });
          continue;
        }
      } catch (const Error& error) {
        loop_.post([&on_failure, error] { on_failure(error); });
      }
      sleep_for(1h, interrupted);  // If the consumer has closed or failed, only tasks are still to come.
    }
  }

 private:
  std::stop_token forward_tasks() {
    const std::scoped_lock lock{mutex_};
    for (Task& task : std::exchange(waiting_, {})) loop_.post(std::move(task));
    if (interrupt_.stop_requested()) interrupt_ = {};
    return interrupt_.get_token();
  }

  Loop& loop_;
  std::mutex mutex_;
  std::vector<Task> waiting_;
  std::stop_source interrupt_;
};

}  // namespace weir::multilang
