#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "sim/world/world.hpp"

namespace weir::test {

using Ids = std::vector<Checker::RecordId>;
using Event = ShardEvent::Kind;

inline Ids ids(Checker::RecordId first, Checker::RecordId last) {
  Ids range(last - first + 1);
  std::ranges::iota(range, first);
  return range;
}

inline std::string shard(int number) {
  const std::string digits = cat(number);
  return cat("shardId-", std::string(12 - digits.size(), '0'), digits);
}

// One group on the virtual clock. The simulator's checks of the promises apply to every test.
class GroupTest : public testing::Test {
 protected:
  void TearDown() override {
    for (const Violation& violation : world.checker.violations()) ADD_FAILURE() << violation.what;
  }

  void create(int shards) { world.kinesis.create_stream("orders", shards); }

  void put(int shard_number, int count = 1) {
    const std::string key = world.key_in("orders", shard(shard_number));
    while (count-- > 0) world.put("orders", key);
  }

  // Writes to every open shard ten times a second.
  void run_under_load(Duration span) {
    std::vector<std::string> keys;
    for (const Shard& open : world.kinesis.open_shards("orders"))
      keys.push_back(world.key_in("orders", open.id));
    for (const Instant end = now() + span; now() < end; world.run_for(100ms)) {
      for (const std::string& key : keys) world.put("orders", key);
    }
  }

  Worker& join() { return world.join({.options = options}); }

  Worker& join_and_start() {
    Worker& worker = join();
    EXPECT_TRUE(world.run_until([&] { return worker.started; }));
    return worker;
  }

  // The returned list gets each batch, which is left open.
  std::vector<WorkPtr>& hold_batches(Worker& worker) {
    auto& held = held_.emplace_back();
    worker.handler = [&held](const WorkPtr& work) { held.push_back(work); };
    return held;
  }

  StopReport stop(Worker& worker, Duration timeout = 25s) {
    worker.stop(timeout);
    EXPECT_TRUE(world.run_until([&] { return worker.stopped; }, timeout + 20ms));
    return worker.member().stop_report();
  }

  const Error& failure_of(Worker& worker) {
    world.run_until([&] { return worker.failure.has_value(); });
    return worker.failure.value();
  }

  bool all_done(Duration limit = 60s) {
    return world.run_until([this] { return world.checker.all_acknowledged(); }, limit);
  }

  bool all_stored() {
    return world.run_until([this] { return world.checker.all_checkpointed(); });
  }

  Lease& row(int shard_number) { return world.table.rows.at(shard(shard_number)); }
  bool has_row(int shard_number) const { return world.table.rows.contains(shard(shard_number)); }
  Instant now() const { return world.loop.now(); }

  // Of the shard's stored records, from 1.
  std::string sequence(int shard_number, std::size_t nth) const {
    return world.kinesis.records("orders", shard(shard_number)).at(nth - 1).sequence_number;
  }

  static void fail_writes(Worker& worker, StoreFault fault, int times = 1) {
    worker.store().faults = [=](const StoreCall& call) mutable {
      return call.kind == StoreCall::Kind::write && times-- > 0 ? fault : StoreFault::none;
    };
  }

  static void fail_all(Worker& worker, StoreFault fault) {
    worker.store().faults = [=](const StoreCall&) { return fault; };
  }

  static bool warned(const Worker& worker, std::string_view text) {
    return std::ranges::any_of(worker.warnings, [&](const std::string& line) { return line.contains(text); });
  }

  // The outcome of a checkpoint, with a prepared one or without, once there is one.
  Result<void> store(Worker& worker, Tenure tenure, std::optional<PreparedCheckpoint> prepared = {}) {
    const auto outcome = std::make_shared<std::optional<Result<void>>>();
    worker.member().holdings().store(tenure, std::move(prepared),
                                     [=](Result<void> result) { *outcome = std::move(result); });
    world.run_until([&] { return outcome->has_value(); });
    return outcome->value();
  }

  World world;
  ConsumerOptions options{.streams = {"orders"}, .group = "billing"};

 private:
  std::deque<std::vector<WorkPtr>> held_;
};

}  // namespace weir::test
