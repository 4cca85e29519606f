#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>
#include <thread>

namespace weir::cli {

// Turns SIGINT and SIGTERM into a stop request, and SIGPIPE and SIGXFSZ into write errors. A second signal
// ends the process at once. It uses handlers, so child processes inherit nothing blocked or ignored. One per
// process.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  std::stop_token stop() const { return stop_.get_token(); }
  // A write to a full pipe cannot be cancelled, so the process ends with `status` this long after the stop.
  void limit_stop(std::chrono::milliseconds limit, int status);
  // Also stops when nobody reads stdout any more, which an idle command would not find out by writing.
  void stop_when_stdout_closes();
  bool stdout_closed() const { return stdout_closed_; }

 private:
  void watch();

  std::stop_source stop_;
  std::atomic<int> limit_millis_ = -1;
  std::atomic<int> overdue_status_ = 1;
  std::atomic<bool> stdout_closed_ = false;
  std::thread watcher_;
};

}  // namespace weir::cli
