#include "sim/world/world.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "weir/aggregation.hpp"

namespace weir::test {

World::World(std::uint64_t seed, const SimulationOptions& service)
    : loop{seed}, kinesis{loop, service}, checker{loop, table} {}

World::~World() {
  checker.trace = nullptr;
  for (Worker& worker : workers) worker.kill();
}

Worker& World::join(Worker::Setup setup) {
  if (setup.options.worker_name.empty()) setup.options.worker_name = cat("w", workers.size() + 1);
  return workers.emplace_back(loop, kinesis, table, checker, std::move(setup));
}

Checker::RecordId World::put(const std::string& stream, const std::string& key, std::size_t members) {
  std::string data = cat(checker.next_id());
  if (members > 1) {
    Aggregator aggregator{[&](const Aggregate& aggregate) { data = aggregate.data; }};
    for (std::size_t member = 0; member < members; ++member)
      aggregator.add({cat(checker.next_id() + member), key});
    aggregator.flush();
  }
  LocalRecord stored = kinesis.put(stream, key, data);
  stored.partition_key = key;
  checker.on_put(stream, stored, members);
  return checker.next_id() - 1;
}

std::string World::key_in(const std::string& stream, const std::string& shard_id) const {
  const auto shards = kinesis.shards(stream);
  const HashRange range = std::ranges::find(shards, shard_id, &Shard::id)->range.value();
  for (int number = 0;; ++number) {
    if (std::string key = cat("key-", number); range.contains(hash_key_of(key))) return key;
  }
}

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
  for (const Instant end = loop.now() + limit; !condition(); loop.run_for(20ms)) {
    if (loop.now() >= end) return false;
  }
  return true;
}

std::vector<Worker*> World::running_workers() {
  std::vector<Worker*> running;
  for (Worker& worker : workers) {
    if (worker.running()) running.push_back(&worker);
  }
  return running;
}

}  // namespace weir::test
