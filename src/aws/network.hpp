#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include "base/loop.hpp"

struct aws_client_bootstrap;
struct aws_event_loop;
struct aws_event_loop_group;
struct aws_tls_ctx;

namespace weir::aws {

// One of the CRT's threads, as a Loop.
class IoLoop final : public Loop {
 public:
  explicit IoLoop(aws_event_loop* loop);

  aws_event_loop* handle() const { return loop_; }

  Instant now() const override { return std::chrono::steady_clock::now(); }
  void post(Task task) override;
  TimerId schedule(Instant due, Task task) override;
  void cancel(TimerId timer) override;
  std::uint64_t random() override;

 private:
  aws_event_loop* loop_;
  std::uint64_t random_state_;
};

// Marks the calling thread as one that a Runtime's shutdown waits for.
void mark_runtime_thread();
bool on_runtime_thread();

// Makes the process's exit wait while this lives, so that no thread is inside OpenSSL as it cleans up.
class ExitDelay {
 public:
  ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
  ~ExitDelay();
};

// The I/O threads, the name resolver and the trusted authorities.
class Network {
 public:
  // An empty `ca_bundle` means the system's authorities. Throws Error.
  Network(std::size_t threads, std::string ca_bundle);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  // Ends the threads. Every connection must have been told to close. Not on one of those threads.
  ~Network();

  aws_event_loop* loop(std::size_t index) const;
  aws_client_bootstrap* bootstrap() const { return bootstrap_.get(); }
  // Made on first use, because loading the system's authorities takes longer than the rest of start-up.
  Result<aws_tls_ctx*> tls();

  // Held while a connection is being set up. The CRT cannot abort that, so shutdown does not wait for it.
  std::shared_ptr<const void> setup_token() const { return setup_token_; }

 private:
  struct Ended;

  std::string ca_bundle_;
  std::shared_ptr<const void> setup_token_ = std::make_shared<char>();
  std::shared_ptr<Ended> ended_;
  std::mutex tls_mutex_;
  std::shared_ptr<aws_tls_ctx> tls_;
  std::shared_ptr<aws_event_loop_group> loops_;
  std::shared_ptr<aws_client_bootstrap> bootstrap_;
};

}  // namespace weir::aws
