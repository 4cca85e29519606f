#include "base/thread_loop.hpp"

#include "base/random.hpp"

namespace weir {

// Tasks are destroyed outside `queue_mutex_` throughout, because a destructor may post.

ThreadLoop::ThreadLoop() : random_state_{random_seed()}, thread_{[this] { run(); }} {}

ThreadLoop::~ThreadLoop() { stop(); }

void ThreadLoop::stop() {
  std::deque<Task> posted;
  std::map<TimerId, Task> timers;
  {
    const std::scoped_lock turn{turn_};
    const std::scoped_lock queue{queue_mutex_};
    if (std::exchange(stopped_, true)) return;
    posted.swap(posted_);
    timers.swap(timers_);
  }
  wake_.notify_one();
  thread_.join();
}

void ThreadLoop::post(Task task) {
  const std::scoped_lock queue{queue_mutex_};
  if (stopped_) return;
  posted_.push_back(std::move(task));
  wake_.notify_one();
}

void ThreadLoop::dispatch(Task task) {
  if (const std::unique_lock turn{turn_, std::try_to_lock}; turn.owns_lock()) {
    std::unique_lock queue{queue_mutex_};
    if (posted_.empty() && !stopped_) {
      queue.unlock();
      return std::exchange(task, nullptr)();
    }
  }
  post(std::move(task));
}

Loop::TimerId ThreadLoop::schedule(Instant due, Task task) {
  const std::scoped_lock queue{queue_mutex_};
  const TimerId id{due, ++last_timer_};
  if (stopped_) return id;
  timers_.emplace(id, std::move(task));
  if (due < sleeping_until_) wake_.notify_one();
  return id;
}

void ThreadLoop::cancel(TimerId timer) {
  decltype(timers_)::node_type cancelled;
  const std::scoped_lock queue{queue_mutex_};
  cancelled = timers_.extract(timer);
}

std::uint64_t ThreadLoop::random() { return next_random(random_state_); }

void ThreadLoop::run() {
  while (wait_for_work()) {
    const std::scoped_lock turn{turn_};
    if (Task task = take_next()) task();
  }
}

bool ThreadLoop::wait_for_work() {
  std::unique_lock queue{queue_mutex_};
  while (!stopped_ && posted_.empty()) {
    const Instant present = now();
    sleeping_until_ = std::min(present + 1h, timers_.empty() ? Instant::max() : timers_.begin()->first.due);
    if (sleeping_until_ <= present) break;
    wake_.wait_until(queue, Instant{sleeping_until_});
  }
  sleeping_until_ = Instant::min();
  return !stopped_;
}

// Posted tasks go first, so that a reply that has arrived is seen before its deadline fires, unless a timer
// is so late that they are starving it.
Task ThreadLoop::take_next() {
  const std::scoped_lock queue{queue_mutex_};
  const Instant cutoff = posted_.empty() ? now() : now() - 20ms;
  if (!timers_.empty() && timers_.begin()->first.due <= cutoff) {
    return std::move(timers_.extract(timers_.begin()).mapped());
  }
  if (posted_.empty()) return nullptr;
  Task task = std::move(posted_.front());
  posted_.pop_front();
  return task;
}

}  // namespace weir
