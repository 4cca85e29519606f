#include "group/fixture.hpp"

namespace weir::test {
namespace {

using Failover = GroupTest;

TEST_F(Failover, AKilledWorkersShardsFlowWithinTwoPeriodsThroughASplit) {
  create(6);
  options.leases.period = 3s;
  for (int count = 0; count < 3; ++count) join();
  run_under_load(10s);
  Worker& victim = *std::ranges::find(world.workers, row(0).owner, &Worker::id);
  ASSERT_EQ(victim.held(), 2U);
  victim.kill();
  world.kinesis.split("orders", shard(0));
  run_under_load(1s);
  EXPECT_TRUE(all_done(5s));
  world.run_for(3s);
  for (Worker* worker : world.running_workers()) EXPECT_GE(worker->held(), 3U);
}

TEST_F(Failover, DividesTheShardsWithNoSecondRoundOfMoves) {
  create(25);
  options.leases.scan_interval = 6s;
  options.reading.poll.idle_interval = 30s;
  for (int count = 0; count < 5; ++count) {
    join();
    world.run_for(31s);
  }
  const auto handovers = [&] {
    std::size_t total = 0;
    for (const Worker& worker : world.workers) total += worker.count(Event::revoked);
    return total;
  };
  const std::size_t before = handovers();
  world.workers[2].kill();
  world.run_for(14s);
  std::multiset<std::size_t> held;
  for (Worker* worker : world.running_workers()) held.insert(worker->held());
  EXPECT_EQ(held, (std::multiset<std::size_t>{6, 6, 6, 7}));
  world.run_for(30s);
  EXPECT_EQ(handovers(), before);
}

TEST_F(Failover, NeverComesFromABlockedHandler) {
  create(1);
  put(0);
  options.leases.period = 2s;
  Worker& first = join_and_start();
  first.handler = [&](const WorkPtr& work) { first.after(10s, [&, work] { first.ack(work); }); };
  put(0);
  Worker& second = join();
  world.run_for(30s);
  EXPECT_EQ(first.delivered, ids(1, 2));
  EXPECT_EQ(first.events.size(), 1U);
  EXPECT_EQ(first.counters().lapses, 0U);
  EXPECT_TRUE(second.events.empty());
}

TEST_F(Failover, NeverComesFromClocksThatDiffer) {
  create(4);
  world.join({.options = options, .clock_offset = 5min, .drift_per_thousand = 20});
  world.join({.options = options, .clock_offset = -5min, .drift_per_thousand = -20});
  world.run_for(120s);
  for (Worker& worker : world.workers) {
    EXPECT_EQ(worker.held(), 2U);
    EXPECT_EQ(worker.counters().leases_lost, 0U);
  }
}

TEST_F(Failover, WaitsForThePeriodThatTheHolderWrote) {
  create(1);
  options.leases.period = 30s;
  Worker& slow = join_and_start();
  options.leases.period = 1s;
  Worker& quick = join();
  world.run_for(60s);
  slow.kill();
  world.run_for(20s);
  EXPECT_TRUE(quick.events.empty());
  world.run_for(12s);
  EXPECT_EQ(quick.held(), 1U);
}

TEST_F(Failover, AShortThrottleChangesNothingAndALongOneStopsDelivery) {
  create(4);
  options.leases.period = 3s;
  Worker& first = join();
  Worker& second = join();
  run_under_load(5s);
  const auto throttle_for = [&](Duration span) {
    for (Worker& worker : world.workers) fail_all(worker, StoreFault::throttle);
    run_under_load(span);
    for (Worker& worker : world.workers) fail_all(worker, StoreFault::none);
  };
  const std::size_t events = first.events.size() + second.events.size();
  for (int spell = 0; spell < 10; ++spell) {
    throttle_for(1s);
    run_under_load(2300ms);
  }
  EXPECT_EQ(first.counters().lapses + second.counters().lapses, 0U);
  EXPECT_EQ(first.events.size() + second.events.size(), events);

  throttle_for(3s);
  const std::size_t delivered = first.delivered.size() + second.delivered.size();
  throttle_for(7s);
  EXPECT_EQ(first.delivered.size() + second.delivered.size(), delivered);
  EXPECT_FALSE(first.member().health().healthy());
  EXPECT_FALSE(first.member().ready());

  ASSERT_TRUE(all_done(10s));
  world.run_for(5s);
  EXPECT_EQ(first.held(), 2U);
  EXPECT_EQ(second.held(), 2U);
  EXPECT_TRUE(first.member().health().healthy() && first.member().ready());
}

TEST_F(Failover, AWorkerThatWakesUpIsFencedAndCarriesOn) {
  create(1);
  put(0, 40);
  Worker& first = world.join({.options = options, .clock_offset = 5min});
  auto& batches = hold_batches(first);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  put(0, 40);
  world.run_for(2s);  // The next page is now buffered.
  Worker& second = join();
  first.freeze(10s);
  std::optional<Result<void>> checkpoint;
  first.after(0s, [&] {
    first.ack(batches[0]);
    first.member().holdings().store(batches[0]->delivery.ticket.tenure, {},
                                    [&](auto result) { checkpoint = result; });
  });
  world.run_for(20s);

  EXPECT_EQ(first.delivered, ids(1, 40));
  EXPECT_EQ(checkpoint.value().error().code(), ErrorCode::lease_lost);
  EXPECT_EQ(first.count(Event::lost), 1U);
  EXPECT_TRUE(first.member().ready());
  EXPECT_TRUE(stop(first).shards.empty());
  EXPECT_EQ(row(0).owner, second.id());
  EXPECT_EQ(row(0).checkpoint, sequence(0, 80));
}

TEST_F(Failover, AWorkerThatWakesIntoAStopCannotReleaseItsSuccessorsLease) {
  create(1);
  Worker& first = join_and_start();
  Worker& second = join();
  first.freeze(10s);
  const StopReport report = stop(first);
  EXPECT_FALSE(report.shards.at(0).released);
  EXPECT_EQ(first.count(Event::lost), 1U);
  EXPECT_EQ(row(0).owner, second.id());
}

TEST_F(Failover, ALeaseThatComesBackWaitsForTheBatchStillInHand) {
  create(1);
  put(0, 2);
  options.reading.batch.max_records = 1;
  Worker& first = join();
  auto& batches = hold_batches(first);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  Worker& second = join();
  hold_batches(second);
  first.freeze(10s);
  world.run_for(12s);
  second.kill();
  world.run_for(20s);
  ASSERT_EQ(first.count(Event::assigned), 2U);
  EXPECT_EQ(batches.size(), 1U);

  first.handler = [&](const WorkPtr& work) { first.ack(work); };
  first.ack(batches[0]);
  ASSERT_TRUE(all_done());
  EXPECT_EQ(first.delivered, (Ids{1, 1, 2}));
}

TEST_F(Failover, AStuckShardIsNamedWhileItsLeaseHoldsAndTheRestFlow) {
  create(4);
  options.reading.stall_after = 10s;
  Worker& worker = join();
  worker.handler = [&](const WorkPtr& work) {
    if (work->delivery.shard->shard_id != shard(2)) worker.ack(work);
  };
  run_under_load(20s);
  world.run_for(2s);
  EXPECT_EQ(world.checker.acknowledged(), 600U);
  EXPECT_EQ(worker.held(), 4U);
  const Health health = worker.member().health();
  ASSERT_EQ(health.problems.size(), 1U);
  EXPECT_EQ(health.problems[0].shard_id, shard(2));
  EXPECT_GT(worker.member().statistics().reading.shards[2].oldest_batch_age, 19s);
}

TEST_F(Failover, AWorkerThatCannotReadGivesItsLeasesUp) {
  create(2);
  world.kinesis.script({.kind = Fault::Kind::error,
                        .operation = "GetRecords",
                        .times = Fault::always,
                        .error_type = "AccessDeniedException"});
  Worker& first = join();
  EXPECT_EQ(failure_of(first).code(), ErrorCode::access_denied);
  EXPECT_GT(first.count(Event::assigned), 0U);
  world.kinesis.clear_faults();
  Worker& second = join();
  EXPECT_TRUE(world.run_until([&] { return second.held() == 2; }, 3s));
}

TEST_F(Failover, AWriteOrAScanThatHangsIsGivenUpInTime) {
  create(1);
  Worker& worker = join_and_start();
  std::set<StoreCall::Kind> hung;
  worker.store().faults = [&](const StoreCall& call) {
    return hung.insert(call.kind).second ? StoreFault::silence : StoreFault::none;
  };
  run_under_load(10s);
  EXPECT_TRUE(all_stored());
  EXPECT_EQ(worker.counters().store_errors, 2U);
  EXPECT_EQ(worker.counters().lapses, 0U);
  EXPECT_GT(worker.counters().store_scans, 6U);
}

TEST_F(Failover, ARunningWorkerOutlastsDeniedAccessToTheTable) {
  create(1);
  Worker& worker = join_and_start();
  fail_all(worker, StoreFault::denied);
  run_under_load(20s);
  EXPECT_FALSE(worker.member().health().healthy());
  fail_all(worker, StoreFault::none);
  EXPECT_TRUE(all_stored());
  EXPECT_FALSE(worker.failure);
}

TEST_F(Failover, ASpareWorkerGetsOverItsLastFailedWrite) {
  create(1);
  stop(join_and_start());
  Worker& spare = join();
  fail_writes(spare, StoreFault::throttle);
  world.run_for(200ms);
  join();
  world.run_for(20s);
  EXPECT_EQ(spare.held(), 0U);
  EXPECT_EQ(spare.counters().store_errors, 1U);
  EXPECT_TRUE(spare.member().ready());
}

TEST_F(Failover, AClaimThatLandsLateIsTakenUpOrReleased) {
  create(2);
  stop(join_and_start());
  options.leases.max_shards = 1;
  Worker& worker = join();
  int claims = 0;
  worker.store().faults = [&](const StoreCall& call) {
    return call.write != nullptr && call.write->fields.has(LeaseField::owner) && ++claims <= 8
               ? StoreFault::late_request
               : StoreFault::none;
  };
  world.run_for(30s);
  EXPECT_EQ(worker.held(), 1U);
  EXPECT_NE(row(0).owner.empty(), row(1).owner.empty());
}

TEST_F(Failover, ASuccessorWaitsItsTurnToSubscribe) {
  create(1);
  options.reading.fan_out.enabled = true;
  options.leases.period = 1s;
  Worker& first = join_and_start();
  Worker& second = join_and_start();
  put(0);
  ASSERT_TRUE(all_stored());
  first.freeze(60s);  // Its subscription stays open.
  put(0);
  ASSERT_TRUE(all_done(10s));
  EXPECT_EQ(second.delivered, Ids{2});

  std::vector<SimulatedCall> attempts;
  std::ranges::copy_if(world.kinesis.calls(), std::back_inserter(attempts), [&](const SimulatedCall& call) {
    return call.operation == "SubscribeToShard" && call.client == second.kinesis().id();
  });
  ASSERT_GE(attempts.size(), 2U);
  EXPECT_EQ(attempts[0].error, ErrorCode::conflict);
  for (std::size_t index = 1; index < attempts.size(); ++index) {
    EXPECT_GE(attempts[index].time - attempts[index - 1].time, 990ms);
  }
}

TEST_F(Failover, WorkersShareOneRegistrationThatOutlivesThem) {
  create(2);
  options.reading.fan_out.enabled = true;
  Worker& first = join();
  Worker& second = join();
  run_under_load(10s);
  EXPECT_EQ(first.held() * second.held(), 1U);
  stop(first);
  run_under_load(10s);
  ASSERT_TRUE(all_done());
  stop(second);
  ASSERT_EQ(world.kinesis.consumers("orders").size(), 1U);
  EXPECT_EQ(world.kinesis.consumers("orders")[0].name, "billing");
  EXPECT_EQ(world.checker.repeats(), 0U);
}

}  // namespace
}  // namespace weir::test
