#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include "base/result.hpp"
#include "base/time.hpp"

namespace weir {

// The state machines' only source of time and chance. Tasks run one at a time; "on the loop" means inside
// one. ThreadLoop runs on the real clock, and tests use a virtual one.
class Loop {
 public:
  struct TimerId {
    Instant due;
    std::uint64_t serial = 0;
    auto operator<=>(const TimerId&) const = default;
  };

  virtual ~Loop() = default;

  virtual Instant now() const = 0;
  // From any thread. Tasks run in the order given, and never inside this call.
  virtual void post(Task task) = 0;
  // As post, for a caller that is not on the loop and holds no lock: the task may run inside this call.
  virtual void dispatch(Task task) { post(std::move(task)); }

  // On the loop only.
  virtual TimerId schedule(Instant due, Task task) = 0;
  virtual void cancel(TimerId timer) = 0;
  virtual std::uint64_t random() = 0;

  Duration random_between(Duration low, Duration high);
};

// One pending wake-up. Setting it again, or destroying it, cancels the last. On the loop only.
class Timer {
 public:
  explicit Timer(Loop& loop) : loop_{loop} {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  // The task may destroy this timer.
  void at(Instant due, Task task);
  void after(Duration delay, Task task) { at(loop_.now() + delay, std::move(task)); }
  void cancel();
  bool pending() const { return id_.has_value(); }

 private:
  Loop& loop_;
  std::optional<Loop::TimerId> id_;
};

// Stamps slow work. Starting a new epoch, or destroying this, cancels the old one's calls and drops their
// replies.
class Epoch {
 public:
  Epoch() = default;
  Epoch(const Epoch&) = delete;
  Epoch& operator=(const Epoch&) = delete;
  ~Epoch() { source_.request_stop(); }

  std::stop_token token() const { return source_.get_token(); }
  void advance() { std::exchange(source_, {}).request_stop(); }

 private:
  std::stop_source source_;
};

}  // namespace weir
