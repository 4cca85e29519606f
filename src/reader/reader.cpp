#include "weir/reader.hpp"

#include <algorithm>
#include <condition_variable>

#include "reader/handout.hpp"
#include "reader/planner.hpp"

namespace weir {

// Runs a Planner on a thread of its own. All of its state is guarded by the loop's lock.
class Reader::Impl {
 public:
  Impl(const Client& client, ReaderOptions options)
      : logger_{logger_of(client)},
        api_{make_stream_api(client, loop_)},
        handout_{std::make_shared<Handout>(loop_, client, options.reading)} {
    const auto lock = loop_->lock();
    planner_.emplace(*loop_, *api_, std::move(options), logger_,
                     Planner::Events{[this] { handout_->wake(); }, [this] { publish(); }});
    handout_->attach(&planner_->engine());
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    close();
    loop_->stop();
  }

  Handout& handout() const { return *handout_; }

  template <class Action>
  auto with_planner(Action action) {
    const auto lock = loop_->lock();
    require_open();
    return action(*planner_);
  }

  // Gives what `close` saved, once it has been called.
  template <class View>
  auto view(View read) {
    const auto lock = loop_->lock();
    return read(last_ ? nullptr : &*planner_, last_);
  }

  void add_streams(const std::vector<std::string>& streams, const Position& start,
                   const std::stop_token& stop) {
    struct Outcome {
      std::size_t opened = 0;
      std::optional<Error> error;
    };
    auto lock = loop_->lock();
    require_open();
    const auto outcome = std::make_shared<Outcome>();
    for (const std::string& stream : streams) {
      planner_->add_stream(stream, start, [this, outcome](const Result<void>& result) {
        if (result) ++outcome->opened;
        if (!result && !outcome->error) outcome->error = result.error();
        changed_.notify_all();
      });
    }
    const auto removed = [&](const std::string& stream) { return !planner_->has_stream(stream); };
    changed_.wait(lock, stop, [&] {
      return last_ || outcome->error || outcome->opened == streams.size() ||
             std::ranges::any_of(streams, removed);
    });
    require_open();
    if (outcome->opened == streams.size()) return;
    for (const std::string& stream : streams) {
      if (!removed(stream)) remove(stream);
    }
    throw outcome->error.value_or(Error{ErrorCode::cancelled, "stopped before the stream was open"});
  }

  void remove(const std::string& stream) {
    planner_->remove_stream(stream, [this] {
      --closing_;
      changed_.notify_all();
    });
    ++closing_;
    changed_.notify_all();
  }

  void close() {
    auto lock = loop_->lock();
    if (last_) return;
    last_ = {planner_->finished(), planner_->snapshot(), planner_->engine().statistics()};
    handout_->attach(nullptr);
    for (const std::string& stream : planner_->streams()) remove(stream);
    if (!changed_.wait_for(lock, 5s, [this] { return closing_ == 0; })) {
      logger_.warning(
          "a fan-out consumer named weir-NUMBER may still be registered: the service did not answer");
    }
    planner_.reset();
    api_.reset();
  }

  struct LastState {
    bool finished = false;
    Snapshot snapshot;
    ReadStatistics statistics;
  };

 private:
  void require_open() const {
    if (last_) throw Error{ErrorCode::closed, "the reader is closed"};
  }

  void publish() {
    handout_->set_failure(planner_->failure());
    handout_->set_finished(planner_->finished());
  }

  const std::shared_ptr<ThreadLoop> loop_ = std::make_shared<ThreadLoop>();
  const Logger logger_;
  std::unique_ptr<StreamApi> api_;
  const std::shared_ptr<Handout> handout_;
  std::optional<Planner> planner_;
  std::optional<LastState> last_;
  std::size_t closing_ = 0;
  std::condition_variable_any changed_;
};

Reader::Reader(const Client& client, ReaderOptions options, std::stop_token stop) {
  if (options.streams.empty()) throw Error{ErrorCode::invalid_argument, "a reader needs at least one stream"};
  validate(options.reading);
  const std::vector<std::string> streams = options.streams;
  const Position start = options.start;
  impl_ = std::make_unique<Impl>(client, std::move(options));
  impl_->add_streams(streams, start, stop);
}

Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::optional<Batch> Reader::next(std::stop_token stop) { return impl_->handout().next(std::move(stop)); }

std::optional<Batch> Reader::next_for(std::chrono::milliseconds timeout, std::stop_token stop) {
  return impl_->handout().next(std::move(stop), deadline_after(timeout));
}

bool Reader::finished() const {
  return impl_->view([](Planner* live, auto& last) { return live ? live->finished() : last->finished; });
}

void Reader::close() { impl_->close(); }

void Reader::pause(const std::string& stream, const std::string& shard_id) {
  impl_->with_planner([&](Planner& planner) { planner.set_paused(stream, shard_id, true); });
}

void Reader::resume(const std::string& stream, const std::string& shard_id) {
  impl_->with_planner([&](Planner& planner) { planner.set_paused(stream, shard_id, false); });
}

void Reader::seek(const std::string& stream, const std::string& shard_id, const Position& position) {
  impl_->with_planner([&](Planner& planner) { planner.seek(stream, shard_id, position); });
}

void Reader::add_stream(const std::string& stream, const Position& start, std::stop_token stop) {
  impl_->add_streams({stream}, start, stop);
}

void Reader::remove_stream(const std::string& stream) {
  impl_->with_planner([&](Planner&) { impl_->remove(stream); });
}

Snapshot Reader::snapshot() const {
  return impl_->view([](Planner* live, auto& last) { return live ? live->snapshot() : last->snapshot; });
}

void Reader::observe(const Snapshot& others) {
  impl_->with_planner([&](Planner& planner) { planner.observe(others); });
}

ReadStatistics Reader::statistics() const {
  return impl_->view(
      [](Planner* live, auto& last) { return live ? live->engine().statistics() : last->statistics; });
}

Health Reader::health() const {
  return impl_->view([](Planner* live, auto&) { return live ? live->health() : Health{}; });
}

}  // namespace weir
