#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fakes/simulated_kinesis.hpp"
#include "reader/planner.hpp"
#include "support/virtual_loop.hpp"

namespace weir::test {

using Texts = std::vector<std::string>;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
inline const std::string shard0 = "shardId-000000000000";
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
inline const std::string shard1 = "shardId-000000000001";

// "r3", "r4", "r5" for 3 and 5.
Texts numbered(int first, int last);
Texts texts_of(std::span<const Record> records);
std::string aggregate_of(const Texts& members, const Texts& keys = {"key"});

// A Reader without its threads, and an application that takes from it.
class VirtualReader {
 public:
  // Throws Error as Reader's constructor does.
  VirtualReader(VirtualLoop& loop, SimulatedKinesis& service, const ReaderOptions& options);

  void add_stream(const std::string& stream, const Position& start = {});
  Planner& planner() { return planner_; }
  ReadEngine& engine() { return planner_.engine(); }
  SimulatedClient& client() { return *client_; }

  std::optional<Delivery> next(Duration limit = 1min);
  // As `next`, but there must be a batch.
  Delivery take();
  // These take and acknowledge.
  Texts read(std::size_t records, Duration limit = 5min);
  Texts read_for(Duration span) { return read(SIZE_MAX, span); }
  Texts read_to_end(Duration limit = 5min);
  Error failure();

  ReadCounters counters() { return engine().statistics().total; }
  ShardStatistics statistics(std::size_t index = 0) { return engine().statistics().shards.at(index); }
  Texts warnings;

 private:
  Texts read_until(const std::function<bool(const Texts&)>& done, Duration limit);

  VirtualLoop& loop_;
  std::unique_ptr<SimulatedClient> client_;
  Planner planner_;
};

// A service with no streams yet, and options to read the stream "s".
class Simulated : public testing::Test {
 protected:
  void simulate(const SimulationOptions& simulation) { service.emplace(loop, simulation); }
  VirtualReader& open() {
    return *readers.emplace_back(std::make_unique<VirtualReader>(loop, *service, options));
  }
  // Why `open` fails.
  Error refusal();

  // To "s", with one key, or to one of its open shards.
  std::vector<LocalRecord> put(const Texts& texts, const std::string& shard_id = {});
  void fill(std::size_t records, std::size_t bytes, const std::string& shard_id = {});
  std::uint64_t calls(const std::string& operation) const { return service->counts(operation).calls; }
  // The operations that give a position to the service, and that read.
  std::string opening_call() const { return fan_out() ? "SubscribeToShard" : "GetShardIterator"; }
  std::string reading_call() const { return fan_out() ? "SubscribeToShard" : "GetRecords"; }
  bool fan_out() const { return options.reading.fan_out.wanted(); }
  // Makes the test's stream a DynamoDB one.
  void use_dynamodb(int shards = 1);

  VirtualLoop loop;
  std::optional<SimulatedKinesis> service{std::in_place, loop};
  std::string stream = "s";
  ReaderOptions options{.streams = {stream}};
  std::vector<std::unique_ptr<VirtualReader>> readers;
};

// Runs each test by polling and by fan-out.
class BothModes : public Simulated, public testing::WithParamInterface<bool> {
 protected:
  BothModes() { options.reading.fan_out.enabled = GetParam(); }
};

#define WEIR_IN_BOTH_MODES(Suite)                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), \
                           [](const auto& mode) { return mode.param ? "FanOut" : "Polling"; })

}  // namespace weir::test
