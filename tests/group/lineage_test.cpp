#include "group/fixture.hpp"

namespace weir::test {
namespace {

using GroupLineage = GroupTest;

TEST_F(GroupLineage, AMergedShardWaitsForASlowParentOnAnotherWorker) {
  create(2);
  join();
  join();
  world.run_for(5s);
  Worker& slow = *std::ranges::find(world.workers, row(1).owner, &Worker::id);
  ASSERT_NE(row(0).owner, slow.id());
  Ids order;
  for (Worker& worker : world.workers) {
    worker.handler = [&](const WorkPtr& work) {
      worker.after(work->delivery.shard->shard_id == shard(1) ? 20s : 0s, [&, work] {
        order.append_range(work->ids);
        worker.ack(work);
      });
    };
  }
  const std::string key = world.key_in("orders", shard(1));
  for (int value = 1; value <= 9; ++value) {
    if (value == 4) world.kinesis.merge("orders", shard(0), shard(1));
    if (value == 7) world.kinesis.split("orders", shard(2));
    world.put("orders", key);
  }
  world.run_for(15s);
  EXPECT_EQ(row(0).checkpoint, "SHARD_END");
  EXPECT_EQ(row(2).owner, "");
  EXPECT_EQ(slow.member().statistics().group.waiting_shards, 1U);
  ASSERT_TRUE(all_done());
  EXPECT_EQ(order, ids(1, 9));
}

TEST_F(GroupLineage, AMergedShardGetsNoRowWhileOneParentHasNone) {
  create(2);
  put(1);
  world.kinesis.split("orders", shard(1));
  put(2);
  world.kinesis.merge("orders", shard(0), shard(2));
  put(4);
  Worker& worker = join();
  auto& batches = hold_batches(worker);
  world.run_for(90s);
  EXPECT_EQ(row(0).checkpoint, "SHARD_END");
  EXPECT_FALSE(has_row(2) || has_row(4));

  worker.handler = [&](const WorkPtr& work) { worker.ack(work); };
  worker.ack(batches.at(0));
  ASSERT_TRUE(all_done(3s));
}

TEST_F(GroupLineage, AnAncestorThatAgedOutBlocksNothing) {
  create(1);
  world.kinesis.split("orders", shard(0));
  world.kinesis.advance_clock(25h);
  put(1);
  put(2);
  join();
  EXPECT_TRUE(all_done(2s));
  EXPECT_FALSE(has_row(0));
}

TEST_F(GroupLineage, AClosedShardIsLeasedAgainWhenItsOwnerDies) {
  create(1);
  put(0, 100);
  world.kinesis.split("orders", shard(0));
  options.reading.batch.max_records = 40;
  Worker& first = join();
  first.handler = [&](const WorkPtr& work) {
    if (work->ids[0] == 1) first.ack(work);
  };
  world.run_for(10s);
  first.kill();
  Worker& second = join();
  ASSERT_TRUE(all_done());
  EXPECT_EQ(second.delivered, ids(41, 100));
}

TEST_F(GroupLineage, ChildrenAreStoredBeforeTheirParentsEnd) {
  create(1);
  Worker& worker = join_and_start();
  int refusals = 10;
  worker.store().faults = [&](const StoreCall& call) {
    const bool creates = call.write != nullptr && !call.write->condition;
    if (creates) {
      EXPECT_NE(row(0).checkpoint, "SHARD_END");
    }
    return creates && refusals-- > 0 ? StoreFault::throttle : StoreFault::none;
  };
  world.kinesis.split("orders", shard(0));
  ASSERT_TRUE(world.run_until([&] { return worker.count(Event::assigned) == 3; }));
  EXPECT_LT(refusals, 0);
  EXPECT_EQ(row(0).children, (std::vector{shard(1), shard(2)}));
  EXPECT_EQ(row(0).owner, "");
  EXPECT_EQ(row(1).parents, std::vector{shard(0)});
}

TEST_F(GroupLineage, AFinishedRowGoesOnlyWhenOldAndPassedByEveryChild) {
  create(1);
  world.kinesis.split("orders", shard(0));
  world.kinesis.split("orders", shard(2));
  put(1);
  put(3);
  options.leases.keep_finished = 30s;
  join();
  world.run_for(25s);
  EXPECT_TRUE(has_row(0));
  world.run_for(60s);
  EXPECT_FALSE(has_row(0));
  EXPECT_TRUE(has_row(2));
  put(4);
  world.run_for(10s);
  EXPECT_EQ(world.table.rows.size(), 3U);
}

TEST_F(GroupLineage, ARemovedParentIsNotMadeAgainFromAnOlderView) {
  create(1);
  put(0);
  options.leases.keep_finished = 5s;
  join_and_start();
  Worker& sleeper = join_and_start();
  sleeper.freeze(50s);
  world.kinesis.split("orders", shard(0));
  world.kinesis.split("orders", shard(1));
  world.kinesis.split("orders", shard(2));
  run_under_load(40s);
  ASSERT_EQ(world.table.rows.size(), 4U);
  join();
  world.run_for(150s);
  EXPECT_EQ(world.checker.recreated_rows(), 0U);
  EXPECT_EQ(world.checker.repeats(), 0U);
}

TEST_F(GroupLineage, AParentThatALateWriteMakesAgainIsRemovedUnread) {
  create(1);
  put(0);
  options.leases.keep_finished = 5s;
  Worker& worker = join_and_start();
  Lease late = row(0);
  late.owner.clear();
  world.kinesis.split("orders", shard(0));
  world.kinesis.split("orders", shard(1));
  world.kinesis.split("orders", shard(2));
  run_under_load(40s);
  ASSERT_TRUE(world.table.write("late", LeaseWrite::create(late)));
  world.run_for(3s);
  EXPECT_FALSE(has_row(0));
  EXPECT_EQ(std::ranges::count(worker.delivered, 1U), 1);
}

TEST_F(GroupLineage, ARowThatIsMissingIsPutBack) {
  create(3);
  stop(join_and_start());
  world.table.rows.erase(shard(1));
  put(1);
  join();
  EXPECT_TRUE(all_done(2s));
}

TEST_F(GroupLineage, ChildrenThatAreListedLateAreStillFound) {
  world.kinesis.create_dynamodb_stream("items", 1);
  options.streams = {"dynamodb:items"};
  join_and_start();
  world.put("dynamodb:items", "key");
  world.kinesis.script({.kind = Fault::Kind::stale_listing, .times = 3});
  world.kinesis.roll_over("dynamodb:items", world.kinesis.open_shards("dynamodb:items")[0].id);
  world.put("dynamodb:items", "key");
  EXPECT_TRUE(all_done(10s));
}

TEST_F(GroupLineage, AStreamThatIsTurnedOffEndsABoundedRun) {
  world.kinesis.create_dynamodb_stream("items", 2);
  options.streams = {"dynamodb:items"};
  options.reading.until = world.kinesis.now() + 24h;
  Worker& worker = join_and_start();
  world.put("dynamodb:items", "key");
  world.kinesis.disable_stream("dynamodb:items");
  EXPECT_TRUE(world.run_until([&] { return worker.finished; }));
  EXPECT_TRUE(world.checker.all_checkpointed());
}

TEST_F(GroupLineage, UntilWaitsForEveryWorkerAndEveryChild) {
  create(2);
  Worker& slow = join();
  slow.handler = [&](const WorkPtr& work) { slow.after(15s, [&, work] { slow.ack(work); }); };
  world.run_for(1s);
  options.reading.until = world.kinesis.now() + 10s;
  Worker& bounded = join();
  world.run_for(5s);
  const int slow_shard = row(0).owner == slow.id() ? 0 : 1;
  put(0);
  put(1);
  world.kinesis.split("orders", shard(slow_shard));
  put(2);
  put(3);
  world.run_for(10s);
  EXPECT_EQ(bounded.count(Event::bound), 1U);
  EXPECT_FALSE(bounded.finished);
  ASSERT_TRUE(world.run_until([&] { return bounded.finished; }));
  EXPECT_TRUE(world.checker.all_checkpointed());
}

class StartAtLatest : public GroupTest {
 protected:
  void SetUp() override {
    create(2);
    put(0, 3);
    world.checker.excuse();
    world.run_for(10s);
    options.start = Position::latest();
  }
};

TEST_F(StartAtLatest, IsStoredOnceAndSurvivesAMoveBeforeAnyCheckpoint) {
  Worker& first = join_and_start();
  const auto start = row(0).start_time;
  EXPECT_EQ(row(0).checkpoint, "TRIM_HORIZON");
  first.kill();
  put(0, 3);
  world.run_for(6min);
  Worker& second = join();
  hold_batches(second);
  ASSERT_TRUE(world.run_until([&] { return !second.delivered.empty(); }));
  EXPECT_EQ(second.delivered, ids(4, 6));
  EXPECT_EQ(row(0).start_time, start);
}

TEST_F(StartAtLatest, SurvivesAPauseThatExpiresTheIterator) {
  Worker& worker = join_and_start();
  world.run_for(2s);
  worker.freeze(6min);
  put(0, 3);
  ASSERT_TRUE(all_done(7min));
  EXPECT_EQ(worker.delivered, ids(4, 6));
}

TEST_F(StartAtLatest, ReadsAChildFromItsBeginning) {
  Worker& worker = join_and_start();
  worker.freeze(20s);
  world.kinesis.split("orders", shard(0));
  put(2, 5);
  ASSERT_TRUE(all_done());
  EXPECT_EQ(worker.delivered, ids(4, 8));
}

TEST_F(StartAtLatest, PassesOverWhatCameBeforeInEveryGeneration) {
  world.kinesis.split("orders", shard(0));
  put(2, 2);
  world.checker.excuse();
  world.run_for(10s);
  Worker& worker = join_and_start();
  put(2);
  ASSERT_TRUE(all_done());
  EXPECT_EQ(worker.delivered, Ids{6});
}

TEST_F(StartAtLatest, KeepsTheTimeOfAWorkerThatDiedHalfWay) {
  Worker& first = join();
  first.store().faults = [&](const StoreCall&) {
    return has_row(0) ? StoreFault::silence : StoreFault::none;
  };
  world.run_for(1s);
  first.kill();
  ASSERT_FALSE(has_row(1));
  put(1);
  world.run_for(1min);
  Worker& second = join();
  ASSERT_TRUE(all_done());
  EXPECT_EQ(second.delivered, Ids{4});
}

}  // namespace
}  // namespace weir::test
