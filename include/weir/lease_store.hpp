#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/error.hpp"
#include "weir/shard.hpp"
#include "weir/time.hpp"

namespace weir {

class Client;

// One row of a lease table. The comments give the DynamoDB attributes. An empty string, list or optional is
// an absent attribute.
struct Lease {
  struct Pending {
    std::string checkpoint;         // pendingCheckpoint
    std::int64_t sub_sequence = 0;  // pendingCheckpointSubSequenceNumber
    std::string state;              // pendingCheckpointState, any bytes
    bool operator==(const Pending&) const = default;
  };

  // KCL's attributes.
  std::string key;                    // leaseKey
  std::string owner;                  // leaseOwner: during a handover, the next holder
  std::string checkpoint_owner;       // checkpointOwner: during a handover, the present holder
  std::int64_t counter = 0;           // leaseCounter
  std::int64_t owner_switches = 0;    // ownerSwitchesSinceCheckpoint
  std::string checkpoint;             // checkpoint: a sequence number, or a word such as TRIM_HORIZON
  std::int64_t sub_sequence = 0;      // checkpointSubSequenceNumber
  std::optional<Pending> pending;     // A prepared checkpoint.
  std::vector<std::string> parents;   // parentShardId: a set, in any order
  std::vector<std::string> children;  // childShardIds: a set, in any order
  std::optional<HashRange> range;     // startingHashKey and endingHashKey
  std::string stream_name;            // streamName, with multi-stream keys only
  std::string shard_id;               // shardId, with multi-stream keys only

  // What KCL lacks. Times and periods are stored as numbers of milliseconds.
  std::string group;                                // weirGroup
  std::string stream_identity;                      // weirStream: the stream's ARN, "@" and its creation time
  std::optional<std::chrono::milliseconds> period;  // weirLeaseMs: how long the holder may be silent
  std::optional<Timestamp> start_time;              // weirStart: makes TRIM_HORIZON mean this time
  std::optional<Timestamp> read_through;            // weirReadThrough: all that arrived by then is done
  bool beside_kcl = false;                          // weirKcl: 1, or absent

  // The worker that may read the shard and checkpoint. Empty if there is none.
  const std::string& holder() const { return checkpoint_owner.empty() ? owner : checkpoint_owner; }

  bool operator==(const Lease&) const = default;
};

// The members of Lease that a write can change. The others are fixed when the row is created.
enum class LeaseField : std::uint8_t {
  owner,
  checkpoint_owner,
  counter,
  owner_switches,
  checkpoint,  // With sub_sequence.
  pending,
  children,
  range,
  group,
  stream_identity,
  period,
  start_time,
  read_through,
  beside_kcl,
};

class LeaseFields {
 public:
  constexpr LeaseFields() = default;
  constexpr LeaseFields(std::initializer_list<LeaseField> fields) {
    for (const LeaseField field : fields) add(field);
  }

  constexpr void add(LeaseField field) { bits_ |= bit(field); }
  constexpr bool has(LeaseField field) const { return (bits_ & bit(field)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

 private:
  static constexpr std::uint32_t bit(LeaseField field) { return 1U << static_cast<unsigned>(field); }
  std::uint32_t bits_ = 0;
};

// Holds if the row exists and has exactly these values.
struct LeaseCondition {
  std::string owner;
  std::string checkpoint_owner;
  std::optional<std::int64_t> counter;  // Empty accepts any.

  static LeaseCondition unchanged(const Lease& row) { return {row.owner, row.checkpoint_owner, row.counter}; }

  bool holds_for(const Lease& row) const {
    return row.owner == owner && row.checkpoint_owner == checkpoint_owner &&
           counter.value_or(row.counter) == row.counter;
  }
};

struct LeaseWrite {
  Lease lease;
  // Without a condition, the write creates the whole of `lease`, provided that its key is absent. With one,
  // it changes only `fields`, so that all else in the row survives, known to weir or not.
  std::optional<LeaseCondition> condition;
  LeaseFields fields;

  static LeaseWrite create(Lease row) { return {std::move(row), {}, {}}; }
  // Changes the fields in which the two differ, if owners and counter are still those of `before`.
  static LeaseWrite change(const Lease& before, Lease after);

  // For a store that keeps whole rows: copies `fields` from `lease` into the stored row.
  void apply_to(Lease& row) const;
};

struct LeaseScan {
  // The row by which a KCL 3 worker leads, when that is kept in the lease table.
  struct KclLeader {
    std::string worker;   // ownerName
    std::string version;  // recordVersionNumber, which changes while the leader lives
  };

  std::vector<Lease> leases;  // In any order, without the rows that are not leases.
  std::optional<KclLeader> kcl_leader;
  bool kcl3 = false;  // Some row has an attribute that only KCL 3 writes: throughputKBps or entityType.
  std::size_t billed_bytes = 0;  // About how much the scan read, if reading costs money.
};

// Where a group keeps its leases. Implement it to keep them in a database of your own.
//
// Any thread may call. Each call makes one attempt and runs its callback exactly once, on any thread, perhaps
// inside the call, and also after a stop request, which only asks it to give up early. No call blocks. The
// caller retries errors that are retryable(). Reads see every write that finished before they began.
class LeaseStore {
 public:
  using Done = std::function<void(std::optional<Error>)>;
  using Scanned = std::function<void(std::optional<Error>, LeaseScan)>;
  using Found = std::function<void(std::optional<Error>, std::optional<Lease>)>;

  virtual ~LeaseStore() = default;

  // For messages: "dynamodb:billing".
  virtual std::string name() const = 0;
  // Comes first, and may be repeated. Binds the store to one group, and ends when the table can be used. A
  // missing table is created, or without `create` is ErrorCode::not_found. One of another kind is refused.
  virtual void open(const std::string& group, bool create, std::stop_token, Done) = 0;
  // Every lease or an error, never a part. It need not be a snapshot.
  virtual void scan(std::stop_token, Scanned) = 0;
  virtual void get(const std::string& key, std::stop_token, Found) = 0;
  // Atomic. ErrorCode::condition_failed if the condition does not hold.
  virtual void write(LeaseWrite, std::stop_token, Done) = 0;
  // As write. A missing row fails the condition.
  virtual void remove(const std::string& key, LeaseCondition, std::stop_token, Done) = 0;
};

// A table in KCL's layout. An empty `table` means the name of the group.
std::shared_ptr<LeaseStore> dynamodb_store(const Client& client, std::string table = {});

// A file that the workers of one host share. It can hold many groups; each needs its own store object.
std::shared_ptr<LeaseStore> sqlite_store(std::string path);

}  // namespace weir
