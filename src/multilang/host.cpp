#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <future>
#include <map>
#include <system_error>

#include "base/text.hpp"
#include "base/thread_loop.hpp"
#include "kinesis/stream_api.hpp"
#include "multilang/relay.hpp"
#include "multilang/session.hpp"
#include "store/serial_thread.hpp"

namespace weir {
namespace {

// Each waits for one write at a time.
constexpr std::size_t checkpoint_threads = 8;
// What the last checkpoints and the releases may take, once the processors are gone.
constexpr std::chrono::milliseconds release_time = 10s;

// Tells which of many descriptors have become ready, by a number that is not 0.
class Poller {
 public:
  Poller() { watch(wake_.get(), 0); }

  // Closing the descriptor ends the watch.
  void watch(int descriptor, std::uint64_t number, std::uint32_t events = EPOLLIN) const {
    epoll_event event{.events = events | EPOLLET, .data = {.u64 = number}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) return;
    throw Error{ErrorCode::io, cat("cannot watch a pipe: ", std::generic_category().message(errno))};
  }

  // From any thread. It ends one `wait`.
  void wake() const { ::eventfd_write(wake_.get(), 1); }

  std::span<const epoll_event> wait() {
    const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), -1);
    return std::span{ready_}.first(static_cast<std::size_t>(std::max(count, 0)));
  }

 private:
  Descriptor epoll_{::epoll_create1(EPOLL_CLOEXEC)};
  Descriptor wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::array<epoll_event, 64> ready_{};
};

}  // namespace

// Members that are not thread-safe in themselves are used on the loop.
class MultiLangHost::Impl final : public multilang::SessionHost {
 public:
  Impl(const Client& client, MultiLangOptions options, std::stop_token stop)
      : options_{std::move(options)},
        logger_{logger_of(client)},
        consumer_{client, consumer_options(client), std::move(stop)} {}

  ~Impl() override {
    if (!stopping_) {  // It never ran, so events that hold the leases are still in the relay.
      stop_sessions();
      const std::jthread relay = start_relay();
      consumer_.close();
    }
    loop_.stop();
  }

  const Consumer& consumer() const { return consumer_; }

  StopReport run(std::stop_token stop) {
    const std::jthread relay = start_relay();
    const std::stop_callback wake{stop, [this] { poller_.wake(); }};
    pump_until([&] { return stop.stop_requested() || failure_; });

    auto report = std::async(std::launch::async,
                             [this] { return consumer_.close(options_.shutdown_grace + release_time); });
    stop_sessions();
    pump_until([this] { return sessions_.empty(); });
    report.wait();
    if (const auto lock = loop_.lock(); failure_) throw Error{*failure_};
    return report.get();
  }

 private:
  using Session = multilang::Session;

  ConsumerOptions consumer_options(const Client& client) {
    ConsumerOptions consumer = options_.consumer;
    const ReadOptions& reading = consumer.reading;
    if (options_.command.empty())
      throw Error{ErrorCode::invalid_argument, "the processor's command is empty"};
    if (consumer.on_event || reading.until || reading.until_now || reading.count) {
      throw Error{ErrorCode::invalid_argument, "a MultiLang host takes no on_event, until or count"};
    }
    std::string ignored;
    for (const std::string& key : options_.ignored_keys) ignored += cat(ignored.empty() ? "" : ", ", key);
    if (!ignored.empty()) logger_.warning(cat("these keys have no effect here: ", ignored));

    if (!consumer.store) consumer.store = dynamodb_store(client, options_.table);
    consumer.on_event = [this](ShardEvent event) {
      relay_.post([this, event = std::move(event)]() mutable { handle(std::move(event)); });
    };
    return consumer;
  }

  std::jthread start_relay() {
    return std::jthread{[this](std::stop_token end) { relay_.run(consumer_, on_batch_, on_failure_, end); }};
  }

  template <class Done>
  void pump_until(Done done) {
    for (std::span<const epoll_event> ready;; ready = poller_.wait()) {
      const auto lock = loop_.lock();
      for (const epoll_event& event : ready) {
        if (Session* session = find(event.data.u64)) session->pump();
      }
      if (done()) return;
    }
  }

  void stop_sessions() {
    const auto lock = loop_.lock();
    stopping_ = true;
    for (auto& [tenure, session] : sessions_) session.stop();
  }

  Session* find(std::uint64_t tenure) {
    const auto found = sessions_.find(tenure);
    return found == sessions_.end() ? nullptr : &found->second;
  }

  void handle(ShardEvent event) {
    const std::uint64_t tenure = event.shard.tenure;
    if (Session* session = find(tenure)) return session->handle(std::move(event));
    if (event.kind != ShardEvent::Kind::assigned || stopping_) return;
    auto& turns = turns_[{event.shard.stream, event.shard.shard_id}];
    Session& session =
        sessions_.try_emplace(tenure, *this, loop_, options_, logger_, std::move(event)).first->second;
    turns.push_back(tenure);
    if (turns.size() == 1) session.start();
  }

  void watch(std::uint64_t tenure, const ChildProcess& child) override {
    poller_.watch(child.input_descriptor(), tenure, EPOLLOUT);
    poller_.watch(child.output_descriptor(), tenure);
    if (child.exit_descriptor() >= 0) poller_.watch(child.exit_descriptor(), tenure);
  }

  void store_checkpoint(std::uint64_t tenure, Callback<void> done) override {
    checkpointers_[next_checkpointer_++ % checkpoint_threads].post(
        [this, tenure, done = std::move(done)]() mutable {
          Result<void> stored;
          try {
            consumer_.checkpoint(tenure);
          } catch (const Error& error) {
            stored = std::unexpected{error};
          }
          loop_.post([done = std::move(done), stored]() mutable { done(stored); });
        });
  }

  void set_paused(const HeldShard& shard, bool paused) override {
    try {
      paused ? consumer_.pause(shard.stream, shard.shard_id) : consumer_.resume(shard.stream, shard.shard_id);
    } catch (const Error& error) {
      logger_.debug(error.what());  // The lease is gone, and an event will say so.
    }
  }

  void after_batches_in_transit(Task task) override { relay_.post(std::move(task)); }

  void fail(const Error& error) override {
    if (!failure_) failure_ = error;
    poller_.wake();
  }

  void session_ended(std::uint64_t tenure) override {
    loop_.post([this, tenure] {
      const HeldShard& shard = sessions_.at(tenure).shard();
      const auto entry = turns_.find({shard.stream, shard.shard_id});
      auto& turns = entry->second;
      const bool had_turn = turns.front() == tenure;
      std::erase(turns, tenure);
      sessions_.erase(tenure);
      if (turns.empty()) {
        turns_.erase(entry);
      } else if (had_turn) {
        sessions_.at(turns.front()).start();
      }
      poller_.wake();
    });
  }

  const MultiLangOptions options_;
  const Logger logger_;
  Poller poller_;
  ThreadLoop loop_;
  multilang::Relay relay_{loop_};
  Consumer consumer_;
  std::array<store::SerialThread, checkpoint_threads> checkpointers_;
  std::size_t next_checkpointer_ = 0;

  std::map<std::uint64_t, Session> sessions_;
  // A shard that is lost and won back gets its new processor only when the old one has gone.
  std::map<std::pair<std::string, std::string>, std::vector<std::uint64_t>> turns_;
  bool stopping_ = false;
  std::optional<Error> failure_;

  const std::function<void(const Error&)> on_failure_ = [this](const Error& error) { fail(error); };
  const std::function<void(Batch)> on_batch_ = [this](Batch batch) {
    if (Session* session = find(batch.tenure())) session->handle(std::move(batch));
  };
};

MultiLangHost::MultiLangHost(const Client& client, MultiLangOptions options, std::stop_token stop)
    : impl_{std::make_unique<Impl>(client, std::move(options), std::move(stop))} {}

MultiLangHost::~MultiLangHost() = default;

StopReport MultiLangHost::run(std::stop_token stop) { return impl_->run(std::move(stop)); }

const Consumer& MultiLangHost::consumer() const { return impl_->consumer(); }

}  // namespace weir
