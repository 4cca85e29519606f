#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "weir/error.hpp"
#include "weir/group.hpp"

namespace weir::group {

// Runs the application's event callback away from the loop, so that lease traffic never waits for it.
class EventThread {
 public:
  EventThread(std::function<void(const ShardEvent&)> callback, std::function<void(const Error&)> on_throw);
  EventThread(const EventThread&) = delete;
  EventThread& operator=(const EventThread&) = delete;
  ~EventThread() { finish(); }

  // Any thread may call. With no callback, it drops the event.
  void push(ShardEvent event);
  // Events queue until this. With no callback, no thread is made.
  void start();
  // In place of `start`: drops every event, now and later.
  void discard();
  // Delivers what is queued, and ends the thread.
  void finish();
  bool is_current() const;

 private:
  void run();
  void deliver(const ShardEvent& event);

  const std::function<void(const ShardEvent&)> callback_;
  const std::function<void(const Error&)> on_throw_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<ShardEvent> queue_;
  bool finishing_ = false;
  std::thread::id id_;
  std::thread thread_;
};

// The message of whatever was thrown.
std::string describe(const std::exception_ptr& thrown);

}  // namespace weir::group
