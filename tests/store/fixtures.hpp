#pragma once

#include <functional>
#include <stdexcept>

#include "store/table.hpp"
#include "support/servers.hpp"
#include "weir/client.hpp"
#include "weir/lease_store.hpp"

namespace weir::test {

struct Dynalite {
  ThirdPartyServer server{"dynalite"};
  Client client{
      {.region = "us-east-1", .credentials = Credentials{"test", "test"}, .endpoint = server.url()}};

  store::Table table(const std::string& name) const {
    return {client.runtime(), name, store::Table::Attempts::until_deadline};
  }

  Json call(const std::string& name, const std::string& operation, Json request = {}) const {
    return value_or_throw(table(name).call_and_wait(operation, std::move(request), {}));
  }

  // The hash key, then any range key.
  void create(const std::string& name, const std::vector<std::string>& keys) const {
    Json schema;
    Json types;
    for (const std::string& key : keys) {
      schema.push(Json::object({{"AttributeName", key}, {"KeyType", key == keys[0] ? "HASH" : "RANGE"}}));
      types.push(Json::object({{"AttributeName", key}, {"AttributeType", "S"}}));
    }
    call(name, "CreateTable",
         Json::object(
             {{"KeySchema", schema}, {"AttributeDefinitions", types}, {"BillingMode", "PAY_PER_REQUEST"}}));
    eventually([&] { return table(name).describe({}).value().value().status == "ACTIVE"; });
  }

  void put(const std::string& name, std::string_view item) const {
    call(name, "PutItem", Json::object({{"Item", value_or_throw(Json::parse(item))}}));
  }

  Json items(const std::string& name) const { return call(name, "Scan")["Items"]; }
};

inline Error error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error{"the call succeeded"};
}

inline Lease full_lease() {
  using std::chrono::milliseconds;
  return {
      .key = "123456789012:orders:7:shardId-000000000002",
      .owner = "w\xc3\xb6rker \"1\" :v0 '; --",
      .checkpoint_owner = "old",
      .counter = 9'007'199'254'740'993,
      .owner_switches = 3,
      .checkpoint = "49590338271490256608559692538361571095921575989136588898",
      .sub_sequence = 10,
      .pending = Lease::Pending{"495903382714902566085596925383615710959215759891365889", 2, {"\0\xff", 2}},
      .parents = {"shardId-000000000000", "shardId-000000000001"},
      .children = {"shardId-000000000003"},
      .range = HashRange{},
      .stream_name = "123456789012:orders:7",
      .shard_id = "shardId-000000000002",
      .group = "billing",
      .stream_identity = "arn@7",
      .period = milliseconds{5000},
      .start_time = Timestamp{milliseconds{1'700'000'000'001}},
      .read_through = Timestamp{milliseconds{1'700'000'000'002}},
      .beside_kcl = true};
}

// full_lease() as the first release stores it. Later releases must go on reading it.
inline constexpr std::string_view full_item = R"({
  "leaseKey": {"S": "123456789012:orders:7:shardId-000000000002"},
  "leaseOwner": {"S": "w\u00f6rker \"1\" :v0 '; --"}, "checkpointOwner": {"S": "old"},
  "leaseCounter": {"N": "9007199254740993"}, "ownerSwitchesSinceCheckpoint": {"N": "3"},
  "checkpoint": {"S": "49590338271490256608559692538361571095921575989136588898"},
  "checkpointSubSequenceNumber": {"N": "10"},
  "pendingCheckpoint": {"S": "495903382714902566085596925383615710959215759891365889"},
  "pendingCheckpointSubSequenceNumber": {"N": "2"}, "pendingCheckpointState": {"B": "AP8="},
  "parentShardId": {"SS": ["shardId-000000000001", "shardId-000000000000"]},
  "childShardIds": {"SS": ["shardId-000000000003"]},
  "startingHashKey": {"S": "0"}, "endingHashKey": {"S": "340282366920938463463374607431768211455"},
  "streamName": {"S": "123456789012:orders:7"}, "shardId": {"S": "shardId-000000000002"},
  "weirGroup": {"S": "billing"}, "weirStream": {"S": "arn@7"}, "weirLeaseMs": {"N": "5000"},
  "weirStart": {"N": "1700000000001"}, "weirReadThrough": {"N": "1700000000002"}, "weirKcl": {"N": "1"},
  "custom": {"L": [{"N": "1"}]}})";

}  // namespace weir::test
