#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/error.hpp"
#include "weir/position.hpp"

namespace weir {

// These only rise.
struct ReadCounters {
  std::uint64_t records = 0;       // Handed out, each time.
  std::uint64_t acknowledged = 0;  // Records that the position has passed.
  std::uint64_t bytes = 0;         // Fetched, as the service counts them.
  std::uint64_t batches = 0;
  std::uint64_t redeliveries = 0;  // Batches and tokens that were dropped.
  std::uint64_t calls = 0;         // For iterators, pages and subscriptions.
  std::uint64_t throttles = 0;
  std::uint64_t errors = 0;  // Failed calls other than throttles.
  std::uint64_t stray_records = 0;
  std::uint64_t dropped_records = 0;
  std::uint64_t retention_gaps = 0;
  std::chrono::microseconds call_time{0};  // Of all calls. A subscription counts up to its first event.

  ReadCounters& operator+=(const ReadCounters& other);
};

enum class ShardState { reading, paused, backing_off, draining, finished, failed };

std::string_view to_string(ShardState state);

struct ShardStatistics {
  std::string stream;
  std::string shard_id;
  ShardState state = ShardState::reading;
  Position position;                      // After the unbroken run of acknowledged records.
  std::optional<Timestamp> read_through;  // Every record that arrived before this is acknowledged.
  // How far the newest record is ahead of the last one fetched. An estimate on DynamoDB Streams.
  std::optional<std::chrono::milliseconds> lag;
  ReadCounters counters;
  std::size_t buffered_bytes = 0;  // Fetched, and not yet handed out.
  std::chrono::microseconds last_call_time{0};
  std::chrono::microseconds longest_call_time{0};
  std::optional<std::chrono::milliseconds> since_last_success;  // Empty before the first page.
  std::optional<std::chrono::milliseconds> oldest_batch_age;    // Of those not yet acknowledged.
  std::vector<Error> recent_errors;                             // The last five, oldest first.
};

struct ReadStatistics {
  std::vector<ShardStatistics> shards;  // Those being read, by stream and id.
  ReadCounters total;                   // Shards no longer read are included.
  std::size_t memory_bytes = 0;         // Acknowledged batches that are still held included.
  std::size_t memory_limit = 0;
};

struct HealthProblem {
  enum class Kind {
    source,   // The service cannot be read.
    handler,  // The application holds or drops batches.
    lineage,  // A shard waits for a parent, or a finished shard's children cannot be found.
  };

  Kind kind = Kind::source;
  std::string stream;
  std::string shard_id;  // Empty if it is about the whole stream.
  std::string message;
};

struct Health {
  std::vector<HealthProblem> problems;

  bool healthy() const { return problems.empty(); }
};

}  // namespace weir
