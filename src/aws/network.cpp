#include "aws/network.hpp"

#include <aws/common/shutdown_types.h>
#include <aws/common/task_scheduler.h>
#include <aws/common/thread.h>
#include <aws/http/http.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>

#include <bit>
#include <condition_variable>
#include <cstdlib>

#include "aws/crt.hpp"
#include "aws/profiles.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr auto shutdown_limit = 5s;

thread_local bool runtime_thread = false;

// What all Runtimes share. Never destroyed, because an I/O thread can outlast the exit handlers.
struct Library {
  Library() { aws_http_library_init(allocator); }

  void wait_at_exit() {
    std::unique_lock lock{mutex};
    if (!runtime_thread) {
      // A cancelled call may still hold the last reference to a Runtime, and be about to end it.
      changed.wait_for(lock, 200ms, [&] { return networks == 0 || exit_delays > 0; });
      changed.wait_for(lock, shutdown_limit, [&] { return exit_delays == 0; });
    }
    if (networks > 0) return;
    // The CRT leaves its last finished thread unjoined. The limit is for an application with CRT threads too.
    aws_thread_set_managed_join_timeout_ns(Duration{200ms}.count());
    aws_thread_join_all_managed();
  }

  aws_allocator* allocator = aws_default_allocator();
  std::mutex mutex;
  std::condition_variable changed;
  int exit_delays = 0;
  std::atomic<int> networks = 0;  // Whose threads still run.
};

Library& library() {
  static Library* const instance = [] {
    auto* const made = new Library;
    // Registered after OpenSSL's handler, and so run before it.
    std::atexit([] { library().wait_at_exit(); });
    return made;
  }();
  return *instance;
}

struct LoopTask {
  explicit LoopTask(Task work) : task{std::move(work)} { aws_task_init(&entry, run, this, "weir"); }

  static void run(aws_task*, void* self, aws_task_status status) {
    const std::unique_ptr<LoopTask> owned{static_cast<LoopTask*>(self)};
    if (status == AWS_TASK_STATUS_RUN_READY) owned->task();
  }

  aws_task entry{};
  Task task;
};

Error start_failure() {
  return {ErrorCode::io, cat("cannot start the I/O threads: ", aws_error_str(aws_last_error()))};
}

Result<std::shared_ptr<aws_tls_ctx>> make_tls(const std::string& ca_bundle) {
  aws_tls_ctx_options options{};
  aws_tls_ctx_options_init_default_client(&options, crt_allocator());
  const Owned<aws_tls_ctx_options, aws_tls_ctx_options_clean_up> cleanup{&options};
  bool usable = true;
  if (!ca_bundle.empty()) {
    const auto text = read_settings_file(ca_bundle);
    if (!text) {
      return fail(ErrorCode::configuration, cat("cannot read the CA bundle: ", text.error().cause()),
                  {.resource = ca_bundle});
    }
    const aws_byte_cursor cursor = to_cursor(*text);
    usable = !text->empty() &&
             aws_tls_ctx_options_override_default_trust_store(&options, &cursor) == AWS_OP_SUCCESS;
  }
  if (auto* context = usable ? aws_tls_client_ctx_new(crt_allocator(), &options) : nullptr) {
    return std::shared_ptr<aws_tls_ctx>{context, aws_tls_ctx_release};
  }
  return fail(ErrorCode::configuration,
              ca_bundle.empty()
                  ? "the system has no certificate authorities; install them or set AWS_CA_BUNDLE"
                  : "the CA bundle is not a PEM file of certificates",
              {.resource = ca_bundle});
}

}  // namespace

aws_allocator* crt_allocator() { return library().allocator; }

void mark_runtime_thread() { runtime_thread = true; }
bool on_runtime_thread() { return runtime_thread; }

ExitDelay::ExitDelay() {
  const std::lock_guard lock{library().mutex};
  ++library().exit_delays;
  library().changed.notify_all();
}

ExitDelay::~ExitDelay() {
  const std::lock_guard lock{library().mutex};
  --library().exit_delays;
  library().changed.notify_all();
}

IoLoop::IoLoop(aws_event_loop* loop) : loop_{loop}, random_state_{random_seed()} {
  IoLoop::post(mark_runtime_thread);
}

void IoLoop::post(Task task) {
  aws_event_loop_schedule_task_now(loop_, &(new LoopTask{std::move(task)})->entry);
}

Loop::TimerId IoLoop::schedule(Instant due, Task task) {
  auto* timer = new LoopTask{std::move(task)};
  std::uint64_t loop_time = 0;
  aws_event_loop_current_clock_time(loop_, &loop_time);
  const Duration delay = std::max(due - now(), Duration::zero());
  aws_event_loop_schedule_task_future(loop_, &timer->entry, loop_time + delay.count());
  return {due, std::bit_cast<std::uintptr_t>(timer)};
}

void IoLoop::cancel(TimerId timer) {
  aws_event_loop_cancel_task(loop_,
                             &std::bit_cast<LoopTask*>(static_cast<std::uintptr_t>(timer.serial))->entry);
}

std::uint64_t IoLoop::random() { return next_random(random_state_); }

struct Network::Ended {
  std::mutex mutex;
  std::condition_variable changed;
  bool done = false;
  std::shared_ptr<Ended> self;  // The CRT's reference: its threads can outlast the Network.

  static void signal(void* state) {
    const auto ended = std::move(static_cast<Ended*>(state)->self);
    const std::lock_guard lock{ended->mutex};
    --library().networks;
    ended->done = true;
    ended->changed.notify_all();
  }
};

Network::Network(std::size_t threads, std::string ca_bundle)
    : ca_bundle_{std::move(ca_bundle)}, ended_{std::make_shared<Ended>()} {
  if (!ca_bundle_.empty()) value_or_throw(tls());
  ended_->self = ended_;
  ++library().networks;
  const aws_shutdown_callback_options on_end{Ended::signal, ended_.get()};
  loops_ = {aws_event_loop_group_new_default(crt_allocator(), static_cast<std::uint16_t>(threads), &on_end),
            aws_event_loop_group_release};
  if (!loops_) {
    Ended::signal(ended_.get());
    throw start_failure();
  }
  const aws_host_resolver_default_options names{.max_entries = 16, .el_group = loops_.get()};
  const Owned<aws_host_resolver, aws_host_resolver_release> resolver{
      aws_host_resolver_new_default(crt_allocator(), &names)};
  if (!resolver) throw start_failure();
  const aws_client_bootstrap_options options{.event_loop_group = loops_.get(),
                                             .host_resolver = resolver.get()};
  bootstrap_ = {aws_client_bootstrap_new(crt_allocator(), &options), aws_client_bootstrap_release};
}

Network::~Network() {
  tls_.reset();
  bootstrap_.reset();
  loops_.reset();
  const Duration limit = setup_token_.use_count() > 1 ? Duration{100ms} : shutdown_limit;
  std::unique_lock lock{ended_->mutex};
  ended_->changed.wait_for(lock, limit, [&] { return ended_->done; });
}

aws_event_loop* Network::loop(std::size_t index) const {
  return aws_event_loop_group_get_loop_at(loops_.get(), index);
}

Result<aws_tls_ctx*> Network::tls() {
  const std::lock_guard lock{tls_mutex_};
  if (!tls_) {
    auto made = make_tls(ca_bundle_);
    if (!made) return std::unexpected{made.error()};
    tls_ = std::move(*made);
  }
  return tls_.get();
}

}  // namespace weir::aws
