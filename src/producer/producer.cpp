// Runs the engine on a real loop. A put enters the loop by taking its lock, so it wakes no thread.
#include "weir/producer.hpp"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "base/thread_loop.hpp"
#include "codec/compression.hpp"
#include "payload/pointer.hpp"
#include "payload/s3_payloads.hpp"
#include "producer/engine.hpp"

namespace weir {
namespace {

using producer::Offer;
using Lock = std::unique_lock<std::mutex>;

constexpr Duration creation_patience = 5min;

// The producer whose results this thread delivers, if any.
thread_local const void* delivering_for = nullptr;

Instant deadline_after(std::chrono::milliseconds timeout) {
  return std::chrono::steady_clock::now() +
         std::clamp<std::chrono::milliseconds>(timeout, 0ms, std::chrono::years{10});
}

}  // namespace

class Producer::Impl {
 public:
  Impl(const Client& client, ProducerOptions options)
      : client_{client}, options_{std::move(options)}, log_{logger_of(client)} {
    const Lock lock = loop_->lock();
    engine_.emplace(*loop_, *api_, options_, log_,
                    producer::Ledger::Signals{.results_ready = [this] { results_ready_.notify_one(); },
                                              .progress = [this] { progress_.notify_all(); }},
                    std::bind_front(&Impl::upload, this));
    result_thread_ = std::thread{[this] { deliver_results(); }};
  }

  ~Impl() { shut_down(options_.close_timeout, {}); }

  void wait_for_stream(const std::stop_token& stop) {
    if (options_.stream.empty()) return;
    Lock lock = loop_->lock();
    const producer::StreamWriter& writer = engine_->writer(options_.stream);
    wait_until(lock, stop, loop_->now() + creation_patience, [&] {
      const auto lookup = writer.lookup();
      return lookup && (*lookup || lookup->error().code() != ErrorCode::conflict);
    });
    value_or_throw(writer.lookup().value_or(
        fail(ErrorCode::cancelled, "stopped while looking the stream up", {options_.stream})));
  }

  bool put(const PutRequest& record, PutCallback& on_result, bool wait, const std::stop_token& stop) {
    std::string compressed;
    Offer offer = prepare(record, compressed);
    offer.from_callback = on_result_thread();
    Lock lock = loop_->lock();
    const auto try_put = [&] {
      if (closing_) throw Error{ErrorCode::closed, "the producer is closed"};
      return engine_->try_put(offer, on_result);
    };
    if (try_put()) return true;
    if (!wait) return false;
    if (wait_until(lock, stop, deadline_after(std::chrono::milliseconds::max()), try_put)) return true;
    throw Error{ErrorCode::cancelled, "stopped while waiting for room in the producer's buffer"};
  }

  FlushResult flush(std::chrono::milliseconds timeout, const std::stop_token& stop) {
    refuse_on_result_thread();
    Lock lock = loop_->lock();
    return flush_until(lock, deadline_after(timeout), stop);
  }

  FlushResult close(std::chrono::milliseconds timeout, const std::stop_token& stop) {
    refuse_on_result_thread();
    shut_down(timeout, stop);
    return flush(0ms, {});
  }

  ProducerStats stats() {
    const Lock lock = loop_->lock();
    return engine_->stats();
  }

 private:
  bool on_result_thread() const { return delivering_for == this; }

  void refuse_on_result_thread() const {
    if (on_result_thread())
      throw Error{ErrorCode::invalid_argument, "a result callback cannot flush or close its producer"};
  }

  void shut_down(std::chrono::milliseconds timeout, const std::stop_token& stop) {
    Lock lock = loop_->lock();
    closing_ = true;
    progress_.notify_all();
    flush_until(lock, deadline_after(timeout), stop);
    engine_->abandon();
    finished_ = true;
    lock.unlock();

    std::call_once(threads_ended_, [this] {
      results_ready_.notify_one();
      result_thread_.join();
      uploads_.clear();
      loop_->stop();
    });
  }

  // On the caller's thread and outside the lock, so that several threads compress at once.
  Offer prepare(const PutRequest& record, std::string& compressed) const {
    Offer offer{record};
    const auto& large = options_.large_payloads;
    if (options_.compression != Compression::none) {
      const Result<void> done = append_compressed(options_.compression, record.data, compressed);
      if (done) offer.record.data = compressed;
      if (!done && !(large && record.data.size() > large->threshold_bytes)) offer.defect = done.error();
    }
    // A payload that looks like a pointer goes to S3 too, or readers would follow it.
    if (large && (offer.record.data.size() > large->threshold_bytes || read_pointer(record.data))) {
      offer.record.data = record.data;
      offer.via_s3 = true;
    }
    return offer;
  }

  template <class Condition>
  bool wait_until(Lock& lock, const std::stop_token& stop, Instant deadline, Condition condition) {
    return progress_.wait_until(lock, stop, deadline, [&] {
      if (condition()) return true;
      engine_->ledger().watch();
      return false;
    });
  }

  FlushResult flush_until(Lock& lock, Instant deadline, const std::stop_token& stop) {
    const std::uint32_t round = engine_->flush();
    wait_until(lock, stop, deadline, [&] { return engine_->ledger().flush_result(round).pending == 0; });
    return engine_->flush_result(round);
  }

  // S3 calls block, so each has a thread. Starting one costs little beside an upload.
  void upload(const std::string& stream, std::string payload, std::stop_token stop,
              Callback<std::string> done) {
    uploads_.remove_if(
        [](const std::future<void>& task) { return task.wait_for(0s) == std::future_status::ready; });
    uploads_.push_back(std::async(std::launch::async, [this, stream, payload = std::move(payload), stop,
                                                       done = std::move(done)]() mutable {
      auto pointer = upload_payload(client_, *options_.large_payloads, options_.compression, stream,
                                    std::move(payload), stop);
      loop_->post([stop, done = std::move(done), pointer = std::move(pointer)]() mutable {
        if (!stop.stop_requested()) done(std::move(pointer));
      });
    }));
  }

  void deliver_results() {
    delivering_for = this;
    PutResult result;
    Lock lock = loop_->lock();
    for (;;) {
      producer::RecordList records = engine_->ledger().take_results();
      if (records.empty() && finished_) break;
      if (records.empty()) {
        results_ready_.wait(lock);
        continue;
      }
      lock.unlock();
      for (auto* record = records.first(); record != nullptr; record = record->next) deliver(*record, result);
      lock.lock();
      engine_->ledger().release(records);
    }
  }

  void deliver(producer::PendingRecord& record, PutResult& result) const {
    describe_result(record, result);
    // Destroyed here, because what it holds may run the application's code, which must not be on the loop.
    const PutCallback own = std::exchange(record.on_result, nullptr);
    try {
      (own ? own : options_.on_result)(result);
    } catch (const std::exception& error) {
      log_.error(cat("a result callback threw: ", error.what()));
    } catch (...) {
      log_.error("a result callback threw");
    }
  }

  Client client_;
  ProducerOptions options_;
  Logger log_;
  std::shared_ptr<ThreadLoop> loop_ = std::make_shared<ThreadLoop>();
  std::unique_ptr<StreamApi> api_ = make_stream_api(client_, loop_);

  // Guarded by the loop's lock.
  std::optional<producer::Engine> engine_;
  std::list<std::future<void>> uploads_;
  bool closing_ = false;
  bool finished_ = false;
  std::condition_variable results_ready_;
  std::condition_variable_any progress_;

  std::thread result_thread_;
  std::once_flag threads_ended_;
};

Producer::Producer(const Client& client, ProducerOptions options, std::stop_token stop) {
  producer::check_options(options);
  if (options.create) client.ensure_stream(options.stream, *options.create, stop);
  if (options.large_payloads) set_up_bucket(client, *options.large_payloads, stop);
  impl_ = std::make_unique<Impl>(client, std::move(options));
  impl_->wait_for_stream(stop);
}

Producer::Producer(Producer&&) noexcept = default;
Producer& Producer::operator=(Producer&&) noexcept = default;
Producer::~Producer() = default;

void Producer::put(std::string_view partition_key, std::string_view data, PutCallback on_result) {
  impl_->put({partition_key, data}, on_result, true, {});
}

void Producer::put(const PutRequest& record, PutCallback on_result, std::stop_token stop) {
  impl_->put(record, on_result, true, stop);
}

std::future<PutResult> Producer::put_future(const PutRequest& record, std::stop_token stop) {
  const auto promise = std::make_shared<std::promise<PutResult>>();
  std::future<PutResult> future = promise->get_future();
  put(record, [promise](const PutResult& result) { promise->set_value(result); }, std::move(stop));
  return future;
}

bool Producer::try_put(const PutRequest& record, PutCallback on_result) {
  return impl_->put(record, on_result, false, {});
}

FlushResult Producer::flush(std::chrono::milliseconds timeout, std::stop_token stop) {
  return impl_->flush(timeout, stop);
}

FlushResult Producer::close(std::chrono::milliseconds timeout, std::stop_token stop) {
  return impl_->close(timeout, stop);
}

ProducerStats Producer::stats() const { return impl_->stats(); }

}  // namespace weir
