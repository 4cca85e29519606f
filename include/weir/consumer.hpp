#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/batch.hpp"
#include "weir/client.hpp"
#include "weir/group.hpp"
#include "weir/lease_store.hpp"
#include "weir/read_options.hpp"
#include "weir/read_statistics.hpp"

namespace weir {

struct ConsumerOptions {
  std::vector<std::string> streams;
  std::string group;
  std::shared_ptr<LeaseStore> store;  // By default, the DynamoDB table that is named after the group.
  // Where the group starts a stream that is new to it: oldest (the default), latest or a time. It is stored
  // once, and stored positions override it. KCL's rows at LATEST or AT_TIMESTAMP need it to be given.
  std::optional<Position> start;
  bool warn_of_unused_start = true;
  std::string
      worker_name;  // Part of the worker's id, which is new on each start. By default the host's name.

  // `until` holds for the group: the consumer finishes once every shard, under any worker, is checkpointed up
  // to it. `count` holds for this worker.
  ReadOptions reading;
  LeaseOptions leases;

  // Runs on a thread of its own, one event at a time, from just before the constructor returns. It may call
  // the consumer, but not close or destroy it. If it throws, the consumer fails.
  std::function<void(const ShardEvent&)> on_event;
};

enum class FailurePolicy {
  retry,        // The batch comes again after a back-off, for ever.
  stop,         // `run` throws what the handler threw.
  dead_letter,  // The batch is halved until one record fails alone, and that goes to `dead_letter`.
};

struct RunOptions {
  std::size_t threads = 4;  // The caller's is one of them. With more than one, shards run in parallel.
  FailurePolicy on_failure = FailurePolicy::retry;
  int attempts = 3;  // Of a record that fails alone, before it is a dead letter.
  // Gets a batch of that one record, which is acknowledged on return and retried on a throw.
  std::function<void(const Batch&, std::exception_ptr)> dead_letter;
};

struct ConsumerStatistics {
  ReadStatistics reading;
  GroupStatistics group;
};

// One worker of a group that shares the shards of some streams and stores its positions. Any thread may call,
// and several at once. The methods throw Error.
class Consumer {
 public:
  // Returns once the streams and the table are checked and the group's start is stored.
  Consumer(const Client& client, ConsumerOptions options, std::stop_token stop = {});
  Consumer(Consumer&&) noexcept;
  Consumer& operator=(Consumer&&) noexcept;
  ~Consumer();  // Closes.

  // Waits for a batch. Empty after a stop request or `close`, or once `finished`. Throws what retrying cannot
  // fix, on every call from then on.
  std::optional<Batch> next(std::stop_token stop = {});
  // Also empty when the time is up. With 0 it does not wait.
  std::optional<Batch> next_for(std::chrono::milliseconds timeout, std::stop_token stop = {});
  // Whether `until` or `count` is reached.
  bool finished() const;

  // Calls the handler for each batch, in order within a shard, and acknowledges when it returns. Returns when
  // `next` would be empty and the calls under way have ended.
  void run(const std::function<void(const Batch&)>& handler, const RunOptions& options = {},
           std::stop_token stop = {});

  // Hands out no more, waits for the batches that are out, checkpoints and releases the leases. It takes at
  // most `timeout`, by default `drain_timeout`, plus any event callback that is still to run. After it
  // returns, nothing is called or written. A second call gives the same report.
  StopReport close(std::optional<std::chrono::milliseconds> timeout = {});

  // These return once all that was acknowledged before the call is stored: for every shard now held, or for
  // one tenure. They throw ErrorCode::lease_lost if it cannot be, and ErrorCode::timeout after
  // `drain_timeout`.
  void checkpoint(std::stop_token stop = {});
  void checkpoint(std::uint64_t tenure, std::stop_token stop = {});
  // Stores a prepared checkpoint and the acknowledged position in one fenced write. It fails as `checkpoint`
  // does, and also once the lease is being given up. Acknowledge up to its position to commit it.
  void prepare(std::uint64_t tenure, PreparedCheckpoint prepared, std::stop_token stop = {});
  // Empty once the tenure is over.
  std::optional<HeldShard> held(std::uint64_t tenure) const;

  // These take a shard that this worker reads, and otherwise throw ErrorCode::not_found. A paused shard keeps
  // its lease, and can still be handed over.
  void pause(const std::string& stream, const std::string& shard_id);
  void resume(const std::string& stream, const std::string& shard_id);

  const std::string& worker_id() const;
  // Who holds what in the whole group, as of the last scan.
  std::vector<ShardOwner> owners() const;
  ConsumerStatistics statistics() const;
  // Trouble with the lease store is of the kind `source`. A worker with no shards is healthy.
  Health health() const;
  // Whether the store answers, no lease has lapsed, and the consumer has neither failed nor closed.
  bool ready() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
