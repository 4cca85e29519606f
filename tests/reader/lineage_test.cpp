// Resharding, several streams, snapshots and parallel readers.
#include "reader/lineage.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "reader/rig.hpp"

namespace weir::test {
namespace {

class Resharding : public BothModes {};
WEIR_IN_BOTH_MODES(Resharding);

Texts sorted(Texts texts) {
  std::ranges::sort(texts);
  return texts;
}

TEST_P(Resharding, ChildWaitsForBothParentsThroughAMergeAndASplit) {
  service->create_stream("s", 2);
  put({"other"}, shard0);
  put(numbered(1, 3), shard1);
  const std::string merged = service->merge("s", shard0, shard1);
  put(numbered(4, 6), merged);
  put(numbered(7, 9), service->split("s", merged)[1]);

  auto& reader = open();
  Delivery slow = reader.take();
  Delivery quick = reader.take();
  if (slow.shard->shard_id != shard1) std::swap(slow, quick);
  reader.engine().acknowledge(quick.ticket);
  reader.engine().defer(slow.ticket);
  EXPECT_FALSE(reader.next(30s));
  reader.engine().acknowledge(slow.ticket);
  EXPECT_EQ(reader.read(6, 2s), numbered(4, 9));
}

TEST_P(Resharding, ExpiredAncestorBlocksNothing) {
  service->create_stream("s");
  const Texts children = service->split("s", shard0);
  service->advance_clock(25h);
  put({"r1"}, children[0]);
  ASSERT_EQ(service->shards("s").size(), 2U);
  EXPECT_EQ(open().read(1, 2s), Texts{"r1"});
}

TEST_P(Resharding, ClosedShardIsResumedToItsEnd) {
  service->create_stream("s");
  put(numbered(1, 100));
  options.reading.batch.max_records = 40;
  open().read(40);
  options.restore = readers.back()->planner().snapshot();
  readers.clear();
  service->split("s", shard0);
  put(numbered(101, 102));
  EXPECT_EQ(open().read_for(10s), numbered(41, 102));

  options.restore = readers.back()->planner().snapshot();
  EXPECT_EQ(open().read_for(10s), Texts{});
}

TEST_P(Resharding, ReaderStartedAtLatestReadsChildrenFromTheirBeginning) {
  service->create_stream("s");
  put({"old"});
  const Texts children = service->split("s", shard0);
  loop.run_for(5s);
  options.start = Position::latest();
  auto& reader = open();
  put(numbered(1, 5), service->split("s", children[0])[0]);
  EXPECT_EQ(reader.read_for(10s), numbered(1, 5));
  EXPECT_TRUE(std::ranges::none_of(service->calls(), [](const auto& call) { return call.shard == shard0; }));
}

TEST_P(Resharding, StartTimeAppliesToChildrenOfShardsThatClosedBeforeIt) {
  service->create_stream("s");
  put({"in the parent"});
  service->split("s", shard0);
  put({"too early"});
  loop.run_for(5s);
  options.start = Position::at(put({"r1"})[0].arrival_time);
  EXPECT_EQ(open().read_for(10s), Texts{"r1"});
}

TEST_P(Resharding, FixedSubsetEndsWithItsShards) {
  service->create_stream("s", 2);
  put(numbered(1, 2), shard0);
  put({"unwanted"}, shard1);
  put({"unwanted"}, service->split("s", shard0)[0]);
  options.shards = {shard0};
  EXPECT_EQ(open().read_to_end(), numbered(1, 2));

  options.shards = {"shardId-000000000099"};
  EXPECT_EQ(refusal().code(), ErrorCode::not_found);
  options.restore = readers.back()->planner().snapshot();
  EXPECT_EQ(refusal().code(), ErrorCode::not_found);
  options.restore = {};
  options.shards = {};
  options.start = Position::after("123");
  EXPECT_EQ(refusal().code(), ErrorCode::invalid_argument);
}

TEST_P(Resharding, KeyFilterFollowsOneKeyThroughSplits) {
  service->create_stream("s", 2);
  options.key = HashKey{};
  put({"r1"}, shard0);
  put({"unwanted"}, shard1);
  auto& reader = open();
  const Texts children = service->split("s", shard0);
  put({"r2"}, children[0]);
  put({"unwanted"}, children[1]);
  EXPECT_EQ(reader.read_for(10s), numbered(1, 2));
}

TEST_P(Resharding, StreamsAreAddedAndRemovedWhileRunning) {
  service->create_stream("s");
  const std::string arn = service->create_stream("t");
  service->put("t", "key", "from t");
  auto& reader = open();
  reader.add_stream(arn);
  const Delivery batch = reader.take();
  EXPECT_EQ(batch.shard->stream, arn);
  EXPECT_THROW(reader.add_stream(arn), Error);

  reader.planner().remove_stream(arn);
  reader.engine().acknowledge(batch.ticket);
  service->put("t", "key", "unwanted");
  put({"from s"});
  EXPECT_EQ(reader.read_for(10s), Texts{"from s"});
  EXPECT_EQ(reader.planner().snapshot().streams.size(), 1U);
  EXPECT_TRUE(service->consumers("t").empty());
}

TEST_P(Resharding, RecordsWithoutAKeyAreOrdinary) {
  service->create_stream("s", {.shards = std::nullopt, .service_placement = true});
  for (const std::string& text : numbered(1, 8)) service->put("s", "", text);
  EXPECT_EQ(sorted(open().read_for(10s)), numbered(1, 8));
}

TEST_P(Resharding, SnapshotOfAnEarlierStreamIsRefused) {
  service->create_stream("s");
  options.restore = open().planner().snapshot();
  readers.clear();
  service->delete_stream("s");
  loop.run_for(5s);
  service->create_stream("s");
  EXPECT_EQ(refusal().code(), ErrorCode::conflict);
}

TEST_P(Resharding, SnapshotsOfTwoReadersRestoreOntoThree) {
  service->create_stream("s", 6);
  const auto put_everywhere = [this](int round) {
    Texts all;
    for (const Shard& shard : service->open_shards("s"))
      put({all.emplace_back(cat(shard.id, "/", round))}, shard.id);
    return sorted(all);
  };
  const auto read_in_parallel = [this](std::size_t count) {
    Texts all;
    Snapshot merged;
    for (std::size_t index = 0; index < count; ++index) {
      options.assignment = assign_by_hash_range(index, count);
      const Texts share = open().read_for(10s);
      EXPECT_EQ(share.size(), 6 / count);
      all.insert(all.end(), share.begin(), share.end());
      merged.merge(Snapshot::parse(readers.back()->planner().snapshot().serialize()));
      readers.clear();
    }
    options.restore = merged;
    return sorted(all);
  };
  const Texts first = put_everywhere(1);
  EXPECT_EQ(read_in_parallel(2), first);
  const Texts second = put_everywhere(2);
  EXPECT_EQ(read_in_parallel(3), second);
}

TEST_P(Resharding, ChildWaitsUntilAnotherReaderIsSeenToFinishItsParent) {
  service->create_stream("s");
  put({"parent"});
  service->split("s", shard0);
  put({"child"});
  options.reading.until_now = true;
  options.assignment = [](const std::string&, const Shard& shard) { return shard.id != shard0; };
  auto& children = open();
  EXPECT_EQ(children.read_for(2min), Texts{});
  EXPECT_FALSE(children.planner().finished());
  EXPECT_EQ(children.planner().health().problems.at(0).kind, HealthProblem::Kind::lineage);

  options.assignment = [](const std::string&, const Shard& shard) { return shard.id == shard0; };
  auto& parent = open();
  EXPECT_EQ(parent.read_to_end(), Texts{"parent"});
  children.planner().observe(parent.planner().snapshot());
  EXPECT_EQ(children.read_to_end(), Texts{"child"});
}

// Each key's values rise by one, whatever the service does and however batches are settled.
void read_through_chaos(std::uint64_t seed, bool fan_out) {
  VirtualLoop loop{seed};
  SimulatedKinesis service{loop, {.max_page_records = 7, .log_calls = false}};
  service.create_stream("s", 2);
  VirtualReader reader{
      loop, service, {.streams = {"s"}, .reading = {.max_buffer_bytes = 4000, .fan_out = {fan_out}}}};
  service.set_fault_rates(FaultRates::all(0.03));
  std::map<std::string, int> written;
  std::map<std::string, int> done;
  const auto handle = [&](const Delivery& batch) {
    const std::size_t kept =
        loop.random() % 3 == 0 ? loop.random() % batch.records.size() : batch.records.size();
    for (const Record& record : batch.records.first(kept)) {
      ASSERT_EQ(record.data(), cat(++done[std::string{record.partition_key()}]));
    }
    if (kept > 0) reader.engine().acknowledge_through(batch.ticket, position_after(batch.records[kept - 1]));
    if (loop.random() % 3 == 0) reader.engine().keep_first(batch.ticket, kept);
    if (loop.random() % 3 == 0) reader.engine().defer(batch.ticket);
    reader.engine().reject(batch.ticket);
  };
  for (int round = 0; round < 40; ++round) {
    const std::string key = cat("k", loop.random() % 6);
    Texts values(1 + loop.random() % 4);
    for (std::string& value : values) value = cat(++written[key]);
    service.put("s", key, values.size() == 1 ? values[0] : aggregate_of(values, {key}));
    if (const auto open = service.open_shards("s"); loop.random() % 6 == 0) {
      const std::size_t index = loop.random() % open.size();
      index > 0 ? void(service.merge("s", open[index - 1].id, open[index].id))
                : void(service.split("s", open[0].id));
    }
    if (const auto batch = reader.next(loop.random_between(0s, 2s))) handle(*batch);
  }
  service.clear_faults();
  while (done != written && !testing::Test::HasFailure()) handle(reader.next(2min).value());
  EXPECT_FALSE(reader.next(10s));
  EXPECT_EQ(reader.counters().retention_gaps, 0U);
  EXPECT_EQ(reader.engine().statistics().memory_bytes, 0U);
}

TEST_P(Resharding, KeysStayInOrderThroughFaultsReshardsAndRedelivery) {
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    read_through_chaos(seed, fan_out());
  }
}

TEST_F(Simulated, DynamoDbChildIsFoundAfterStaleListingsWhileOtherShardsFlow) {
  use_dynamodb(2);
  auto& reader = open();
  service->script({.kind = Fault::Kind::stale_listing, .times = 3});
  const std::string child = service->roll_over(stream, service->shards(stream)[0].id);
  Texts all;
  for (int key = 0; key < 9; ++key) all.push_back(service->put(stream, cat(key), cat(key)).data);
  ASSERT_FALSE(service->records(stream, child).empty());
  EXPECT_EQ(sorted(reader.read_for(10s)), all);
}

TEST_F(Simulated, DisabledDynamoDbStreamIsReadToItsEnd) {
  use_dynamodb();
  put(numbered(1, 3));
  auto& reader = open();
  service->disable_stream(stream);
  EXPECT_EQ(reader.read_to_end(30s), numbered(1, 3));
}

TEST(Lineages, HalfListedSplitIsNeitherCompleteNorPassedOver) {
  const HashKey middle{UINT64_MAX / 2, UINT64_MAX};
  const Shard parent{.id = "p", .range = HashRange{}, .ending_sequence = "9"};
  Lineage lineage{{parent, {.id = "q", .parents = {"p"}, .range = HashRange{{}, middle}}}};
  EXPECT_FALSE(lineage.children_complete("p"));
  EXPECT_FALSE(lineage.superseded("p"));

  lineage.add({.id = "r", .parents = {"p"}, .range = HashRange{{middle.high + 1, 0}}});
  lineage.add({.id = "p", .range = HashRange{}});
  EXPECT_TRUE(lineage.superseded("p"));
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::string version_one =
    R"({"weir_snapshot":1,"streams":{"orders":{"created":"2027-01-02T10:00:00.000Z","start":{"kind":"at_time",)"
    R"("time":"2027-01-02T11:00:00.000Z"},"shards":{"shardId-000000000000":{"kind":"shard_end"},)"
    R"("shardId-000000000001":{"kind":"after_sequence","sequence_number":"4959","sub_sequence_number":2,)"
    R"("read_through":"2027-01-02T12:00:00.250Z"}}}}})";

TEST(Snapshots, VersionOneKeepsOpening) {
  const Snapshot snapshot = Snapshot::parse(version_one + "\r\n");
  const Snapshot::Stream& orders = snapshot.streams.at("orders");
  EXPECT_EQ(orders.start, Position::at(orders.created + 1h));
  EXPECT_EQ(orders.shards.at(shard0), ShardProgress{Position::shard_end()});
  EXPECT_EQ(orders.shards.at(shard1),
            (ShardProgress{Position::after("4959", 2), orders.created + 2h + 250ms}));
  EXPECT_EQ(snapshot.serialize(), version_one);
}

TEST(Snapshots, DamageIsNamed) {
  const std::vector<std::array<std::string, 3>> cases = {{"snapshot\":1", "snapshot\":2", "version 2"},
                                                         {"4959", "49x9", "sequence number"},
                                                         {":2,", ":-2,", "sub-sequence"},
                                                         {"shard_end", "latest", "no valid position"},
                                                         {"T12:00", "T99:00", "read_through"},
                                                         {"}}}}}", "}", "cannot be read"}};
  for (const auto& [good, bad, expected] : cases) {
    try {
      Snapshot::parse(std::string{version_one}.replace(version_one.find(good), good.size(), bad));
      ADD_FAILURE() << bad;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string{error.what()}.contains(expected)) << error.what();
    }
  }
}

}  // namespace
}  // namespace weir::test
