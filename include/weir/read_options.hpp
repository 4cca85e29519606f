#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "weir/payload.hpp"
#include "weir/position.hpp"

namespace weir {

// A batch always has at least one record, however large.
struct BatchOptions {
  std::size_t max_records = 10'000;
  std::size_t max_bytes = 10 << 20;  // Of data as stored, before any decompression.
  // How long a batch may wait to fill. It goes sooner at the end of a shard, at `until`, and when the memory
  // budget is used up.
  std::chrono::milliseconds max_wait{0};
};

struct PollOptions {
  int page_limit = 10'000;  // Pages are smaller when the quota or the memory budget calls for it.
  // The least time between two calls on a shard. With 0 only the service's quotas set the pace.
  std::chrono::milliseconds busy_interval{0};
  // The time between calls on a shard that has nothing to read. By default it grows from 0.2 s to 1 s.
  std::optional<std::chrono::milliseconds> idle_interval;
  // One shard tries going over the quota, which costs one throttled call on AWS. If the server allows it, as
  // local ones do, all shards read at full speed.
  bool probe_quotas = true;
};

// Enhanced fan-out, which AWS charges for. Naming a consumer also turns it on.
struct FanOutOptions {
  bool enabled = false;
  // Registered if it is missing, and left registered. A Consumer defaults to its group's name. A Reader with
  // no name and no ARN registers one of its own, and removes it when it closes.
  std::string consumer_name;
  std::string consumer_arn;  // An existing registration, on the one stream that is read.
  // Silence for this long renews a subscription. Time spent holding the server back does not count.
  std::chrono::milliseconds idle_limit = std::chrono::seconds{30};

  bool wanted() const { return enabled || !consumer_name.empty() || !consumer_arn.empty(); }
};

// The wait doubles from the first value to the last, with jitter.
struct BackoffOptions {
  std::chrono::milliseconds first{100};
  std::chrono::milliseconds max = std::chrono::seconds{10};
};

// Retention passed a shard's position, so any records just after it were removed unread.
struct RetentionGap {
  std::string stream;
  std::string shard_id;
  Position position;
};

// What a Reader and a Consumer have in common. Timeouts, the connection cap and proxies are in ClientOptions.
struct ReadOptions {
  // Stops before the first record of each shard that arrived at this time or later.
  std::optional<Timestamp> until;
  bool until_now = false;  // Sets `until` from the service's clock as each stream is opened.
  std::optional<std::uint64_t>
      count;  // Stops once this many records are acknowledged, and hands out no more.

  std::size_t max_buffer_bytes = 64 << 20;  // For all shards. A reply counts as half of it at most.
  BatchOptions batch;
  PollOptions poll;
  FanOutOptions fan_out;

  bool deaggregate = true;
  // Drops an aggregate that has a member outside its shard's range, as KCL does. Safe only if KPL is the
  // stream's one writer.
  bool drop_strays = false;
  PayloadOptions payload;  // Decoded on the thread that takes the batch.

  BackoffOptions retry;       // After a failed call.
  BackoffOptions redelivery;  // After a dropped batch.
  // A shard is unhealthy once its calls have failed, or a batch of it has been out, for this long.
  std::chrono::milliseconds stall_after = std::chrono::seconds{60};

  // A gap is always logged and counted. Reading then goes on at the oldest record, unless this is set: then
  // `next` throws ErrorCode::trimmed.
  bool stop_at_gap = false;
  // Runs on the library's thread, and must not call back into weir.
  std::function<void(const RetentionGap&)> on_gap;
};

}  // namespace weir
