#include "group/event_thread.hpp"

#include "base/text.hpp"

namespace weir::group {

EventThread::EventThread(std::function<void(const ShardEvent&)> callback,
                         std::function<void(const Error&)> on_throw)
    : callback_{std::move(callback)}, on_throw_{std::move(on_throw)} {}

void EventThread::push(ShardEvent event) {
  if (!callback_) return;
  const std::scoped_lock lock{mutex_};
  if (!finishing_) queue_.push_back(std::move(event));
  changed_.notify_one();
}

void EventThread::start() {
  if (!callback_) return;
  const std::scoped_lock lock{mutex_};
  thread_ = std::thread{[this] { run(); }};
  id_ = thread_.get_id();
}

void EventThread::discard() {
  const std::scoped_lock lock{mutex_};
  finishing_ = true;
  queue_.clear();
}

void EventThread::finish() {
  {
    const std::scoped_lock lock{mutex_};
    finishing_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
  const std::scoped_lock lock{mutex_};
  id_ = {};
}

bool EventThread::is_current() const {
  const std::scoped_lock lock{mutex_};
  return id_ == std::this_thread::get_id();
}

void EventThread::run() {
  while (true) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return finishing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const ShardEvent event = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    deliver(event);
  }
}

void EventThread::deliver(const ShardEvent& event) {
  try {
    callback_(event);
  } catch (const Error& error) {
    on_throw_(error);
  } catch (...) {
    on_throw_({ErrorCode::invalid_argument,
               cat("the callback for the event `", to_string(event.kind),
                   "` threw: ", describe(std::current_exception())),
               {.resource = event.shard.shard_id}});
  }
}

std::string describe(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

}  // namespace weir::group
