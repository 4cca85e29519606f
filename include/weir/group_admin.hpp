#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/client.hpp"
#include "weir/group.hpp"
#include "weir/lease_store.hpp"

// Looks at and changes a group from outside; link weir::admin. The calls block and throw Error.
namespace weir {

struct GroupTarget {
  std::string group;
  std::shared_ptr<LeaseStore> store;  // By default, the DynamoDB table that is named after the group.
  // By default, all that the table names. KCL's single-stream rows and vmware-go-kcl's name none.
  std::vector<std::string> streams;
  // How long a KCL worker must leave its leases alone to count as stopped.
  std::chrono::milliseconds kcl_failover = LeaseOptions{}.kcl_failover;
};

struct GroupDescription {
  struct Shard {
    ShardOwner lease;      // A held row names its worker, which may since have died.
    std::string position;  // For people: "oldest", a time, "SEQUENCE/SUB", "finished", or KCL's "LATEST".
    // The age of the first record after the checkpoint, or 0 if there is none. Empty if it is not known.
    std::optional<std::chrono::milliseconds> lag;
  };

  std::vector<Shard> shards;  // By stream and shard, with the children that have no row yet.
  std::vector<std::string> warnings;
};

// Writes nothing. The lag costs one small read of each unfinished shard.
GroupDescription describe_group(const Client& client, GroupTarget target, std::stop_token stop = {});

// What would be done. Making a plan writes nothing, and fails with ErrorCode::conflict while workers are
// alive or if the table is not the group's. If a lease is held, it takes a lease period to see that its
// holder is dead.
struct GroupPlan {
  // Positions are written as in GroupDescription. One that is empty means that there is no row.
  struct Change {
    std::string stream;
    std::string shard_id;
    std::string from;
    std::string to;
  };

  std::string summary;  // One sentence.
  std::vector<Change> changes;
  std::vector<std::string> warnings;  // To read before agreeing.

  // Carries the plan out and returns further warnings. It fails with ErrorCode::conflict, and moves no
  // position, if a worker has run since the plan was made. Once positions are moving it ignores a stop
  // request.
  std::function<std::vector<std::string>(std::stop_token)> apply;
};

// Moves the group to oldest, latest or a time, from where it reads on through later splits and merges. It
// also binds the group to a stream that was deleted and made again, and replaces KCL's LATEST and
// AT_TIMESTAMP.
GroupPlan plan_reset(const Client& client, GroupTarget target, const Position& to, std::stop_token stop = {});

// Removes the positions, the DynamoDB table, and the fan-out consumer that is named after the group.
GroupPlan plan_delete(const Client& client, GroupTarget target, std::stop_token stop = {});

struct ImportSource {
  std::string table;  // Of lifion-kinesis, NiFi or vmware-go-kcl; its keys tell which. It is only read.
  std::string group;  // lifion's consumerGroup, if that differs from the new group's name.
};

// Starts a new group at another client's positions. Where one is ambiguous, records are read again.
GroupPlan plan_import(const Client& client, GroupTarget target, const ImportSource& source,
                      std::stop_token stop = {});

}  // namespace weir
