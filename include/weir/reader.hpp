#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/batch.hpp"
#include "weir/client.hpp"
#include "weir/read_options.hpp"
#include "weir/read_statistics.hpp"
#include "weir/snapshot.hpp"

namespace weir {

// Says whether a shard is this reader's. It must always give one answer for a shard. It runs on the library's
// thread, and must not throw or call back into weir.
using ShardAssignment = std::function<bool(const std::string& stream, const Shard& shard)>;

// Gives reader `index` of `readers` the shards centred in its equal part of the hash space. Shards with no
// range, as on DynamoDB Streams, go by a hash of their id.
ShardAssignment assign_by_hash_range(std::size_t index, std::size_t readers);

struct ReaderOptions {
  std::vector<std::string> streams;
  // `latest` becomes a time on the service's clock, once. A sequence number needs a stream of one shard, or
  // one entry in `shards`.
  Position start;

  std::vector<std::string> shards;  // Reads only these ids, of one stream, and not their children.
  std::optional<HashKey> key;       // Reads only the shards that have held this key.
  // For parallel readers. A shard whose parent is another reader's waits until `observe` shows it finished.
  ShardAssignment assignment;
  Snapshot restore;  // Its streams resume where it says, whatever `start` is.

  ReadOptions reading;
};

// Ordered batches from one or more streams, with parents before children. It stores nothing: the caller holds
// the positions. Any thread may call, and several at once. The methods throw Error.
class Reader {
 public:
  // Returns once every stream is found and listed, and its start is fixed.
  Reader(const Client& client, ReaderOptions options, std::stop_token stop = {});
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  // Waits for a batch. Empty after a stop request or `close`, or once `finished`. Throws what retrying cannot
  // fix, on every call until the stream at fault is removed.
  std::optional<Batch> next(std::stop_token stop = {});
  // Also empty when the time is up. With 0 it does not wait.
  std::optional<Batch> next_for(std::chrono::milliseconds timeout, std::stop_token stop = {});
  // Whether everything up to `until`, `count` or the end of the last shard is acknowledged.
  bool finished() const;
  // Stops reading, and removes a fan-out registration of its own. Snapshots and statistics stay as they are.
  void close();

  // These take a shard that is being read, and otherwise throw ErrorCode::not_found.
  // A paused shard frees its buffer and makes no calls.
  void pause(const std::string& stream, const std::string& shard_id);
  void resume(const std::string& stream, const std::string& shard_id);
  // Batches that are out no longer count, but the next one still waits for them to settle.
  void seek(const std::string& stream, const std::string& shard_id, const Position& position);

  // Returns once the stream is listed. A stream in `restore` resumes from there the first time.
  void add_stream(const std::string& stream, const Position& start = {}, std::stop_token stop = {});
  void remove_stream(const std::string& stream);

  // Covers exactly the records acknowledged so far.
  Snapshot snapshot() const;
  // Learns from the snapshots of parallel readers which of their shards are finished.
  void observe(const Snapshot& others);

  ReadStatistics statistics() const;
  Health health() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
