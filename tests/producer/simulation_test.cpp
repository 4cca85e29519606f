// The producer under sustained load and random faults, on a virtual clock.
#include <algorithm>

#include "base/text.hpp"
#include "producer/rig.hpp"

namespace weir::test {
namespace {

constexpr SimulationOptions with_quotas{.quotas = true, .min_latency = 10ms, .max_latency = 10ms};

// Keeps the buffer full for a while, and returns what the stream stored in that time.
CallCounts saturate(Rig& rig, Duration span, std::size_t record_bytes, std::size_t keys) {
  const std::string data(record_bytes, 'x');
  const CallCounts before = rig.kinesis.counts("PutRecords");
  for (const Instant end = rig.loop.now() + span; rig.loop.now() < end; rig.loop.run_for(10ms)) {
    while (rig.try_put({cat("k", rig.results.size() % keys), data})) {
    }
  }
  const CallCounts after = rig.kinesis.counts("PutRecords");
  return {.records = after.records - before.records,
          .bytes = after.bytes - before.bytes,
          .throttled_records = after.throttled_records - before.throttled_records};
}

TEST(Pacing, FillsTheRecordQuotaWithFewThrottledRecords) {
  Rig rig{with_quotas};
  rig.start(2, {.max_buffered_bytes = mebibyte});
  saturate(rig, 2s, 10, 10'000);
  const CallCounts stored = saturate(rig, 15s, 10, 10'000);
  EXPECT_GE(stored.records, 2 * 15 * 950U);
  EXPECT_LT(stored.throttled_records, stored.records / 20);
  EXPECT_EQ(rig.stats().bottleneck, Bottleneck::shard_quota);
  EXPECT_EQ(rig.stats().paced_shards, 2U);
}

TEST(Pacing, OneOrderedKeyFillsTheByteQuotaWithAggregates) {
  Rig rig{with_quotas};
  rig.start(1, {.aggregate = true, .max_buffered_bytes = 2 * mebibyte});
  saturate(rig, 2s, 1000, 1);
  EXPECT_GE(saturate(rig, 15s, 1000, 1).bytes, 15 * mebibyte * 95 / 100);
}

TEST(Pacing, KeepsToARateLimitBeforeAnyThrottling) {
  Rig rig;
  rig.start(1, {.max_buffered_bytes = mebibyte / 4, .rate_limit = 0.25});
  EXPECT_NEAR(static_cast<double>(saturate(rig, 10s, 10, 10'000).records), 2500, 75);
}

TEST(Pacing, StatisticsShowWhenKeyOrderIsTheLimit) {
  Rig rig{with_quotas};
  rig.start(1, {.max_buffered_bytes = mebibyte / 16});
  EXPECT_LE(saturate(rig, 1s, 10, 2).records, 2 * 50U);
  EXPECT_EQ(rig.stats().bottleneck, Bottleneck::key_order);
  rig.engine->flush();  // Lingering records are behind no key yet.
  EXPECT_EQ(rig.stats().records_behind_key, rig.stats().pending_records - 2);
  rig.flush();
  EXPECT_EQ(rig.stats().bottleneck, Bottleneck::none);
}

TEST(Pacing, AHotShardNeitherDelaysNorCrowdsOutTheOthers) {
  Rig rig{with_quotas};
  rig.start(2, {.max_buffered_bytes = mebibyte});
  const std::string data(200, 'x');
  for (int tick = 0; tick < 50; ++tick) {
    while (rig.try_put({cat("hot", rig.results.size()), data, HashKey{}})) {
    }
    rig.loop.run_for(1ms);
    const std::size_t cold = rig.results.size();
    const bool accepted = rig.try_put({"cold", data, HashKey::max()});
    rig.loop.run_for(100ms);
    if (tick < 10) continue;  // The hot shard's first second of quota is a burst that nothing refuses.
    ASSERT_TRUE(accepted) << tick;
    ASSERT_TRUE(rig.results[cold]) << tick;
    ASSERT_GT(rig.stats().buffered_bytes, mebibyte / 2);
  }
}

TEST(Memory, HoldsItsLimitThroughOutagesAndReturnsAfterEach) {
  constexpr std::size_t limit = 8 * mebibyte;
  Rig rig{{.log_calls = false}};
  rig.start(4, {.max_buffered_bytes = limit});
  const producer::Ledger& ledger = rig.engine->ledger();
  for (std::size_t outage = 0; outage < 10; ++outage) {
    const std::string data(1024 + outage % 2 * 500, 'x');
    rig.kinesis.script({.kind = Fault::Kind::error, .operation = "PutRecords", .times = Fault::always});
    const std::uint64_t requests_before = rig.stats().requests;
    int seconds_refused = 0;
    for (int second = 0; second < 60; ++second, rig.loop.run_for(1s)) {
      int offered = 0;
      while (offered < 5000 && rig.try_put({cat("k", offered), data})) ++offered;
      seconds_refused += offered == 0 ? 1 : 0;
      ASSERT_LE(ledger.used_bytes() + ledger.spare_bytes(), limit);
    }
    EXPECT_GE(seconds_refused, 57);
    EXPECT_LT(rig.stats().requests - requests_before, 80U);
    rig.kinesis.clear_faults();
    ASSERT_TRUE(rig.flush().ok());
    rig.loop.run_for(5s);
    ASSERT_EQ(ledger.used_bytes() + ledger.spare_bytes(), 0U);
    rig.kinesis.advance_clock(25h);  // The stream's own copies expire.
  }
}

void reshard_at_random(Rig& rig) {
  const std::vector<Shard> open = rig.kinesis.open_shards("s");
  const std::size_t place = rig.loop.random() % open.size();
  if (place + 1 < open.size() && rig.loop.random() % 2 == 0) {
    rig.kinesis.merge("s", open[place].id, open[place + 1].id);
  } else {
    rig.kinesis.split("s", open[place].id);
  }
}

// Each payload starts with its record's number.
void check_stream_against_results(Rig& rig) {
  std::vector<int> copies(rig.results.size());
  std::vector<bool> at_reported_place(rig.results.size());
  std::map<std::string, std::size_t> latest_of_key;
  for (const Seen& record : rig.read()) {
    const std::size_t number = std::stoul(record.data);
    const PutResult& result = *rig.results.at(number);
    ASSERT_NE(result.stored, Stored::no) << number;
    const bool reported = record.sequence_number == result.sequence_number &&
                          record.sub_sequence_number == result.sub_sequence_number &&
                          record.shard_id == result.shard_id;
    at_reported_place[number] = at_reported_place[number] || reported;
    if (++copies[number] > 1) {
      ASSERT_TRUE(result.may_be_duplicated) << number;
      continue;
    }
    // First copies keep each key's order; only a second copy may land late.
    const auto [latest, is_first] = latest_of_key.try_emplace(record.key, number);
    ASSERT_TRUE(is_first || std::exchange(latest->second, number) < number) << record.key << " " << number;
  }
  for (std::size_t number = 0; number < rig.results.size(); ++number) {
    ASSERT_EQ(at_reported_place[number], rig.results[number]->ok()) << number;
  }
}

TEST(Simulation, KeepsOrderMemoryAndOneResultEachThroughFaultsAndReshards) {
  ProducerStats reached;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    Rig rig{{.quotas = seed % 3 == 0, .max_latency = 40ms, .attempt_timeout = 1s, .log_calls = false}, seed};
    const std::size_t limit = 20'000 + rig.loop.random() % 200'000;
    rig.start(2, {.aggregate = seed % 2 == 0, .max_buffered_bytes = limit, .max_aggregate_bytes = 3000});
    rig.kinesis.set_fault_rates(FaultRates::all(0.01 * static_cast<double>(seed % 7)));
    const std::uint64_t keys = 1 + rig.loop.random() % 80;
    for (int step = 0; step < 150; ++step) {
      for (std::uint64_t burst = rig.loop.random() % 30; burst > 0; --burst) {
        const std::string data = cat(rig.results.size(), std::string(rig.loop.random() % 300, ' '));
        rig.try_put({cat("k", rig.loop.random() % keys), data});
        ASSERT_LE(rig.engine->ledger().used_bytes() + rig.engine->ledger().spare_bytes(), limit);
      }
      if (rig.loop.random() % 25 == 0) reshard_at_random(rig);
      rig.loop.run_for(rig.loop.random_between(0ms, 150ms));
    }
    if (const bool heals = seed % 5 != 0; heals) {
      rig.kinesis.clear_faults();
      ASSERT_TRUE(rig.flush().ok());
    }
    rig.close();
    rig.loop.run_for(1min);  // Late requests land.
    ASSERT_TRUE(std::ranges::all_of(rig.results, [](const auto& result) { return result.has_value(); }));
    ASSERT_EQ(rig.stats().buffered_bytes, 0U);
    ASSERT_NO_FATAL_FAILURE(check_stream_against_results(rig));
    reached.misplaced_records += rig.stats().misplaced_records;
    reached.throttled_records += rig.stats().throttled_records;
    reached.maybe_stored_records += rig.stats().maybe_stored_records;
  }
  EXPECT_GT(reached.misplaced_records, 0U);
  EXPECT_GT(reached.throttled_records, 0U);
  EXPECT_GT(reached.maybe_stored_records, 0U);
}

}  // namespace
}  // namespace weir::test
