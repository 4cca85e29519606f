#include "base/random.hpp"
#include "group/balance.hpp"
#include "group/fixture.hpp"

namespace weir::test {
namespace {

using Handover = GroupTest;

TEST_F(Handover, ToANewcomerRepeatsNothing) {
  create(4);
  options.leases.checkpoint_interval = 60s;
  options.leases.period = 600s;
  Worker& first = join();
  first.handler = [&](const WorkPtr& work) { first.after(300ms, [&, work] { first.ack(work); }); };
  run_under_load(30s);
  Worker& second = join();
  run_under_load(4s);
  EXPECT_EQ(first.held(), 2U);
  EXPECT_EQ(second.held(), 2U);
  ASSERT_TRUE(all_done());
  EXPECT_FALSE(second.delivered.empty());
  EXPECT_EQ(world.checker.repeats(), 0U);
  EXPECT_EQ(first.count(Event::revoked), 2U);
  EXPECT_EQ(first.count(Event::released), 2U);
}

TEST_F(Handover, GoesAheadAtTheDeadlineIfABatchNeverEnds) {
  create(2);
  put(0);
  put(1);
  Worker& first = join();
  hold_batches(first);
  world.run_for(3s);
  Worker& second = join();
  world.run_for(24s);
  EXPECT_EQ(second.delivered, Ids{});
  EXPECT_TRUE(std::ranges::contains(second.member().owners(), ShardOwner::State::moving, &ShardOwner::state));
  world.run_for(5s);
  EXPECT_EQ(second.delivered.size(), 1U);
  EXPECT_TRUE(warned(first, "still out at the deadline"));
}

TEST_F(Handover, ThatIsNotAnsweredEndsWithTheHoldersLease) {
  create(4);
  Worker& first = join_and_start();
  first.freeze(60s);
  Worker& second = join();
  EXPECT_TRUE(world.run_until([&] { return second.held() == 4; }, 7s));
}

TEST_F(Handover, IsTakenBackByANewcomerThatStops) {
  create(4);
  Worker& first = join_and_start();
  Worker& second = join_and_start();
  EXPECT_TRUE(stop(second).clean());
  for (const auto& [key, lease] : world.table.rows) EXPECT_NE(lease.owner, second.id());
  world.run_for(2s);
  EXPECT_EQ(first.held(), 4U);
}

TEST_F(Handover, LeavesTheRemainingShardsFlowing) {
  create(64);
  Worker& first = join_and_start();
  world.run_for(20s);
  Worker& second = join();
  EXPECT_TRUE(world.run_until([&] { return second.held() == 32; }, 4s));
  world.run_for(10s);
  EXPECT_EQ(first.held(), 32U);
  EXPECT_EQ(first.counters().lapses, 0U);
}

TEST_F(Handover, AStopDrainsCheckpointsAndReleases) {
  create(1);
  put(0, 10);
  options.leases.period = 30s;
  options.leases.checkpoint_interval = 60s;
  Worker& first = join();
  auto& batches = hold_batches(first);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  first.ack_first(batches[0], 3);
  ASSERT_TRUE(store(first, batches[0]->delivery.ticket.tenure));
  Worker& second = join_and_start();
  put(0, 5);

  first.after(3s, [&] { first.ack(batches[0]); });
  const StopReport report = stop(first);
  EXPECT_TRUE(report.clean());
  ASSERT_EQ(report.shards.size(), 1U);
  EXPECT_EQ(report.shards[0].checkpoint, Position::after(sequence(0, 10), 0));
  ASSERT_TRUE(all_done(2s));
  EXPECT_EQ(first.delivered, ids(1, 10));
  EXPECT_EQ(second.delivered, ids(11, 15));
}

TEST_F(Handover, AStopSaysWhenABatchMissedTheDeadline) {
  create(1);
  put(0, 10);
  Worker& worker = join();
  auto& batches = hold_batches(worker);
  ASSERT_TRUE(world.run_until([&] { return !batches.empty(); }));
  worker.ack_first(batches[0], 7);
  const StopReport report = stop(worker, 4s);
  EXPECT_FALSE(report.clean());
  EXPECT_FALSE(report.shards.at(0).drained);
  EXPECT_TRUE(report.shards[0].checkpointed && report.shards[0].released);
  EXPECT_EQ(row(0).checkpoint, sequence(0, 7));
  EXPECT_EQ(row(0).owner, "");
}

TEST_F(Handover, AStopSaysWhenNothingCouldBeStored) {
  create(1);
  put(0);
  Worker& worker = join();
  ASSERT_TRUE(all_done());
  fail_all(worker, StoreFault::throttle);
  const StopReport report = stop(worker, 4s);
  EXPECT_TRUE(report.shards.at(0).drained);
  EXPECT_FALSE(report.shards[0].checkpointed || report.shards[0].released);
  EXPECT_EQ(report.shards[0].checkpoint, Position::oldest());
  EXPECT_EQ(worker.events.back().kind, Event::lost);
}

TEST_F(Handover, AReleaseWhoseReplyIsLostStillCounts) {
  create(1);
  put(0);
  Worker& worker = join();
  ASSERT_TRUE(all_done());
  fail_writes(worker, StoreFault::lost_reply);
  const StopReport report = stop(worker);
  EXPECT_TRUE(report.clean());
  EXPECT_EQ(report.shards.at(0).checkpoint.sequence_number, sequence(0, 1));
}

TEST_F(Handover, AStopAtAnyMomentLeavesNothingBehind) {
  create(4);
  Worker& peer = join_and_start();
  for (Duration moment = 0s; moment < 3s; moment += moment < 80ms ? 3ms : 170ms) {
    Worker& worker = join();
    world.run_for(moment);
    worker.stop();
    EXPECT_TRUE(stop(worker).clean()) << to_text(moment);

    const std::size_t events = worker.events.size();
    const GroupCounters calls = worker.counters();
    world.run_for(3s);
    EXPECT_EQ(worker.loop().pending_tasks(), 0U) << to_text(moment);
    EXPECT_EQ(worker.events.size(), events);
    EXPECT_EQ(worker.counters().store_writes + worker.counters().store_scans,
              calls.store_writes + calls.store_scans);
    ASSERT_EQ(peer.held(), 4U) << to_text(moment);
  }
}

TEST_F(Handover, AStopDuringEndlessRetriesMeetsItsDeadline) {
  create(2);
  world.kinesis.script({.kind = Fault::Kind::error, .operation = "GetRecords", .times = Fault::always});
  Worker& reading = join_and_start();
  Worker& starting = join();
  fail_all(starting, StoreFault::throttle);
  world.run_for(10s);
  EXPECT_TRUE(stop(starting, 100ms).shards.empty());
  EXPECT_TRUE(stop(reading, 1s).clean());
}

using Balance = GroupTest;

TEST_F(Balance, CountsOnlyReadableShardsAndThenRests) {
  create(4);
  for (int parent = 0; parent < 4; ++parent) world.kinesis.split("orders", shard(parent));
  options.leases.max_shards = 2;
  for (int count = 0; count < 3; ++count) join();
  world.run_for(70s);
  Worker& first = world.workers[0];
  EXPECT_EQ(first.member().statistics().group.unowned_shards, 2U);
  EXPECT_EQ(first.member().statistics().group.readable_shards, 8U);
  EXPECT_TRUE(warned(first, "2 shards have no worker"));
  EXPECT_EQ(first.member().health().problems.size(), 2U);

  join();
  world.run_for(3s);
  std::vector<std::size_t> events;
  events.reserve(world.workers.size());
  for (Worker& worker : world.workers) events.push_back(worker.events.size());
  world.run_for(60s);
  for (std::size_t index = 0; index < 4; ++index) {
    EXPECT_EQ(world.workers[index].held(), 2U);
    EXPECT_EQ(world.workers[index].events.size(), events[index]);
    EXPECT_TRUE(world.workers[index].member().health().healthy());
  }
}

TEST_F(Balance, EvensOutWhatACappedWorkerLeaves) {
  create(17);
  options.leases.max_shards = 1;
  join_and_start();
  options.leases.max_shards.reset();
  Worker& second = join();
  world.run_for(5s);
  Worker& third = join();
  world.run_for(20s);
  EXPECT_EQ(second.held(), 8U);
  EXPECT_EQ(third.held(), 8U);
}

TEST_F(Balance, SpansStreamsAndLeavesASpareWorkerHealthy) {
  create(1);
  world.kinesis.create_stream("refunds", 1);
  options.streams.emplace_back("refunds");
  for (int count = 0; count < 3; ++count) join();
  world.run_for(10s);
  std::multiset<std::size_t> held;
  for (Worker& worker : world.workers) {
    held.insert(worker.held());
    EXPECT_TRUE(worker.member().health().healthy() && worker.member().ready());
    const auto owners = worker.member().owners();
    ASSERT_EQ(owners.size(), 2U);
    EXPECT_EQ(owners[1].stream, "refunds");
    EXPECT_EQ(owners[1].state, ShardOwner::State::held);
    EXPECT_NE(owners[0].worker, owners[1].worker);
  }
  EXPECT_EQ(held, (std::multiset<std::size_t>{0, 1, 1}));
}

TEST_F(Balance, SlowsItsScansToKeepTheReadBudget) {
  create(60);
  options.leases.read_budget = 4;
  options.reading.poll.idle_interval = 10s;
  for (int count = 0; count < 3; ++count) join();
  world.run_for(60s);
  const std::uint64_t units = world.table.read_units;
  world.run_for(100s);
  EXPECT_LE(world.table.read_units - units, 420U);
  for (Worker& worker : world.workers) {
    EXPECT_EQ(worker.held(), 20U);
    EXPECT_GT(worker.member().statistics().group.scan_interval, 4s);
    EXPECT_EQ(worker.counters().leases_lost, 0U);
  }
}

TEST(BalancePlan, EvensOutAnyStartInAFewRoundsAndThenMovesNothing) {
  constexpr std::array<std::string_view, 7> names{"", "a", "b", "c", "d", "e", "f"};
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    std::uint64_t state = seed;
    const std::span workers = std::span{names}.subspan(1, 1 + next_random(state) % 6);
    std::vector<group::Slot> slots(1 + next_random(state) % 40);
    const std::uint64_t first_owners = 1 + next_random(state) % (workers.size() + 1);
    for (group::Slot& slot : slots) slot = {names[next_random(state) % first_owners], true};

    std::size_t moves = 0;
    for (int round = 0; round < 5; ++round) {
      moves = 0;
      for (const std::string_view self : workers) {
        const group::Plan plan = group::balance({.self = self, .slots = slots}, next_random(state));
        for (const std::size_t index : std::span{plan.free}.first(plan.take)) slots[index].owner = self;
        for (const std::size_t index : plan.ask) slots[index].owner = self;
        moves += plan.take + plan.ask.size();
      }
    }
    EXPECT_EQ(moves, 0U) << seed;
    for (const std::string_view worker : workers) {
      const auto count = static_cast<std::size_t>(std::ranges::count(slots, worker, &group::Slot::owner));
      EXPECT_GE(count, slots.size() / workers.size()) << seed;
      EXPECT_LE(count, (slots.size() + workers.size() - 1) / workers.size()) << seed;
    }
  }
}

}  // namespace
}  // namespace weir::test
