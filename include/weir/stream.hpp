#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/error.hpp"
#include "weir/record.hpp"
#include "weir/shard.hpp"
#include "weir/time.hpp"

// What the calls of a Client take and return.
namespace weir {

enum class StreamStatus { creating, active, updating, deleting, disabled };

std::string_view to_string(StreamStatus status);

struct StreamInfo {
  std::string name;  // The table's name for a DynamoDB stream.
  std::string arn;
  StreamStatus status = StreamStatus::active;
  Timestamp created{};
  std::chrono::hours retention{24};
  std::size_t open_shards = 0;  // Kinesis only.
  std::size_t max_record_bytes = 1 << 20;
  std::size_t consumers = 0;
  std::string kms_key;  // Empty if the stream is not encrypted.
  bool on_demand = false;
  bool service_placement = false;  // The service spreads records itself and ignores their keys.
  bool dynamodb = false;
};

struct StreamSettings {
  std::optional<int> shards = 1;  // Empty makes an on-demand stream.
  std::optional<std::chrono::hours> retention;
  std::optional<std::size_t> max_record_bytes;  // From 1 MiB to 10 MiB, in whole KiB.
  std::string kms_key;                          // Turns encryption on; "alias/aws/kinesis" is AWS's own key.
  std::map<std::string, std::string> tags;
  bool service_placement = false;  // On-demand streams only.
};

struct ShardQuery {
  std::string after_shard_id;  // Lists only later shards.
  bool open_only = false;
};

// One reply to a poll, or one event of a subscription. Copies share the records.
struct Page {
  std::span<const Record> records;
  std::shared_ptr<const void> storage;  // Owns the records and the bytes that they view.
  std::size_t memory_bytes = 0;         // What `storage` holds.

  // The next iterator, or a subscription's continuation sequence number. Empty at the end of the shard.
  std::string next;
  std::vector<Shard> children;                   // At the end of the shard, if the service names them.
  std::optional<std::chrono::milliseconds> lag;  // DynamoDB Streams does not report it.

  // The service's records before unpacking, which is what its quotas count.
  std::size_t stored_records = 0;
  std::size_t stored_bytes = 0;
  std::string last_sequence_number;  // Of the last stored record, even if that was dropped as a stray.
  Timestamp last_arrival_time{};

  std::size_t stray_records = 0;    // Members of aggregates that hash outside the shard and are delivered.
  std::size_t dropped_records = 0;  // Members of aggregates that were dropped for holding a stray.

  bool shard_end() const { return next.empty(); }
};

// How the aggregates in a page are unpacked.
struct UnpackOptions {
  bool enabled = true;
  std::optional<HashRange> shard_range;  // Without it, no member counts as a stray.
  bool drop_strays = false;  // Drop any aggregate with a stray, as KCL does, and not only weir's own.
};

// Views, which must last until the call that takes them returns.
struct PutEntry {
  std::string_view data;
  std::string_view partition_key;  // Can be empty only under service-managed placement.
  std::optional<HashKey> explicit_hash_key;
};

struct PutOutcome {
  std::string shard_id;
  std::string sequence_number;
  std::optional<Error> error;  // Set if this entry failed; the others are then empty.
};

// A registration for enhanced fan-out.
struct StreamConsumer {
  enum class Status { creating, active, deleting };
  std::string name;
  std::string arn;
  Status status = Status::active;
};

}  // namespace weir
