#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <stop_token>

#include "base/thread_loop.hpp"
#include "reader/engine.hpp"
#include "weir/batch.hpp"

namespace weir {

class Client;
class PayloadDecoder;

// Where application threads meet an engine that runs on a ThreadLoop. Batches and tokens share it, so it
// must be made with std::make_shared, and it can outlive the engine.
class Handout : public std::enable_shared_from_this<Handout> {
 public:
  Handout(std::shared_ptr<ThreadLoop> loop, const Client& client, const ReadOptions& options);
  ~Handout();

  // On the loop.
  // The owner attaches null before it destroys the engine. Acknowledgements then do nothing.
  void attach(ReadEngine* engine);
  void wake();  // For ReadListener::on_ready.
  // While it is set, `next` returns nothing at once.
  void set_finished(bool finished);
  // While it is set, `next` throws it.
  void set_failure(std::optional<Error> failure);

  // Not on the loop.
  // Empty after a stop request, at the deadline, when finished, and with no engine. It decodes payloads on
  // the calling thread.
  std::optional<Batch> next(std::stop_token stop, Instant deadline = Instant::max());

  template <class Action>
  void with_engine(Action action) {
    const auto lock = loop_->lock();
    if (engine_ != nullptr) action(*engine_);
  }

 private:
  std::optional<Delivery> take(std::stop_token stop, Instant deadline);
  bool decode(Batch& batch, std::stop_token stop);

  const std::shared_ptr<ThreadLoop> loop_;
  const Logger logger_;
  const std::size_t most_decoded_bytes_;
  std::unique_ptr<PayloadDecoder> decoder_;  // Null if payloads pass unchanged.

  // Guarded by the loop's lock.
  ReadEngine* engine_ = nullptr;
  bool finished_ = false;
  std::optional<Error> failure_;
  std::condition_variable_any changed_;
};

// The instant that is `timeout` from now, or never if that is too far to represent.
Instant deadline_after(std::chrono::milliseconds timeout);

}  // namespace weir
