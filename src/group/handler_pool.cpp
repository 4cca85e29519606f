#include "group/handler_pool.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "base/text.hpp"
#include "group/event_thread.hpp"

namespace weir::group {
namespace {

constexpr std::size_t max_threads = 1024;

template <class Action>
std::exception_ptr thrown_by(Action action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

struct Pool {
  Consumer& consumer;
  const std::function<void(const Batch&)>& handler;
  const RunOptions& options;
  const Logger& log;
  const Count& count;
  std::stop_source stopping;
  std::mutex mutex;
  std::exception_ptr failure;  // The first.

  void work() {
    const auto thrown = thrown_by([this] {
      while (auto batch = consumer.next(stopping.get_token())) process(*batch);
    });
    if (thrown) fail(thrown);
  }

  void fail(const std::exception_ptr& thrown) {
    stopping.request_stop();
    const std::scoped_lock lock{mutex};
    if (!failure) failure = thrown;
  }

  std::exception_ptr attempt(Batch& batch) {
    auto thrown = thrown_by([&] { handler(batch); });
    thrown ? count(&GroupCounters::handler_failures) : batch.ack();
    return thrown;
  }

  // A batch that is left unacknowledged comes again after a back-off.
  void process(Batch& batch) {
    auto thrown = attempt(batch);
    const bool isolates = options.on_failure == FailurePolicy::dead_letter;
    while (thrown && isolates && batch.size() > 1 && !stopping.stop_requested()) {
      batch.keep_first(batch.size() / 2);
      thrown = attempt(batch);
    }
    if (!thrown) return;
    if (options.on_failure == FailurePolicy::stop) return fail(thrown);
    if (isolates && batch.size() == 1 && batch.attempt() >= options.attempts) return set_aside(batch, thrown);
    warn(batch, cat("attempt ", batch.attempt(), " failed and will be repeated: ", describe(thrown)));
  }

  void set_aside(Batch& batch, const std::exception_ptr& cause) {
    if (const auto thrown = thrown_by([&] { options.dead_letter(batch, cause); })) {
      return warn(batch,
                  cat("the dead-letter callback failed, so the record comes again: ", describe(thrown)));
    }
    warn(batch, cat("record ", batch[0].sequence_number(), " is a dead letter: ", describe(cause)));
    count(&GroupCounters::dead_letters);
    batch.ack();
  }

  void warn(const Batch& batch, std::string_view message) const {
    log.about(batch.stream(), batch.shard_id()).warning(message);
  }
};

void check(const std::function<void(const Batch&)>& handler, const RunOptions& options) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw Error{ErrorCode::invalid_argument, rule};
  };
  require(handler != nullptr, "run needs a handler");
  require(options.threads >= 1 && options.threads <= max_threads,
          cat("threads must be from 1 to ", max_threads));
  require(options.attempts >= 1, "attempts must be at least 1");
  require((options.on_failure == FailurePolicy::dead_letter) == (options.dead_letter != nullptr),
          "the dead_letter policy and the dead_letter callback go together");
}

}  // namespace

void run_handlers(Consumer& consumer, const std::function<void(const Batch&)>& handler,
                  const RunOptions& options, const Logger& log, const Count& count, std::stop_token stop) {
  check(handler, options);
  Pool pool{consumer, handler, options, log, count};
  const std::stop_callback link{std::move(stop), [&pool] { pool.stopping.request_stop(); }};
  {
    std::vector<std::jthread> helpers;
    const auto thrown = thrown_by([&] {
      while (helpers.size() + 1 < options.threads) helpers.emplace_back([&pool] { pool.work(); });
    });
    thrown ? pool.fail(thrown) : pool.work();
  }
  if (pool.failure) std::rethrow_exception(pool.failure);
}

}  // namespace weir::group
