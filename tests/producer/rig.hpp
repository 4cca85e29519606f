#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fakes/simulated_kinesis.hpp"
#include "producer/engine.hpp"
#include "support/virtual_loop.hpp"

namespace weir::test {

inline constexpr std::size_t mebibyte = 1 << 20;

// A user record as a reader gets it.
struct Seen {
  std::string key;
  std::string data;
  std::string shard_id;
  std::string sequence_number;
  std::uint32_t sub_sequence_number = 0;
};

// The producer's engine writing the simulated stream "s", on a virtual clock.
class Rig {
 public:
  explicit Rig(const SimulationOptions& simulation = {}, std::uint64_t seed = 1);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  // Creates the stream, unless `shards` is 0, and waits for the first look-up.
  void start(int shards, ProducerOptions options = {}, producer::Upload upload = {});

  // Accepted records are numbered from 0, which is their place in `results`.
  bool try_put(PutRequest record, bool via_s3 = false);
  void put(std::string_view key, std::string_view data);
  FlushResult flush(Duration limit = 10min);
  void close();

  // With parents first. Like KCL, this drops every aggregate that has a member outside its shard.
  std::vector<Seen> read(const std::string& stream = "s");
  // The payloads of one key, joined.
  std::string read_key(std::string_view key);
  // A key that the open shard at this place holds; each `variant` gives another.
  std::string key_in(std::size_t shard, int variant = 0);
  ProducerStats stats() const { return engine->stats(); }

  VirtualLoop loop;
  SimulatedKinesis kinesis;
  std::unique_ptr<SimulatedClient> api = kinesis.connect();
  std::optional<producer::Engine> engine;
  std::vector<std::optional<PutResult>> results;
  std::vector<std::string> warnings;

 private:
  void deliver_results();
};

}  // namespace weir::test
