#include "admin/fixture.hpp"
#include "base/wait.hpp"

namespace weir::test {
namespace {

class Admin : public GroupFixture {
 protected:
  // Shard 0 splits into 1 and 2, which merge into 3. Returns a time between the records "b" and "c".
  Timestamp write_through_split_and_merge() {
    put("a");
    kinesis.split("orders", shard(0));
    put("b");
    sleep_for(5ms, {});
    const Timestamp middle = kinesis.now();
    put("c");
    kinesis.merge("orders", shard(1), shard(2));
    put("d");
    return middle;
  }

  void reset(const Position& to, Words streams = {}) {
    plan_reset(client, target(std::move(streams)), to).apply({});
  }

  void add_kcl_row(std::string checkpoint, std::string owner = {}) {
    ASSERT_TRUE(table().write(LeaseWrite::create(
        {.key = shard(0), .owner = std::move(owner), .counter = 7, .checkpoint = std::move(checkpoint)})));
  }
};

TEST_F(Admin, DescribeShowsOwnerPositionAndTheAgeOfWhatIsUnread) {
  const std::string done = put("a");
  add_kcl_row(done, "kcl-worker");
  const auto caught_up = describe_group(client, target({"orders"})).shards.at(0);
  EXPECT_EQ(caught_up.lease.worker, "kcl-worker");
  EXPECT_EQ(caught_up.position, done);
  EXPECT_EQ(caught_up.lag, 0ms);

  kinesis.split("orders", shard(0));
  put("b");
  kinesis.advance_clock(3min);
  const Client later{{.endpoint = kinesis.endpoint()}};
  const auto shards = describe_group(later, target({"orders"})).shards;
  ASSERT_EQ(shards.size(), 3U) << "the children have no rows yet";
  EXPECT_EQ(shards[1].lease.state, ShardOwner::State::waiting);
  EXPECT_GT(shards[1].lag, 2min);
  EXPECT_EQ(shards[2].lag, 0ms);

  const GroupDescription unnamed = describe_group(later, target());
  EXPECT_EQ(unnamed.shards.at(0).lag, std::nullopt);
  EXPECT_TRUE(unnamed.warnings.at(0).contains("name the stream"));
}

TEST_F(Admin, ResetRebuildsTheLineageAcrossASplitAndAMerge) {
  const Timestamp middle = write_through_split_and_merge();
  ASSERT_EQ(consume(), (Words{"a", "b", "c", "d"}));

  const auto before = table().scan().leases;
  const GroupPlan plan = plan_reset(client, target(), Position::oldest());
  EXPECT_EQ(table().scan().leases, before);
  ASSERT_EQ(plan.changes.size(), 4U);
  EXPECT_EQ(plan.changes[0].from, "finished");
  EXPECT_EQ(plan.changes[0].to, "oldest");
  plan.apply({});
  EXPECT_EQ(table().scan().leases.at(0).holder(), "");
  EXPECT_GT(table().scan().leases.at(0).counter, before.at(0).counter);
  EXPECT_EQ(consume(), (Words{"a", "b", "c", "d"}));

  reset(Position::at(middle));
  EXPECT_EQ(consume(), (Words{"c", "d"}));
}

TEST_F(Admin, ResetToLatestSkipsWhatCameBeforeAndNothingAfter) {
  add_kcl_row("LATEST", "stopped-kcl-worker");
  write_through_split_and_merge();
  reset(Position::latest(), {"orders"});
  put("e");
  EXPECT_EQ(consume(), Words{"e"});
}

TEST_F(Admin, ResetReportsATimeBeforeRetentionAndRefusesOneInTheFuture) {
  add_kcl_row(put("a"));
  const GroupPlan plan = plan_reset(client, target({"orders"}), Position::at(kinesis.now() - 25h));
  EXPECT_TRUE(plan.warnings.back().contains("before the retention"));
  EXPECT_EQ(plan.changes.at(0).to, "oldest");
  expect_refusal("in the future", [&] { reset(Position::at(kinesis.now() + 1h), {"orders"}); });
  expect_refusal("name the stream", [&] { reset(Position::oldest()); });
}

TEST_F(Admin, ResetBindsAGroupToARecreatedStreamAndLeavesItsOtherStreams) {
  kinesis.create_stream("refunds");
  put("r", "refunds");
  write_through_split_and_merge();
  ASSERT_EQ(consume({"orders", "refunds"}).size(), 5U);
  kinesis.delete_stream("orders");
  kinesis.create_stream("orders", 2);
  put("new");
  expect_refusal("earlier stream", [&] { consume({"orders", "refunds"}); });
  EXPECT_TRUE(describe_group(client, target()).warnings.at(0).contains("made again"));

  reset(Position::oldest(), {"orders"});
  EXPECT_EQ(consume({"orders", "refunds"}), Words{"new"});
  kinesis.create_stream("other");
  expect_refusal("not among the streams", [&] { reset(Position::oldest(), {"other"}); });
}

TEST_F(Admin, NothingIsChangedWhileAWorkerIsAliveOrOnceOneHasRun) {
  put("a");
  std::optional<Consumer> consumer{std::in_place, client, worker()};
  consumer->next().value().ack();
  expect_refusal(consumer->worker_id(), [&] { plan_reset(client, target(), Position::oldest()); });
  expect_refusal("is alive", [&] { plan_delete(client, target()); });
  consumer.reset();

  const GroupPlan rewind = plan_reset(client, target(), Position::oldest());
  const GroupPlan removal = plan_delete(client, target());
  put("b");
  ASSERT_EQ(consume(), Words{"b"});
  const auto before = table().scan().leases;
  expect_refusal("meanwhile", [&] { rewind.apply({}); });
  expect_refusal("meanwhile", [&] { removal.apply({}); });
  EXPECT_EQ(table().scan().leases, before);
}

TEST_F(Admin, DeleteRemovesTheGroupAndItsFanOutConsumer) {
  put("a");
  ConsumerOptions options = worker();
  options.reading.fan_out.enabled = true;
  Consumer{client, std::move(options)}.next().value().ack();
  ASSERT_EQ(client.describe_stream("orders").consumers, 1U);

  EXPECT_EQ(plan_delete(client, target()).apply({}), Words{});
  EXPECT_EQ(client.describe_stream("orders").consumers, 0U);
  EXPECT_EQ(error_of([&] { describe_group(client, target()); }).code(), ErrorCode::not_found);
}

TEST_F(Admin, DeleteRefusesATableThatNothingTiesToTheGroup) {
  add_kcl_row("TRIM_HORIZON");
  expect_refusal("nothing shows", [&] { plan_delete(client, target()); });
}

}  // namespace
}  // namespace weir::test
