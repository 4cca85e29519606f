#include "group/fixture.hpp"

namespace weir::test {
namespace {

using Checkpoints = GroupTest;

TEST_F(Checkpoints, StopAtTheFirstUnfinishedRecord) {
  create(1);
  put(0, 10);
  options.reading.batch.max_records = 1;
  Worker& first = join();
  first.handler = [&](const WorkPtr& work) {
    first.defer(work);
    if (work->ids[0] <= 4 || work->ids[0] == 7)
      first.after(1s / work->ids[0], [&, work] { first.ack(work); });
  };
  world.run_for(30s);
  EXPECT_EQ(first.delivered, ids(1, 10));
  EXPECT_EQ(row(0).checkpoint, sequence(0, 4));
  first.kill();

  Worker& second = join();
  ASSERT_TRUE(all_done());
  EXPECT_EQ(second.delivered, ids(5, 10));
}

TEST_F(Checkpoints, DoNotMoveForRecordsThatWereOnlyFetched) {
  create(1);
  put(0, 10);
  Worker& worker = join();
  hold_batches(worker);
  world.run_for(30s);
  EXPECT_EQ(row(0).checkpoint, "TRIM_HORIZON");
}

TEST_F(Checkpoints, ResumeInsideAnAggregate) {
  create(1);
  world.put("orders", "key", 5);
  Worker& first = join();
  auto& batches = hold_batches(first);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  first.ack_first(batches[0], 2);
  ASSERT_TRUE(store(first, batches[0]->delivery.ticket.tenure));
  EXPECT_EQ(row(0).checkpoint, sequence(0, 1));
  EXPECT_EQ(row(0).sub_sequence, 1);
  first.kill();

  Worker& second = join();
  ASSERT_TRUE(all_done());
  EXPECT_EQ(second.delivered, ids(3, 5));
}

TEST_F(Checkpoints, NameTheLastUserRecordWithinTheInterval) {
  create(1);
  for (int aggregate = 0; aggregate < 3; ++aggregate) world.put("orders", "key", 5);
  options.leases.period = 60s;  // So that no heartbeat stores it first.
  Worker& first = join();
  ASSERT_TRUE(all_done());
  world.run_for(5s);
  EXPECT_EQ(row(0).checkpoint, sequence(0, 3));
  EXPECT_EQ(row(0).sub_sequence, 4);
  first.kill();

  Worker& second = join();
  world.run_for(90s);
  EXPECT_EQ(second.held(), 1U);
  EXPECT_EQ(second.delivered, Ids{});
}

TEST_F(Checkpoints, AreNotUndoneByALateWriteARenewalOrAMove) {
  create(1);
  put(0, 40);
  Worker& first = join();
  ASSERT_TRUE(all_done());
  int late_writes = 0;
  first.store().lateness = 30s;
  first.store().faults = [&](const StoreCall& call) {
    if (call.write == nullptr || late_writes == 2) return StoreFault::none;
    ++late_writes;
    return StoreFault::late_request;
  };
  ASSERT_TRUE(all_stored());
  put(0, 10);
  ASSERT_TRUE(all_stored());
  world.run_for(40s);
  EXPECT_EQ(late_writes, 2);
  EXPECT_EQ(row(0).checkpoint, sequence(0, 50));

  stop(first);
  EXPECT_EQ(row(0).checkpoint, sequence(0, 50));
  Worker& second = join_and_start();
  world.run_for(10s);
  EXPECT_EQ(row(0).owner, second.id());
  EXPECT_EQ(row(0).checkpoint, sequence(0, 50));
}

TEST_F(Checkpoints, ThatFailAreRetriedWhileReadingGoesOn) {
  create(1);
  options.reading.batch.max_records = 1;
  options.leases.checkpoint_interval = 0s;
  put(0, 20);
  Worker& worker = join();
  worker.handler = [&](const WorkPtr& work) {
    if (work->ids[0] == 1) fail_writes(worker, StoreFault::lost_request, 3);
    worker.ack(work);
  };
  ASSERT_TRUE(all_done());
  EXPECT_EQ(row(0).checkpoint, "TRIM_HORIZON");
  ASSERT_TRUE(all_stored());
  EXPECT_EQ(worker.counters().store_errors, 3U);
  EXPECT_TRUE(warned(worker, "will be retried"));
}

TEST_F(Checkpoints, RacingWithRenewalsNeverCostTheLease) {
  create(1);
  options.leases.period = 400ms;
  Worker& worker = join_and_start();
  const Tenure tenure = worker.events[0].shard.tenure;
  for (int round = 1; round <= 1000; ++round) {
    if (round % 250 == 0) fail_writes(worker, StoreFault::lost_reply);
    const PreparedCheckpoint prepared{Position::after(cat(round), 0), cat(round)};
    ASSERT_TRUE(store(worker, tenure, prepared)) << round;
    ASSERT_EQ(row(0).pending->state, cat(round));
    world.run_for(1ms * (round % 130));
  }
  EXPECT_GT(row(0).counter, 1050);
  EXPECT_EQ(worker.counters().store_reads, 4U);
  EXPECT_EQ(worker.events.size(), 1U);
}

TEST_F(Checkpoints, PreparedOnesOutliveTheirOwnerUntilTheyAreReached) {
  create(1);
  put(0, 6);
  Worker& first = join();
  auto& batches = hold_batches(first);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  const Tenure tenure = batches[0]->delivery.ticket.tenure;
  const PreparedCheckpoint prepared{Position::after(sequence(0, 5), 0), std::string{"\0\xff state", 8}};
  first.ack_first(batches[0], 2);
  ASSERT_TRUE(store(first, tenure, prepared));
  EXPECT_EQ(row(0).checkpoint, sequence(0, 2));
  EXPECT_EQ(store(first, tenure, {{Position::after(sequence(0, 1))}}).error().code(),
            ErrorCode::invalid_argument);
  first.kill();

  options.reading.batch.max_records = 1;
  Worker& second = join();
  auto& singles = hold_batches(second);
  for (std::size_t nth = 3; nth <= 5; ++nth) {
    ASSERT_TRUE(world.run_until([&] { return second.delivered == ids(3, nth); }));
    EXPECT_EQ(second.member().holdings().find(shard(0))->describe().prepared, prepared);
    second.ack(singles.back());
    ASSERT_TRUE(store(second, second.events[0].shard.tenure));
  }
  EXPECT_EQ(second.events[0].shard.prepared, prepared);
  EXPECT_FALSE(row(0).pending);
}

TEST_F(Checkpoints, AfterACleanHandoverSucceedButCannotBePrepared) {
  create(2);
  put(0);
  put(1);
  Worker& first = join();
  ASSERT_TRUE(all_done());
  join();
  ASSERT_TRUE(world.run_until([&] { return first.count(Event::released) == 1; }));
  const Tenure tenure = first.events.back().shard.tenure;
  EXPECT_TRUE(store(first, tenure));
  EXPECT_EQ(store(first, tenure, {{Position::after("9")}}).error().code(), ErrorCode::lease_lost);
}

TEST_F(Checkpoints, OfAShardsEndWaitForLateAcknowledgements) {
  create(1);
  put(0, 2);
  world.kinesis.split("orders", shard(0));
  put(1);
  options.reading.batch.max_records = 1;
  options.reading.stall_after = 10s;
  Worker& worker = join();
  std::vector<WorkPtr> deferred;
  worker.handler = [&](const WorkPtr& work) {
    worker.defer(work);
    deferred.push_back(work);
  };
  world.run_for(30s);
  EXPECT_EQ(worker.count(Event::shard_end), 1U);
  EXPECT_EQ(row(0).checkpoint, "TRIM_HORIZON");
  EXPECT_EQ(worker.delivered, ids(1, 2));
  ASSERT_EQ(worker.member().health().problems.size(), 1U);
  EXPECT_EQ(worker.member().health().problems[0].shard_id, shard(0));

  worker.ack(deferred[1]);
  worker.ack(deferred[0]);
  ASSERT_TRUE(world.run_until([&] { return worker.delivered == ids(1, 3); }, 2s));
  EXPECT_EQ(row(0).checkpoint, "SHARD_END");
  EXPECT_EQ(worker.count(Event::shard_end), 1U);
}

TEST_F(Checkpoints, AndFirstBatchesWaitForAnEventThatIsHeld) {
  create(1);
  put(0);
  world.kinesis.split("orders", shard(0));
  options.reading.stall_after = 10s;
  Worker& worker = join();
  std::shared_ptr<void> hold;
  worker.event_handler = [&](const ShardEvent& event) { hold = event.hold; };
  world.run_for(20s);
  EXPECT_EQ(worker.delivered, Ids{});
  EXPECT_FALSE(worker.member().health().healthy());

  hold.reset();
  world.run_for(20s);
  EXPECT_EQ(worker.events.back().kind, Event::shard_end);
  EXPECT_EQ(row(0).checkpoint, sequence(0, 1));
  EXPECT_FALSE(has_row(1));

  worker.event_handler = nullptr;
  hold.reset();
  world.run_for(2s);
  EXPECT_EQ(row(0).checkpoint, "SHARD_END");
  EXPECT_EQ(worker.held(), 2U);
}

TEST_F(Checkpoints, AnIdleWorkerKeepsToItsBudgetThroughRestarts) {
  create(1);
  put(0);
  Worker* worker = &join();
  ASSERT_TRUE(all_stored());
  const GroupCounters before = worker->counters();
  world.run_for(10min);
  const GroupCounters after = worker->counters();
  EXPECT_LE(after.store_writes - before.store_writes, 481U);
  EXPECT_LE(after.store_scans - before.store_scans, 610U);
  EXPECT_EQ(after.store_reads, 0U);
  EXPECT_EQ(after.checkpoints, 1U);
  EXPECT_LE(world.kinesis.counts("ListShards").calls, 12U);
  EXPECT_EQ(world.kinesis.counts("DescribeStreamSummary").calls, 1U);
  EXPECT_LE(world.kinesis.counts("GetRecords").calls, 750U);

  for (int restart = 0; restart < 5; ++restart) {
    const std::uint64_t writes = world.table.write_units;
    EXPECT_TRUE(stop(*worker).clean());
    worker = &join_and_start();
    EXPECT_LE(world.table.write_units - writes, 3U);
    EXPECT_EQ(worker->counters().checkpoints, 0U);
  }
  EXPECT_EQ(world.table.rows.size(), 1U);
}

TEST_F(Checkpoints, IdleShardsShareOneHeartbeatThatMovesTheirTimeOn) {
  create(40);
  options.reading.poll.idle_interval = 5s;
  Worker& worker = join_and_start();
  const std::uint64_t writes = worker.counters().store_writes;
  world.run_for(120s);
  EXPECT_LE(worker.counters().store_writes - writes, 97U);
  EXPECT_EQ(worker.counters().lapses, 0U);
  for (const auto& [key, lease] : world.table.rows)
    EXPECT_GT(lease.read_through, world.kinesis.now() - 70s) << key;
}

}  // namespace
}  // namespace weir::test
