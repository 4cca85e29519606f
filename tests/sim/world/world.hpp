#pragma once

#include <deque>
#include <functional>
#include <string>

#include "sim/world/worker.hpp"
#include "support/virtual_loop.hpp"

namespace weir::test {

// A stream service, a lease table and the workers of one group, on one virtual clock.
class World {
 public:
  explicit World(std::uint64_t seed = 1, const SimulationOptions& service = {});
  ~World();

  Worker& join(Worker::Setup setup);
  // Stores `members` user records of one key, as an aggregate if there are several. Returns the last one's
  // id.
  Checker::RecordId put(const std::string& stream, const std::string& key, std::size_t members = 1);
  // A key that the open shard holds.
  std::string key_in(const std::string& stream, const std::string& shard_id) const;

  void run_for(Duration span) { loop.run_for(span); }
  // Returns whether the condition came to hold. It is tested every 20 ms.
  bool run_until(const std::function<bool()>& condition, Duration limit = 60s);
  std::vector<Worker*> running_workers();

  VirtualLoop loop;
  SimulatedKinesis kinesis;
  MemoryTable table;
  Checker checker;
  std::deque<Worker> workers;
};

}  // namespace weir::test
