#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/logger.hpp"
#include "base/loop.hpp"
#include "kinesis/stream_api.hpp"
#include "reader/delivery.hpp"
#include "weir/read_options.hpp"
#include "weir/read_statistics.hpp"
#include "weir/snapshot.hpp"

namespace weir {

// What the engine's owner hears. Nothing comes for a tenure after its `drop`.
class ReadListener {
 public:
  virtual ~ReadListener() = default;

  // These two run inside the engine's calls, so they must not call it.
  // `take` may have a batch.
  virtual void on_ready() {}
  // The unbroken acknowledged run grew, or an idle shard's `read_through` did. Never `shard_end`.
  virtual void on_progress(Tenure, const ShardProgress&) {}

  // The rest run as tasks of their own, and may call the engine.
  // The last record before the shard's end or `until` is handed out, and deferred batches are outstanding.
  virtual void on_exhausted(Tenure, bool /*shard_end*/) {}
  // All is acknowledged, or the service no longer has the shard. `children` is empty if it names none.
  virtual void on_shard_end(Tenure, const std::vector<Shard>& /*children*/) {}
  // All before `until` is acknowledged, and `read_through` is at least `until`.
  virtual void on_bound(Tenure) {}
  // After `drain`, no batch or token is outstanding. It takes the place of the three above.
  virtual void on_drained(Tenure) {}
  // `count` records are acknowledged.
  virtual void on_count_reached() {}
  // The shard has stopped for good.
  virtual void on_fatal(Tenure, const Error&) {}
};

// Throws Error with ErrorCode::invalid_argument, naming the option.
void validate(const ReadOptions& options);

// Reads whichever shards it is told to, in order and within one memory budget. It does no I/O of its own, and
// is used on the loop only. The loop, the API and the listener must outlive it.
class ReadEngine {
 public:
  ReadEngine(Loop& loop, StreamApi& api, ReadOptions options, Logger logger, ReadListener& listener);
  ReadEngine(const ReadEngine&) = delete;
  ReadEngine& operator=(const ReadEngine&) = delete;
  ~ReadEngine();

  // Describes the stream, fixes its `until`, and waits for its fan-out registration. Other calls to the API
  // should then name a DynamoDB stream by the ARN found here. After a failure it may be called again.
  void open_stream(const std::string& stream, Callback<StreamInfo> done);
  // Drops its shards, abandons an `open_stream`, and removes a fan-out registration made for this engine
  // alone.
  void close_stream(const std::string& stream, Task done = {});
  std::optional<Timestamp> until(const std::string& stream) const;
  // The service's time when an open stream was first described. A start at latest means this, so that nothing
  // written during a slow fan-out registration is skipped.
  Timestamp found_at(const std::string& stream) const;

  // The stream must be open, and the shard not being read. `latest` becomes a time at once. Only the shard's
  // id is required: its range finds strays. `from.read_through` lets a retention gap be told from an idle
  // spell. If a batch of an earlier tenure is still open, nothing is handed out until it settles.
  Tenure start(const std::string& stream, const Shard& shard, ShardProgress from);

  // The calls below ignore a tenure that was dropped.
  // Hands out nothing at or after this instant. It may move either way, and starts as never.
  void deliver_until(Tenure, Instant deadline);
  // Fetches and hands out nothing more. Acknowledgements still count.
  void drain(Tenure);
  // Forgets the shard. Every tenure needs this in the end, also after `on_shard_end`.
  void drop(Tenure);
  void set_paused(Tenure, bool paused);
  void seek(Tenure, const Position& position);

  // Throws Error with ErrorCode::not_found if the shard is not being read.
  Tenure tenure_of(const std::string& stream, const std::string& shard_id) const;
  // These two need a tenure that was not dropped.
  const ShardKey& key(Tenure) const;
  const ShardProgress& progress(Tenure) const;

  // The next batch, going round the shards.
  std::optional<Delivery> take();
  // Whether `take` may have one.
  bool ready() const;

  // These ignore a ticket that is settled or void.
  void acknowledge(Ticket);
  // Returns whether part of the batch is still unacknowledged.
  bool acknowledge_through(Ticket, const Position& position);
  void keep_first(Ticket, std::size_t records);
  void defer(Ticket);
  void reject(Ticket);

  // Counts memory against the budget without waiting.
  std::unique_ptr<Reservation> charge(std::size_t bytes);

  ReadStatistics statistics() const;
  Health health() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
