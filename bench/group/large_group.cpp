// Runs the real group code with default options on a virtual clock: 1,000 idle shards on 10 workers. It
// counts the units that DynamoDB would bill for their calls and rows, and times the recovery from crashes.
#include <algorithm>
#include <cstdio>

#include "base/json.hpp"
#include "base/text.hpp"
#include "sim/world/world.hpp"

namespace weir::test {
namespace {

constexpr std::size_t shards = 1000;
constexpr std::size_t workers = 10;
constexpr std::chrono::seconds billed_time = 300s;
constexpr int crashes = 8;

void join(World& world) {
  Worker& worker = world.join(
      {.options = {.streams = {"customer-orders"},
                   .group = "billing-service",
                   .worker_name = cat("ip-10-120-34-", 100 + world.workers.size(), ".ec2.internal"),
                   // Polls cost the table nothing, and would only slow the run.
                   .reading = {.poll = {.idle_interval = 60s}}}});
  worker.store().max_latency = 40ms;
}

std::size_t held(World& world) {
  std::size_t total = 0;
  for (Worker* worker : world.running_workers()) total += worker->held();
  return total;
}

void require(World& world, const std::function<bool()>& condition) {
  if (!world.run_until(condition, 10min) || !world.checker.violations().empty()) {
    throw std::runtime_error{"the group did not settle, or broke a promise"};
  }
}

void settle(World& world) {
  require(world, [&] {
    return std::ranges::all_of(world.running_workers(),
                               [](Worker* worker) { return worker->held() == shards / workers; });
  });
}

double seconds(Duration span) { return std::chrono::duration<double>{span}.count(); }

Json measure() {
  World world{1, {.log_calls = false}};
  world.kinesis.create_stream("customer-orders", static_cast<int>(shards));
  for (int key = 0; key < 10'000; ++key)
    world.put("customer-orders", cat(key));  // So that rows have checkpoints.
  for (std::size_t count = 0; count < workers; ++count) join(world);
  require(world, [&] { return world.checker.all_checkpointed(); });
  settle(world);

  const MemoryTable& table = world.table;
  const auto reads = table.read_units;
  const auto writes = table.write_units;
  world.run_for(billed_time);
  Json result =
      Json::object({{"read_units", static_cast<double>(table.read_units - reads) / seconds(billed_time)},
                    {"write_units", static_cast<double>(table.write_units - writes) / seconds(billed_time)},
                    {"row_bytes", item_bytes(table.rows.rbegin()->second)}});

  Duration slowest{};
  for (int crash = 0; crash < crashes; ++crash) {
    world.run_for(world.loop.random_between(10s, 20s));
    world.running_workers().front()->kill();
    const Instant killed = world.loop.now();
    require(world, [&] { return held(world) == shards; });
    slowest = std::max(slowest, world.loop.now() - killed);
    join(world);
    settle(world);
  }
  return result.set("slowest_recovery", seconds(slowest));
}

}  // namespace
}  // namespace weir::test

int main() try { std::puts(weir::test::measure().dump().c_str()); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
