#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <stop_token>

#include "base/result.hpp"
#include "base/time.hpp"

namespace weir {

// Blocks until the callback given to `start` has run, which it must do exactly once.
template <class T, class Start>
Result<T> wait_for(Start start) {
  std::promise<Result<T>> promise;
  auto future = promise.get_future();
  start(Callback<T>{
      [held = std::move(promise)](Result<T> result) mutable { held.set_value(std::move(result)); }});
  return future.get();
}

// Returns false if a stop request cut the sleep short.
inline bool sleep_for(Duration duration, std::stop_token stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace weir
