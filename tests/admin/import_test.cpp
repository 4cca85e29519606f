#include "admin/fixture.hpp"
#include "base/time.hpp"
#include "weir/aggregation.hpp"

namespace weir::test {
namespace {

std::string text(std::string_view name, std::string_view value) {
  return cat("\"", name, R"(":{"S":")", value, "\"}");
}
std::string map(std::string_view name, std::string_view members) {
  return cat("\"", name, R"(":{"M":{)", members, "}}");
}
std::string time(std::string_view name, Timestamp value) {
  return cat("\"", name, R"(":{"N":")", value.time_since_epoch().count(), "\"}");
}

struct SourceServer {
  Dynalite dynamodb;
};

class Import : protected SourceServer, public GroupFixture {
 protected:
  Import() : GroupFixture{dynamodb.server.url()} {}

  template <class... Attributes>
  void add_item(const std::string& table, const std::string& first, const Attributes&... rest) {
    dynamodb.put(table, cat("{", first, cat(",", rest)..., "}"));
  }

  void add_nifi_shard(int number, const std::string& sequence, const std::string& table = "old") {
    add_item(table, text("streamName", "orders"), text("shardId", shard(number)),
             text("sequenceNumber", sequence));
  }

  template <class... Attributes>
  void set_lifion_state(const Attributes&... rest) {
    const auto created = std::chrono::floor<std::chrono::seconds>(client.describe_stream("orders").created);
    add_item("old", text("consumerGroup", "billing"), text("streamName", "orders"),
             text("streamCreatedOn", to_iso8601(created)), rest...);
  }

  GroupPlan plan(Words streams = {}) { return plan_import(client, target(std::move(streams)), {"old"}); }

  Words import_and_consume(Words streams = {}) {
    plan(std::move(streams)).apply({});
    return consume();
  }
};

TEST_F(Import, LifionsFinishedParentIsSkippedAndItsChildReadFromTheStart) {
  dynamodb.create("old", {"consumerGroup", "streamName"});
  const std::string parent = put("a");
  put("b");
  kinesis.split("orders", shard(0));
  put("c");
  set_lifion_state(
      map("shards", cat(map(shard(0), text("checkpoint", parent) + R"(,"depleted":{"BOOL":true})"), ",",
                        map(shard(1), text("checkpoint", kinesis.shards("orders")[1].starting_sequence)), ",",
                        map(shard(2), R"("checkpoint":{"NULL":true})"))));
  const Json source = dynamodb.items("old");
  const GroupPlan shown = plan();
  EXPECT_TRUE(shown.summary.contains("lifion"));
  EXPECT_FALSE(std::filesystem::exists(directory.path() / "leases.db"));
  shown.apply({});
  EXPECT_EQ(import_and_consume(), Words{"c"}) << "an import can be repeated until the group has moved";
  EXPECT_EQ(dynamodb.items("old"), source);
  expect_refusal("positions of its own", [&] { plan(); });
}

TEST_F(Import, OfLifionsStandaloneConsumersTheSlowestCounts) {
  dynamodb.create("old", {"consumerGroup", "streamName"});
  const auto at = [&](std::string_view id, const std::string& sequence) {
    return map(id, map("shards", map(shard(0), text("checkpoint", sequence))));
  };
  const std::string slow = put("a");
  set_lifion_state(map("shards", ""), map("consumers", at("fast", put("b"))),
                   map("enhancedConsumers", at("slow", slow)));
  EXPECT_EQ(import_and_consume(), Words{"b"});
}

TEST_F(Import, LifionIsRefusedWhileAliveOrOnAnotherStreamOrGroup) {
  dynamodb.create("old", {"consumerGroup", "streamName"});
  const std::string shards = map("shards", map(shard(0), text("checkpoint", put("a"))));
  set_lifion_state(shards, map("consumers", map("w1", text("heartbeat", to_iso8601(wall_clock())))));
  expect_refusal("worker w1 is alive", [&] { plan(); });
  expect_refusal("it has billing", [&] { plan_import(client, target(), {"old", "audit"}); });
  add_item("old", text("consumerGroup", "billing"), text("streamName", "orders"),
           text("streamCreatedOn", "2020-05-22T18:30:24.000Z"), shards);
  expect_refusal("earlier stream", [&] { plan(); });
}

TEST_F(Import, NiFisChildKeepsItsPositionAheadOfAnUnfinishedParent) {
  dynamodb.create("old", {"streamName", "shardId"});
  add_nifi_shard(0, put("a"));
  put("b");
  kinesis.split("orders", shard(0));
  add_nifi_shard(1, put("c"));
  put("d");
  add_item("old", text("streamName", "orders"), text("shardId", "__migration__"),
           text("migrationStatus", "COMPLETE"));
  const auto beat = [&](Timestamp at) {
    add_item("old", text("streamName", "orders"), text("shardId", "__node__#n1"), time("nodeHeartbeat", at));
  };
  beat(wall_clock());
  expect_refusal("worker n1 is alive", [&] { plan(); });
  beat(wall_clock() - 2min);
  const GroupPlan outdated = plan();
  beat(wall_clock() - 1min);
  expect_refusal("has written meanwhile", [&] { outdated.apply({}); });
  EXPECT_TRUE(std::ranges::is_permutation(import_and_consume(), Words{"b", "d"}));
}

TEST_F(Import, AParentWithNoPositionIsReadAgainWithItsDescendantsUnlessItIsEmpty) {
  dynamodb.create("old_migration", {"streamName", "shardId"});
  put("a");
  kinesis.split("orders", shard(0));
  add_nifi_shard(1, put("b"), "old_migration");
  EXPECT_TRUE(plan().warnings.at(0).contains("has records but no position"));
  EXPECT_EQ(import_and_consume(), (Words{"a", "b"}));

  plan_delete(client, target()).apply({});
  kinesis.delete_stream("orders");
  kinesis.create_stream("orders");
  kinesis.split("orders", shard(0));
  add_nifi_shard(1, put("c"), "old_migration");
  put("d");
  EXPECT_EQ(import_and_consume(), Words{"d"});
}

TEST_F(Import, GoKclNeedsItsStreamNamedAndAnAggregateIsNotSkipped) {
  dynamodb.create("old", {"ShardID"});
  put("a");
  kinesis.split("orders", shard(0));
  put("b");
  std::string sequence;
  Aggregator packer{[&](const Aggregate& aggregate) { sequence = put(aggregate.data); }};
  for (const std::string_view member : {"c", "d", "e"}) packer.add({member, "key", HashKey{}});
  packer.flush();
  const auto lease_until = [&](std::string_view expiry) {
    add_item("old", text("ShardID", shard(1)), text("Checkpoint", sequence), text("AssignedTo", "w1"),
             text("LeaseTimeout", expiry));
  };
  add_item("old", text("ShardID", shard(0)), text("Checkpoint", "SHARD_END"));
  add_item("old", text("ShardID", shard(2)), text("Checkpoint", "12"));
  lease_until("2199-01-01T00:00:00.123456789Z");
  expect_refusal("name that one stream", [&] { plan(); });
  expect_refusal("worker w1 is alive", [&] { plan({"orders"}); });
  lease_until("2020-01-01T00:00:00Z");
  EXPECT_TRUE(plan({"orders"}).warnings.at(0).contains("12 is not a position in"));
  EXPECT_EQ(import_and_consume({"orders"}), (Words{"d", "e"}));
}

TEST_F(Import, OtherTablesAreRefused) {
  dynamodb.create("kcl", {"leaseKey"});
  dynamodb.create("customers", {"id"});
  expect_refusal("needs no import", [&] { plan_import(client, target(), {"kcl"}); });
  expect_refusal("its key is id", [&] { plan_import(client, target(), {"customers"}); });
  expect_refusal("no such table", [&] { plan(); });
}

}  // namespace
}  // namespace weir::test
