#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/position.hpp"

// What a Consumer takes and tells about its group.
namespace weir {

enum class KclPresence {
  detect,   // From the table. Once found, it is stored there and holds for every later worker.
  present,  // Renew every lease at KCL's pace from the start.
  gone,     // Clear what was stored. An owner that is not a weir worker is still noticed.
};

struct LeaseOptions {
  // A worker that writes nothing for this long stops delivering, and others take its shards.
  std::chrono::milliseconds period = std::chrono::seconds{5};
  std::chrono::milliseconds scan_interval = std::chrono::seconds{1};
  // DynamoDB read units a second for the whole group. Scans of a large table slow down to keep within it.
  int read_budget = 200;
  // An acknowledgement is stored within this time, and at once at a handover, a shard's end and a stop.
  std::chrono::milliseconds checkpoint_interval = std::chrono::seconds{5};
  // How long a handover, or the destructor, waits for batches that are out.
  std::chrono::milliseconds drain_timeout = std::chrono::seconds{25};
  std::optional<std::size_t> max_shards;  // For this worker.
  // How often the rows are compared with a new listing of the shards.
  std::chrono::milliseconds audit_interval = std::chrono::seconds{60};
  // The least time that the row of a finished shard is kept.
  std::chrono::milliseconds keep_finished = std::chrono::minutes{10};

  KclPresence kcl = KclPresence::detect;
  std::chrono::milliseconds kcl_failover = std::chrono::seconds{10};  // KCL's failoverTimeMillis.
};

// The first half of a two-phase checkpoint. It stays in the row, through any change of owner, until the
// checkpoint reaches it or another replaces it. Reading never starts from it.
struct PreparedCheckpoint {
  static constexpr std::size_t max_state_bytes = 64 << 10;

  Position position;  // From `position_after`.
  std::string state;  // Any bytes.

  bool operator==(const PreparedCheckpoint&) const = default;
};

// A shard that this worker holds, as its row last stood.
struct HeldShard {
  std::string stream;
  std::string shard_id;
  std::uint64_t tenure = 0;  // As Batch::tenure. It tells this spell of holding the shard from any other.
  Position checkpoint;
  std::optional<PreparedCheckpoint> prepared;
};

// Each tenure has `assigned` first and `released` or `lost` last. Between them can come `bound`, and one of
// `revoked` and `shard_end`.
struct ShardEvent {
  enum class Kind {
    assigned,   // Before the first batch.
    bound,      // The last batch before `until` is handed out. Settle the deferred ones.
    revoked,    // A handover or a stop: no more is handed out. Acknowledgements count until the deadline.
    shard_end,  // The last batch is handed out. The children start once all are acknowledged.
    released,   // All that was acknowledged in time is stored, and the lease is given up.
    lost,       // The lease is gone. Work since the last checkpoint will be repeated.
  };

  Kind kind = Kind::assigned;
  HeldShard shard;
  // The shard's next step waits until every copy of this is gone: its first batch after `assigned`, and its
  // last checkpoint after `revoked` or `shard_end`. Keep a copy to finish on another thread.
  std::shared_ptr<void> hold;
};

std::string_view to_string(ShardEvent::Kind kind);

struct StopReport {
  struct Shard {
    std::string stream;
    std::string shard_id;
    Position checkpoint;        // The last one known to be stored.
    bool drained = false;       // Every batch that was out was settled in time.
    bool checkpointed = false;  // Every acknowledgement is stored.
    bool released = false;      // If not, the lease was lost or will expire.
  };

  std::vector<Shard> shards;  // Those held when the stop began.

  // Whether the next worker starts at once and repeats nothing that was finished.
  bool clean() const;
};

// One row of the lease table.
struct ShardOwner {
  enum class State {
    held,
    moving,   // `worker` is handing it over to `next_worker`.
    unowned,  // It could be read, and no live worker holds it.
    waiting,  // For a parent.
    finished,
  };

  std::string stream;
  std::string shard_id;
  State state = State::unowned;
  std::string worker;
  std::string next_worker;
  Position checkpoint;
  std::optional<Timestamp> read_through;  // Every record that arrived before this is checkpointed.
};

std::string_view to_string(ShardOwner::State state);

// These only rise.
struct GroupCounters {
  std::uint64_t leases_taken = 0;
  std::uint64_t leases_released = 0;  // At a handover, a shard's end or a stop.
  std::uint64_t leases_lost = 0;
  std::uint64_t lapses = 0;  // Times that a shard stopped delivering for want of a confirmed write.
  std::uint64_t checkpoints = 0;
  std::uint64_t store_scans = 0;
  std::uint64_t store_reads = 0;
  std::uint64_t store_writes = 0;
  std::uint64_t store_errors = 0;  // Other than conditions that did not hold.
  std::uint64_t handler_failures = 0;
  std::uint64_t dead_letters = 0;
};

struct GroupStatistics {
  std::size_t workers = 0;  // This one, and the live ones that hold a lease.
  std::size_t held_shards = 0;
  std::size_t readable_shards = 0;  // In the whole group: unfinished, with their parents finished.
  std::size_t unowned_shards = 0;
  std::size_t waiting_shards = 0;
  std::chrono::milliseconds scan_interval{0};  // After the read budget.
  bool beside_kcl = false;
  GroupCounters total;
};

}  // namespace weir
