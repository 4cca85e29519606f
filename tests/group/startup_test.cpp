#include "group/fixture.hpp"
#include "group/options.hpp"

namespace weir::test {
namespace {

class GroupStartup : public GroupTest {
 protected:
  void expect_refusal(ErrorCode code, std::string_view words) {
    const auto rows = world.table.rows;
    Worker& worker = join();
    const Error& error = failure_of(worker);
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_TRUE(std::string_view{error.what()}.contains(words)) << error.what();
    EXPECT_FALSE(worker.started);
    world.run_for(10s);
    EXPECT_TRUE(worker.stopped);
    EXPECT_TRUE(world.table.rows == rows);
  }

  // As KCL writes it.
  Lease& add_kcl_row(int number, std::string checkpoint, const std::string& prefix = {}) {
    const Shard listed = world.kinesis.shards("orders").at(static_cast<std::size_t>(number));
    const std::string key = prefix.empty() ? listed.id : cat(prefix, ":", listed.id);
    return world.table.rows[key] = {.key = key,
                                    .counter = 41,
                                    .checkpoint = std::move(checkpoint),
                                    .parents = listed.parents,
                                    .range = listed.range,
                                    .stream_name = prefix,
                                    .shard_id = prefix.empty() ? "" : listed.id};
  }

  void expect_adoption(const std::string& prefix) {
    put(0, 2);
    world.kinesis.split("orders", shard(0));
    world.put("orders", world.key_in("orders", shard(1)), 5);
    world.checker.excuse(5);
    put(2);
    add_kcl_row(0, "SHARD_END", prefix);
    add_kcl_row(1, sequence(1, 1), prefix).sub_sequence = 2;
    add_kcl_row(2, "TRIM_HORIZON", prefix).owner = "a-stopped-kcl-worker";
    Worker& worker = join();
    ASSERT_TRUE(world.run_until([&] { return worker.delivered.size() == 2; }, 2s));
    ASSERT_TRUE(all_done());
    EXPECT_EQ(worker.delivered, ids(6, 8));
    EXPECT_EQ(world.table.rows.size(), 3U);
    EXPECT_TRUE(worker.member().statistics().group.beside_kcl);
  }
};

TEST_F(GroupStartup, WithNoLiveOwnersEveryShardFlowsAtOnce) {
  create(4);
  stop(join_and_start());
  for (int number = 0; number < 4; ++number) put(number);
  Worker& worker = join();
  EXPECT_FALSE(worker.member().ready());
  EXPECT_TRUE(all_done(500ms));
  EXPECT_TRUE(worker.member().ready());
}

TEST_F(GroupStartup, AMissingStreamIsRefusedBeforeTheTableIsTouched) {
  create(1);
  options.streams.emplace_back("ordres");
  expect_refusal(ErrorCode::not_found, "ordres");
  EXPECT_EQ(world.table.read_units, 0U);
}

TEST_F(GroupStartup, RefusedWritesFailItAndAPassingThrottleDoesNot) {
  create(1);
  put(0);
  Worker& denied = join();
  fail_writes(denied, StoreFault::denied, 100);
  EXPECT_EQ(failure_of(denied).code(), ErrorCode::access_denied);
  EXPECT_FALSE(denied.started);

  Worker& throttled = join();
  throttled.store().faults = [calls = 0](const StoreCall&) mutable {
    ++calls;
    return calls % 2 == 1 && calls < 9 ? StoreFault::throttle : StoreFault::none;
  };
  EXPECT_TRUE(all_done());
}

TEST_F(GroupStartup, AStoreThatCannotBeReachedFailsItWithinSeconds) {
  create(1);
  Worker& worker = join();
  fail_all(worker, StoreFault::lost_request);
  world.run_for(6s);
  EXPECT_EQ(worker.failure.value().code(), ErrorCode::network);
}

TEST_F(GroupStartup, AGroupNameReusedForAnotherStreamIsRefused) {
  create(1);
  world.kinesis.create_stream("refunds", 1);
  stop(join_and_start());
  options.streams = {"refunds"};
  expect_refusal(ErrorCode::conflict, "weir group delete billing");
}

TEST_F(GroupStartup, AStreamThatWasMadeAgainUnderItsNameIsRefused) {
  create(1);
  stop(join_and_start());
  world.kinesis.delete_stream("orders");
  world.run_for(2s);
  create(1);
  expect_refusal(ErrorCode::conflict, "an earlier stream named orders");
}

TEST_F(GroupStartup, AnotherGroupsTableIsRefused) {
  create(1);
  stop(join_and_start());
  options.group = "audit";
  expect_refusal(ErrorCode::conflict, "the leases of group billing");
}

TEST_F(GroupStartup, AddingAStreamKeepsEveryPosition) {
  create(1);
  world.kinesis.create_stream("refunds", 1);
  put(0);
  Worker& first = join();
  ASSERT_TRUE(all_done());
  stop(first);
  world.put("refunds", "key");
  options.streams = {"refunds", "orders"};
  Worker& second = join();
  ASSERT_TRUE(all_stored());
  EXPECT_EQ(second.delivered, Ids{2});
  EXPECT_EQ(row(0).checkpoint, sequence(0, 1));
  const Lease& added = world.table.rows.begin()->second;
  EXPECT_TRUE(added.stream_name.contains(":refunds:"));
  EXPECT_EQ(added.key, cat(added.stream_name, ":", shard(0)));
}

TEST_F(GroupStartup, StoredPositionsOverrideANewStartAndItSaysSo) {
  create(1);
  stop(join_and_start());
  put(0);
  world.run_for(10s);
  options.start = Position::latest();
  Worker& worker = join();
  EXPECT_TRUE(all_done());
  EXPECT_TRUE(warned(worker, "override the start"));
  options.warn_of_unused_start = false;
  EXPECT_TRUE(join_and_start().warnings.empty());
}

TEST_F(GroupStartup, AdoptsKclsSingleStreamRows) {
  create(1);
  expect_adoption("");
}

TEST_F(GroupStartup, AdoptsKclsMultiStreamRowsWithTheirOwnEpoch) {
  const std::string arn = world.kinesis.create_stream("orders", 1);
  expect_adoption(cat(arn.substr(arn.rfind(':') - 12, 12), ":orders:1"));
}

TEST_F(GroupStartup, LeavesTheAncestorsThatKclPassedOver) {
  create(1);
  put(0);
  world.checker.excuse();
  world.kinesis.split("orders", shard(0));
  put(1);
  add_kcl_row(1, "TRIM_HORIZON");
  add_kcl_row(2, "TRIM_HORIZON");
  Worker& worker = join();
  world.run_for(90s);
  EXPECT_EQ(worker.delivered, Ids{2});
}

TEST_F(GroupStartup, RowsInAnUnknownLayoutAreRefusedBeforeAnyWrite) {
  create(2);
  add_kcl_row(0, "{\"offset\":7}");
  expect_refusal(ErrorCode::bad_data, "not a position");
  add_kcl_row(0, "TRIM_HORIZON").range = HashRange{};
  expect_refusal(ErrorCode::conflict, "belongs to another stream");
  world.table.rows = {{"orders:shard-0", {.key = "orders:shard-0", .checkpoint = "TRIM_HORIZON"}}};
  expect_refusal(ErrorCode::bad_data, "keyed in neither");
}

TEST_F(GroupStartup, KclsCheckpointsForAnEarlierStreamOfTheNameAreRefused) {
  create(1);
  put(0);
  add_kcl_row(0, sequence(0, 1));
  world.kinesis.delete_stream("orders");
  world.run_for(2s);
  create(1);
  expect_refusal(ErrorCode::conflict, "older than its shard");
}

TEST_F(GroupStartup, PollingOptionsShowInTheTraffic) {
  create(1);
  put(0, 20);
  options.reading.poll = {.page_limit = 7, .busy_interval = 10s, .idle_interval = 10s};
  join();
  world.run_for(25s);
  std::vector<std::size_t> pages;
  for (const SimulatedCall& call : world.kinesis.calls()) {
    if (call.operation == "GetRecords") pages.push_back(call.records);
  }
  EXPECT_EQ(pages, (std::vector<std::size_t>{7, 7, 6}));
}

TEST_F(GroupStartup, KclsSingleStreamRowsAreNotGuessedAmongSeveralStreams) {
  create(1);
  world.kinesis.create_stream("refunds", 1);
  add_kcl_row(0, "TRIM_HORIZON");
  options.streams.emplace_back("refunds");
  expect_refusal(ErrorCode::conflict, "that stream alone first");
}

TEST_F(GroupStartup, RowsThatHoldNoPositionNeedAStart) {
  create(2);
  put(0);
  world.checker.excuse();
  world.run_for(10s);
  const Timestamp start = world.kinesis.now();
  put(0);
  put(1);
  add_kcl_row(0, "LATEST");
  add_kcl_row(1, "AT_TIMESTAMP");
  expect_refusal(ErrorCode::configuration, "holds no position");

  options.start = Position::at(start);
  Worker& worker = join();
  ASSERT_TRUE(all_done());
  EXPECT_EQ(worker.delivered.size(), 2U);
}

TEST(ConsumerOptions, ThatCannotWorkAreRefusedByName) {
  const auto refusal = [](const std::function<void(ConsumerOptions&)>& spoil) -> std::string {
    ConsumerOptions options{.streams = {"orders"}, .group = "billing"};
    spoil(options);
    try {
      group::checked(options);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(refusal([](ConsumerOptions&) {}), "");
  EXPECT_TRUE(refusal([](ConsumerOptions& o) { o.group.clear(); }).contains("group"));
  EXPECT_TRUE(refusal([](ConsumerOptions& o) { o.streams.emplace_back("orders"); }).contains("twice"));
  EXPECT_TRUE(refusal([](ConsumerOptions& o) { o.leases.period = 0s; }).contains("leases.period"));
  EXPECT_TRUE(refusal([](ConsumerOptions& o) { o.leases.max_shards = 0; }).contains("leases.max_shards"));
  EXPECT_TRUE(refusal([](ConsumerOptions& o) { o.start = Position::after("7"); }).contains("starts at"));
}

}  // namespace
}  // namespace weir::test
