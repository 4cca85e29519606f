#include "weir/consumer.hpp"

#include <algorithm>
#include <condition_variable>

#include "base/text.hpp"
#include "base/thread_loop.hpp"
#include "group/event_thread.hpp"
#include "group/handler_pool.hpp"
#include "group/member.hpp"
#include "group/options.hpp"
#include "reader/handout.hpp"

namespace weir {

// Runs a Member on a thread. Its listener's methods run on the loop, and everything else takes the loop's
// lock.
class Consumer::Impl final : private group::MemberListener {
 public:
  Impl(const Client& client, const ConsumerOptions& options)
      : drain_timeout_{options.leases.drain_timeout},
        log_{logger_of(client)},
        api_{make_stream_api(client, loop_)},
        handout_{std::make_shared<Handout>(loop_, client, options.reading)},
        events_{options.on_event,
                [this](const Error& error) { with([&](auto& member) { member.fail(error); }); }} {
    const auto lock = loop_->lock();
    member_.emplace(loop_, *api_, options, log_, static_cast<MemberListener&>(*this));
    handout_->attach(&member_->engine());
  }

  ~Impl() override {
    shut_down({});
    const auto lock = loop_->lock();
    member_.reset();
  }

  void start(std::stop_token stop) {
    auto lock = loop_->lock();
    const bool decided = changed_.wait(lock, std::move(stop), [this] { return started_ || failure_; });
    if (started_) return events_.start();
    events_.discard();  // Their holds would delay the release of the leases.
    throw decided ? *failure_ : Error{ErrorCode::cancelled, "stopped while joining the group"};
  }

  void shut_down(std::optional<std::chrono::milliseconds> timeout) {
    auto lock = loop_->lock();
    handout_->set_finished(true);
    if (!stopped_)
      member_->stop(std::clamp<std::chrono::milliseconds>(timeout.value_or(drain_timeout_), 0ms, 24h));
    changed_.wait(lock, [this] { return stopped_; });
    handout_->attach(nullptr);
    lock.unlock();
    std::call_once(threads_ended_, [this] {
      events_.finish();
      loop_->stop();
    });
  }

  template <class Action>
  std::invoke_result_t<Action, group::Member&> with(Action action) {
    const auto lock = loop_->lock();
    return action(*member_);
  }

  // Starts a write with `begin`, and waits for its callback.
  template <class Begin>
  void wait_until_stored(std::stop_token stop, Begin begin) {
    const auto outcome = std::make_shared<std::optional<Result<void>>>();
    auto lock = loop_->lock();
    begin(member_->holdings(), [this, outcome](Result<void> result) {
      *outcome = std::move(result);
      changed_.notify_all();
    });
    const auto limit = std::max<std::chrono::milliseconds>(drain_timeout_, 5s);
    if (changed_.wait_for(lock, stop, limit, [&] { return outcome->has_value(); }))
      return value_or_throw(**outcome);
    throw stop.stop_requested()
        ? Error{ErrorCode::cancelled, "stopped while waiting for a checkpoint", {.may_have_applied = true}}
        : Error{ErrorCode::timeout,
                cat("the checkpoint was not stored within ", to_text(limit)),
                {.may_have_applied = true}};
  }

  void set_paused(const std::string& stream, const std::string& shard_id, bool paused) {
    with([&](auto& member) {
      member.engine().set_paused(member.engine().tenure_of(stream, shard_id), paused);
    });
  }

  bool finished() {
    return with([this](auto&) { return finished_; });
  }

  bool is_event_thread() const { return events_.is_current(); }
  Handout& handout() { return *handout_; }
  const Logger& log() const { return log_; }
  const std::string& worker_id() const { return member_->worker_id(); }

 private:
  void on_started() override {
    started_ = true;
    changed_.notify_all();
  }

  void on_batch_ready() override { handout_->wake(); }

  void on_event(ShardEvent event) override { events_.push(std::move(event)); }

  void on_finished() override {
    finished_ = true;
    handout_->set_finished(true);
  }

  void on_failure(const Error& error) override {
    failure_ = error;
    handout_->set_failure(error);
    changed_.notify_all();
  }

  void on_stopped() override {
    stopped_ = true;
    changed_.notify_all();
  }

  const std::chrono::milliseconds drain_timeout_;
  const Logger log_;
  const std::shared_ptr<ThreadLoop> loop_ = std::make_shared<ThreadLoop>();
  const std::unique_ptr<StreamApi> api_;
  const std::shared_ptr<Handout> handout_;
  group::EventThread events_;
  std::once_flag threads_ended_;

  // Guarded by the loop's lock.
  std::optional<group::Member> member_;
  std::condition_variable_any changed_;
  std::optional<Error> failure_;
  bool started_ = false;
  bool finished_ = false;
  bool stopped_ = false;
};

Consumer::Consumer(const Client& client, ConsumerOptions options, std::stop_token stop) {
  options = group::checked(std::move(options));
  if (!options.store) options.store = dynamodb_store(client);
  impl_ = std::make_unique<Impl>(client, options);
  impl_->start(std::move(stop));
}

Consumer::Consumer(Consumer&&) noexcept = default;
Consumer& Consumer::operator=(Consumer&&) noexcept = default;

// The last events may call this object, so it closes while it is whole.
Consumer::~Consumer() {
  if (impl_) impl_->shut_down({});
}

std::optional<Batch> Consumer::next(std::stop_token stop) { return impl_->handout().next(std::move(stop)); }

std::optional<Batch> Consumer::next_for(std::chrono::milliseconds timeout, std::stop_token stop) {
  return impl_->handout().next(std::move(stop), deadline_after(timeout));
}

bool Consumer::finished() const { return impl_->finished(); }

void Consumer::run(const std::function<void(const Batch&)>& handler, const RunOptions& options,
                   std::stop_token stop) {
  const auto count = [this](std::uint64_t GroupCounters::* counter) {
    impl_->with([&](auto& member) { ++(member.counters().*counter); });
  };
  group::run_handlers(*this, handler, options, impl_->log(), count, std::move(stop));
}

StopReport Consumer::close(std::optional<std::chrono::milliseconds> timeout) {
  if (impl_->is_event_thread())
    throw Error{ErrorCode::invalid_argument, "an event callback cannot close its consumer"};
  impl_->shut_down(timeout);
  return impl_->with([](auto& member) { return member.stop_report(); });
}

void Consumer::checkpoint(std::stop_token stop) {
  impl_->wait_until_stored(std::move(stop), [](group::Holdings& holdings, Callback<void> done) {
    holdings.checkpoint_all(std::move(done));
  });
}

void Consumer::checkpoint(std::uint64_t tenure, std::stop_token stop) {
  impl_->wait_until_stored(std::move(stop), [&](group::Holdings& holdings, Callback<void> done) {
    holdings.store(tenure, std::nullopt, std::move(done));
  });
}

void Consumer::prepare(std::uint64_t tenure, PreparedCheckpoint prepared, std::stop_token stop) {
  if (prepared.position.kind != Position::Kind::after_sequence ||
      !is_decimal(prepared.position.sequence_number)) {
    throw Error{ErrorCode::invalid_argument, "a prepared checkpoint takes a position from position_after"};
  }
  if (prepared.state.size() > PreparedCheckpoint::max_state_bytes) {
    throw Error{ErrorCode::limit_exceeded, cat("the state of a prepared checkpoint is limited to ",
                                               PreparedCheckpoint::max_state_bytes, " bytes")};
  }
  impl_->wait_until_stored(std::move(stop), [&](group::Holdings& holdings, Callback<void> done) {
    holdings.store(tenure, std::move(prepared), std::move(done));
  });
}

std::optional<HeldShard> Consumer::held(std::uint64_t tenure) const {
  return impl_->with([&](auto& member) {
    const group::Holding* holding = member.holdings().find(tenure);
    return holding != nullptr ? std::optional{holding->describe()} : std::nullopt;
  });
}

void Consumer::pause(const std::string& stream, const std::string& shard_id) {
  impl_->set_paused(stream, shard_id, true);
}

void Consumer::resume(const std::string& stream, const std::string& shard_id) {
  impl_->set_paused(stream, shard_id, false);
}

const std::string& Consumer::worker_id() const { return impl_->worker_id(); }

std::vector<ShardOwner> Consumer::owners() const {
  return impl_->with([](auto& member) { return member.owners(); });
}

ConsumerStatistics Consumer::statistics() const {
  return impl_->with([](auto& member) { return member.statistics(); });
}

Health Consumer::health() const {
  return impl_->with([](auto& member) { return member.health(); });
}

bool Consumer::ready() const {
  return impl_->with([](auto& member) { return member.ready(); });
}

}  // namespace weir
