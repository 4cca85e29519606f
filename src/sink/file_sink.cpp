#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/backoff.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "kinesis/stream_api.hpp"
#include "sink/backlog.hpp"
#include "sink/destination.hpp"
#include "weir/sink.hpp"

namespace weir {
namespace {

using Clock = std::chrono::steady_clock;
using Work = sink::Backlog::Work;

FileSinkOptions completed(FileSinkOptions options) {
  if (options.threads == 0 || options.max_file_bytes == 0 || options.max_buffered_bytes == 0)
    throw Error{ErrorCode::invalid_argument, "a sink's threads and sizes must be above 0"};
  if (options.failures_to.empty())
    options.failures_to = cat(options.to, options.to.ends_with('/') ? "" : "/", ".failures");
  return options;
}

}  // namespace

// The caller of `run` pulls and formats batches, the consumer's event thread reports on shards, and a few
// threads publish. They share the backlog, under `mutex_`.
class FileSink::Impl {
 public:
  Impl(const Client& client, ConsumerOptions consumer, FileSinkOptions options, const std::stop_token& stop)
      : options_{completed(std::move(options))},
        drain_timeout_{consumer.leases.drain_timeout},
        records_left_{consumer.reading.count.value_or(UINT64_MAX)},
        log_{logger_of(client)},
        files_{sink::make_destination(client, options_.to)},
        failures_{sink::make_destination(client, options_.failures_to)},
        backlog_{options_},
        consumer_{join_group(client, std::move(consumer), stop)} {}

  StopReport run(const std::stop_token& stop) {
    const std::stop_callback forward{stop, [this] { ending_.request_stop(); }};
    std::vector<std::jthread> publishers;
    publishers.reserve(options_.threads);
    while (publishers.size() < options_.threads)
      publishers.emplace_back([this](std::stop_token abort) { record_failure([&] { publish_all(abort); }); });
    record_failure([this] { pull_all(); });

    const Instant deadline = Clock::now() + drain_timeout_;
    std::unique_lock lock{mutex_};
    backlog_.hurry();
    work_.notify_all();
    room_.wait_until(lock, deadline, [this] { return backlog_.idle() || failure_; });
    lock.unlock();
    publishers.clear();
    lock.lock();
    backlog_.abandon_all();
    lock.unlock();

    // The last checkpoints get a moment even if publishing took all the time.
    const Duration left = std::max<Duration>(deadline - Clock::now(), 1s);
    StopReport report = consumer_.close(std::chrono::ceil<std::chrono::milliseconds>(left));
    if (failure_) std::rethrow_exception(failure_);
    return report;
  }

  const Consumer& consumer() const { return consumer_; }

  SinkCounters counters() const {
    const std::lock_guard lock{mutex_};
    return counters_;
  }

 private:
  Consumer join_group(const Client& client, ConsumerOptions options, const std::stop_token& stop) {
    files_->check(stop);
    options.on_event = [this, theirs = std::move(options.on_event)](const ShardEvent& event) {
      {
        const std::lock_guard lock{mutex_};
        backlog_.handle(event);
      }
      work_.notify_all();
      room_.notify_all();
      if (theirs) theirs(event);
    };
    return Consumer{client, std::move(options), stop};
  }

  void record_failure(const std::function<void()>& body) {
    try {
      body();
    } catch (...) {
      ending_.request_stop();
      const std::lock_guard lock{mutex_};
      if (!failure_) failure_ = std::current_exception();
      room_.notify_all();
    }
  }

  void pull_all() {
    const std::stop_token ending = ending_.get_token();
    while (!ending.stop_requested() && !consumer_.finished()) {
      auto batch = consumer_.next_for(500ms, ending);
      std::unique_lock lock{mutex_};
      if (batch) add(*batch, lock);
      if (ending.stop_requested()) return;
      backlog_.check_rebuilds(records_left_ == 0 && !batch);
      if (records_left_ == 0) backlog_.hurry();
      work_.notify_one();
    }
  }

  // At a stop, the rest of the batch is left unacknowledged.
  void add(Batch& batch, std::unique_lock<std::mutex>& lock) {
    records_left_ -= std::min<std::uint64_t>(records_left_, batch.size());
    backlog_.hold(batch);
    for (auto rest = batch.records(); !rest.empty(); work_.notify_one()) {
      if (!room_.wait(lock, ending_.get_token(), [this] { return !backlog_.full(); })) return;
      backlog_.add(batch.tenure(), rest, Clock::now());
    }
  }

  void publish_all(const std::stop_token& abort) {
    const std::stop_callback wake{abort, [this] {
                                    const std::lock_guard lock{mutex_};
                                    work_.notify_all();
                                  }};
    while (const auto work = wait_for_work(abort)) {
      try {
        publish(*work, abort);
      } catch (const Error& error) {
        if (abort.stop_requested()) return;
        if (error.code() != ErrorCode::lease_lost) throw;
        const std::lock_guard lock{mutex_};
        backlog_.abandon(work->tenure);
      }
      const std::lock_guard lock{mutex_};
      backlog_.release(work->range);
      room_.notify_all();
    }
  }

  std::optional<Work> wait_for_work(const std::stop_token& abort) {
    std::unique_lock lock{mutex_};
    while (!abort.stop_requested()) {
      if (auto work = backlog_.take(Clock::now())) {
        work_.notify_one();  // There may be more, and another thread must now watch the clock.
        return work;
      }
      work_.wait_until(lock, backlog_.next_due().value_or(Clock::now() + 1h));
    }
    return std::nullopt;
  }

  // The order of these steps is the whole guarantee.
  void publish(const Work& work, const std::stop_token& abort) {
    if (!work.range.rebuilt)
      keep_trying(work, abort, [&] { consumer_.prepare(work.tenure, work.range.prepared, abort); });
    keep_trying(work, abort, [&] { write_files(work, abort); });
    {
      const std::lock_guard lock{mutex_};
      backlog_.published(work);
      const SinkCounters& added = work.range.counters;
      counters_ = {counters_.files + added.files, counters_.records + added.records,
                   counters_.failed_records + added.failed_records, counters_.bytes + added.bytes};
    }
    // At once, so that few ranges are ever left for a successor to rebuild.
    keep_trying(work, abort, [&] { consumer_.checkpoint(work.tenure, abort); });
  }

  void write_files(const Work& work, const std::stop_token& abort) {
    const sink::Range& range = work.range;
    const Logger log = log_.about(work.stream, work.shard_id);
    if (range.rebuilt) {
      log.info("finishing a file that an earlier worker had prepared");
      files_->clean_up(range.id);
      failures_->clean_up(range.id);
    }
    if (const auto& earlier = range.earlier_names) {
      if ((earlier->file.empty() || files_->exists(earlier->file, abort)) &&
          (earlier->failures.empty() || failures_->exists(earlier->failures, abort)))
        return;
      log.warning(
          "an earlier worker prepared other records for this file; retention or the reading options have "
          "changed them");
    }
    if (!range.files.empty()) files_->publish(range.files, range.id, abort);
    if (range.failures.empty()) return;
    failures_->publish(range.failures, range.id, abort);
    log.warning(cat("records that could not be parsed or decoded: ", range.counters.failed_records, "; see ",
                    options_.failures_to));
  }

  void keep_trying(const Work& work, const std::stop_token& abort, const std::function<void()>& step) {
    for (Backoff backoff{200ms, 10s};;) {
      try {
        return step();
      } catch (const Error& error) {
        const bool can_pass = error.retryable() || error.code() == ErrorCode::io;
        if (error.code() == ErrorCode::lease_lost) throw;
        // A draft vanishes when a successor finishes its range, which is no failure of this worker.
        if (!consumer_.held(work.tenure)) throw Error{ErrorCode::lease_lost, error.what()};
        if (!can_pass || !options_.retry || ending_.stop_requested()) throw;
        const Duration wait = backoff.next(random_seed());
        log_.about(work.stream, work.shard_id)
            .warning(cat(error.what(), "; trying again in ", to_text(wait)));
        sleep_for(wait, ending_.get_token());
        if (abort.stop_requested()) throw;
      }
    }
  }

  const FileSinkOptions options_;
  const Duration drain_timeout_;
  std::uint64_t records_left_;  // Until the consumer's count, which no event announces.
  const Logger log_;
  const std::unique_ptr<sink::Destination> files_;
  const std::unique_ptr<sink::Destination> failures_;
  std::stop_source ending_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable_any room_;
  sink::Backlog backlog_;
  SinkCounters counters_;
  std::exception_ptr failure_;

  Consumer consumer_;  // Last, because its events use the rest.
};

FileSink::FileSink(const Client& client, ConsumerOptions consumer, FileSinkOptions options,
                   std::stop_token stop)
    : impl_{std::make_unique<Impl>(client, std::move(consumer), std::move(options), stop)} {}
FileSink::FileSink(FileSink&&) noexcept = default;
FileSink& FileSink::operator=(FileSink&&) noexcept = default;
FileSink::~FileSink() = default;

StopReport FileSink::run(std::stop_token stop) { return impl_->run(stop); }
const Consumer& FileSink::consumer() const { return impl_->consumer(); }
SinkCounters FileSink::counters() const { return impl_->counters(); }

}  // namespace weir
