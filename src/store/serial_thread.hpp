#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "base/result.hpp"

namespace weir::store {

// Runs tasks that block, one at a time. Unlike a Loop it runs every task that it was given, and a task may
// destroy it, as happens when a store's callback drops the last reference to that store.
class SerialThread {
 public:
  SerialThread() : thread_{[queue = queue_] { queue->run(); }} {}
  SerialThread(const SerialThread&) = delete;
  SerialThread& operator=(const SerialThread&) = delete;
  ~SerialThread() {
    post({});
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      thread_.join();
    }
  }

  void post(Task task) {
    const std::scoped_lock lock{queue_->mutex};
    queue_->tasks.push_back(std::move(task));
    queue_->filled.notify_one();
  }

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable filled;
    std::deque<Task> tasks;  // An empty task ends the thread.

    Task take() {
      std::unique_lock lock{mutex};
      filled.wait(lock, [this] { return !tasks.empty(); });
      Task task = std::move(tasks.front());
      tasks.pop_front();
      return task;
    }
    void run() {
      while (Task task = take()) task();
    }
  };

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::thread thread_;
};

}  // namespace weir::store
