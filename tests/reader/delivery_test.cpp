// Acknowledgement, redelivery, batch limits and the controls on one shard.
#include "base/text.hpp"
#include "reader/rig.hpp"

namespace weir::test {
namespace {

class Delivering : public BothModes {
 protected:
  Delivering() { service->create_stream("s"); }

  // As a new process would, from stored text.
  VirtualReader& restart(VirtualReader& reader) {
    options.restore = Snapshot::parse(reader.planner().snapshot().serialize());
    readers.clear();
    return open();
  }
};
WEIR_IN_BOTH_MODES(Delivering);

TEST_P(Delivering, PositionFollowsOnlyTheUnbrokenAcknowledgedRun) {
  const auto stored = put(numbered(1, 10));
  options.reading.batch.max_records = 2;
  auto& reader = open();
  std::vector<Ticket> tickets;
  for (int i = 0; i < 5; ++i) reader.engine().defer(tickets.emplace_back(reader.take().ticket));
  EXPECT_EQ(reader.statistics().position, Position::oldest());

  for (const int index : {3, 1, 0}) reader.engine().acknowledge(tickets[index]);
  EXPECT_EQ(reader.statistics().position, Position::after(stored[3].sequence_number));
  EXPECT_EQ(restart(reader).read_for(20s), numbered(5, 10));
}

TEST_P(Delivering, NextBatchWaitsForTheOpenOne) {
  put(numbered(1, 4));
  options.reading.batch.max_records = 2;
  auto& reader = open();
  const Delivery first = reader.take();
  EXPECT_FALSE(reader.next(20s));
  reader.engine().acknowledge(first.ticket);
  EXPECT_EQ(texts_of(reader.take().records), numbered(3, 4));
}

TEST_P(Delivering, ResumesInsideAnAggregate) {
  const auto stored = put({aggregate_of(numbered(1, 5))});
  auto& reader = open();
  const Delivery batch = reader.take();
  EXPECT_TRUE(reader.engine().acknowledge_through(batch.ticket, position_after(batch.records[1])));
  EXPECT_EQ(reader.statistics().position, Position::after(stored[0].sequence_number, 1));

  auto& second = restart(reader);
  EXPECT_EQ(second.read_for(20s), numbered(3, 5));
  EXPECT_EQ(restart(second).read_for(20s), Texts{});
}

TEST_P(Delivering, PositionNamesTheLastMemberOfTheLastAggregate) {
  const auto stored =
      put({aggregate_of(numbered(1, 5)), aggregate_of(numbered(6, 10)), aggregate_of(numbered(11, 15))});
  auto& reader = open();
  EXPECT_EQ(reader.read(15), numbered(1, 15));
  EXPECT_EQ(reader.statistics().position, Position::after(stored[2].sequence_number, 4));
  EXPECT_EQ(restart(reader).read_for(20s), Texts{});
}

TEST_P(Delivering, WithoutUnpackingAnUnfinishedAggregateComesWhole) {
  const std::string packed = aggregate_of(numbered(1, 5));
  options.start = Position::after(put({packed})[0].sequence_number, 2);
  options.reading.deaggregate = false;
  const Delivery batch = open().take();
  ASSERT_EQ(batch.records.size(), 1U);
  EXPECT_EQ(batch.records[0].data(), packed);
}

TEST_P(Delivering, DamagedAggregatesComeWholeAndThePositionPassesThem) {
  std::string damaged = aggregate_of(numbered(1, 3));
  damaged.back() ^= 1;
  const auto stored = put({"good", damaged, damaged.substr(0, 4), "also good"});
  auto& reader = open();
  const Delivery batch = reader.take();
  ASSERT_EQ(batch.records.size(), 4U);
  EXPECT_EQ(batch.records[1].data(), damaged);
  EXPECT_EQ(batch.records[1].fault(), RecordFault::bad_digest);
  reader.engine().acknowledge(batch.ticket);
  EXPECT_EQ(reader.statistics().position, Position::after(stored[3].sequence_number));
}

TEST_P(Delivering, DroppedTokenBringsBackAllLaterRecordsAheadOfPrefetchedOnes) {
  simulate({.min_latency = 50ms, .max_latency = 50ms, .max_page_records = 5});
  service->create_stream("s");
  put(numbered(1, 40));
  options.reading.batch.max_records = 5;
  auto& reader = open();
  const Delivery first = reader.take();
  reader.engine().defer(first.ticket);
  const Delivery second = reader.take();
  reader.engine().defer(second.ticket);
  loop.run_for(250ms);

  reader.engine().reject(first.ticket);
  reader.engine().acknowledge(second.ticket);
  EXPECT_EQ(reader.statistics().position, Position::oldest());
  EXPECT_EQ(reader.read_for(30s), numbered(1, 40));
}

TEST_P(Delivering, DroppedBatchComesAgainFromItsFirstUnacknowledgedRecordWithGrowingWaits) {
  put(numbered(1, 5));
  auto& reader = open();
  Delivery batch = reader.take();
  reader.engine().acknowledge_through(batch.ticket, position_after(batch.records[1]));
  for (int attempt = 2; attempt <= 8; ++attempt) {
    reader.engine().reject(batch.ticket);
    const Instant dropped = loop.now();
    batch = reader.take();
    EXPECT_EQ(texts_of(batch.records), numbered(3, 5));
    EXPECT_EQ(batch.attempt, attempt);
    EXPECT_GE(loop.now() - dropped, 50ms * (1 << (attempt - 2)));
  }
  reader.engine().acknowledge(batch.ticket);
  put({"later"});
  EXPECT_EQ(reader.take().attempt, 1);
  EXPECT_EQ(reader.counters().redeliveries, 7U);
}

TEST_P(Delivering, ReturnedTailComesAtOnceWithNoNewCall) {
  put(numbered(1, 6));
  auto& reader = open();
  const Delivery batch = reader.take();
  reader.engine().keep_first(batch.ticket, 2);
  reader.engine().acknowledge(batch.ticket);
  reader.engine().keep_first(reader.next(0s).value().ticket, 0);
  EXPECT_EQ(texts_of(reader.next(0s).value().records), numbered(3, 6));
  EXPECT_EQ(reader.counters().acknowledged, 2U);
  EXPECT_EQ(calls(opening_call()), 1U);
}

TEST_P(Delivering, BatchesAreBoundedByBytesAndHoldAtLeastOneRecord) {
  fill(5, 400);
  fill(1, 5000);
  options.reading.batch.max_bytes = 1000;
  auto& reader = open();
  std::vector<std::size_t> sizes;
  while (const auto batch = reader.next(10s)) {
    sizes.push_back(batch->records.size());
    reader.engine().acknowledge(batch->ticket);
  }
  EXPECT_EQ(sizes, (std::vector<std::size_t>{2, 2, 1, 1}));
}

TEST_P(Delivering, BatchGathersPagesUntilFullOrItsWaitIsOver) {
  options.reading.batch = {.max_records = 3, .max_wait = 30s};
  auto& reader = open();
  for (const std::string& text : numbered(1, 2)) {
    put({text});
    EXPECT_FALSE(reader.next(3s));
  }
  put(numbered(3, 4));
  EXPECT_EQ(reader.read(1, 3s), numbered(1, 3));
  EXPECT_FALSE(reader.next(25s));
  EXPECT_EQ(reader.read(1, 6s), numbered(4, 4));
}

TEST_P(Delivering, GatheringEndsWithTheShardOrWithTheBudget) {
  options.reading.batch = {.max_bytes = 1 << 30, .max_wait = 1h};
  options.reading.max_buffer_bytes = 1 << 20;
  fill(2000, 1000);
  service->split("s", shard0);
  EXPECT_EQ(open().read(2000, 30s).size(), 2000U);
}

TEST_P(Delivering, CountIsExactThroughRedelivery) {
  const auto stored = put(numbered(1, 10));
  options.reading.count = 7;
  options.reading.batch.max_records = 4;
  auto& reader = open();
  reader.engine().reject(reader.take().ticket);
  EXPECT_EQ(reader.read_to_end(), numbered(1, 7));
  EXPECT_FALSE(reader.next(5s));
  EXPECT_EQ(reader.statistics().position, Position::after(stored[6].sequence_number));
}

TEST_P(Delivering, PausedShardHoldsNoMemoryMakesNoCallsAndResumesOnce) {
  put(numbered(1, 6));
  options.reading.batch.max_records = 2;
  auto& reader = open();
  EXPECT_EQ(reader.read(2), numbered(1, 2));
  reader.planner().set_paused("s", shard0, true);
  loop.run_for(1s);
  const auto before = calls(reading_call());
  EXPECT_FALSE(reader.next(10min));
  EXPECT_EQ(calls(reading_call()), before);
  EXPECT_EQ(reader.engine().statistics().memory_bytes, 0U);
  EXPECT_EQ(reader.statistics().state, ShardState::paused);
  EXPECT_TRUE(reader.planner().health().healthy());

  reader.planner().set_paused("s", shard0, false);
  reader.planner().set_paused("s", shard0, false);
  EXPECT_EQ(reader.read_for(20s), numbered(3, 6));
}

TEST_P(Delivering, SeekVoidsTheOpenBatchButWaitsForIt) {
  const auto stored = put(numbered(1, 6));
  auto& reader = open();
  const Delivery batch = reader.take();
  reader.planner().seek("s", shard0, Position::at(stored[3].sequence_number));
  EXPECT_FALSE(reader.next(20s));
  reader.engine().acknowledge(batch.ticket);
  EXPECT_EQ(reader.statistics().position, Position::at(stored[3].sequence_number));
  EXPECT_EQ(reader.read_for(10s), numbered(4, 6));

  reader.planner().seek("s", shard0, Position::latest());
  put({"new"});
  EXPECT_EQ(reader.read_for(10s), Texts{"new"});
  EXPECT_THROW(reader.planner().seek("s", shard1, Position::oldest()), Error);
  EXPECT_THROW(reader.planner().seek("s", shard0, Position::at("12x")), Error);
}

TEST_P(Delivering, StatisticsDescribeTheShard) {
  service->script({.kind = Fault::Kind::throttle, .operation = reading_call()});
  service->script({.kind = Fault::Kind::error, .operation = reading_call()});
  const auto stored = put(numbered(1, 3));
  auto& reader = open();
  reader.take();
  loop.run_for(7s);
  const ShardStatistics shard = reader.statistics();
  EXPECT_EQ(shard.shard_id, shard0);
  EXPECT_EQ(shard.counters.records, 3U);
  EXPECT_EQ(shard.counters.bytes, 15U);
  EXPECT_EQ(shard.counters.throttles, 1U);
  EXPECT_EQ(shard.counters.errors, 1U);
  EXPECT_EQ(shard.recent_errors.size(), 2U);
  EXPECT_EQ(shard.lag, 0ms);
  EXPECT_EQ(shard.oldest_batch_age, 7s);
  EXPECT_LE(shard.since_last_success.value(), 5s);
  EXPECT_GE(shard.last_call_time, 2ms);
  EXPECT_GT(shard.counters.call_time, shard.longest_call_time);
}

TEST_F(Simulated, StraysAreDeliveredAndCountedUnlessDroppingIsAsked) {
  service->create_stream("s", 2);
  // The keys "a" and "b" hash to different halves.
  put({aggregate_of(numbered(1, 10), {"a", "a", "a", "b", "b"}), "plain"}, shard0);
  auto& reader = open();
  EXPECT_EQ(reader.read_for(5s).size(), 11U);
  EXPECT_EQ(reader.counters().stray_records, 4U);

  options.reading.drop_strays = true;
  auto& dropping = open();
  EXPECT_EQ(dropping.read_for(5s), Texts{"plain"});
  EXPECT_EQ(dropping.counters().dropped_records, 10U);
}

TEST(Positions, CompareAsNumbersThenBySubSequence) {
  const std::vector<Position> rising = {Position::oldest(),
                                        Position::at(Timestamp{5s}),
                                        Position::after(std::string(21, '9')),
                                        Position::at("1" + std::string(21, '0')),
                                        Position::after("1" + std::string(21, '0'), 2),
                                        Position::after("1" + std::string(21, '0'), 10),
                                        Position::after("1" + std::string(21, '0')),
                                        Position::after("1" + std::string(55, '0')),
                                        Position::shard_end()};
  Snapshot snapshot;
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j)
      EXPECT_EQ(compare_positions(rising[i], rising[j]), i <=> j);
    snapshot.streams["s"].shards[cat(i)] = {rising[i]};
  }
  EXPECT_EQ(Snapshot::parse(snapshot.serialize()), snapshot);
}

// The engine alone, as a group member drives it.
class Tenures : public BothModes, protected ReadListener {
 protected:
  void SetUp() override {
    service->create_stream("s");
    put(numbered(1, 6));
    options.reading.batch.max_records = 2;
    engine.emplace(loop, *client, options.reading, Logger{}, static_cast<ReadListener&>(*this));
    engine->open_stream("s", [](const Result<StreamInfo>& info) { EXPECT_TRUE(info); });
    loop.run_for(2s);
  }

  std::optional<Delivery> next() {
    loop.run_for(10s);
    return engine->take();
  }

  void on_exhausted(Tenure, bool shard_end) override {
    events.push_back(shard_end ? "exhausted" : "at bound");
  }
  void on_shard_end(Tenure, const std::vector<Shard>& children) override {
    events.push_back(cat("ended with ", children.size()));
  }
  void on_drained(Tenure) override { events.emplace_back("drained"); }

  std::unique_ptr<SimulatedClient> client = service->connect();
  std::optional<ReadEngine> engine;
  Texts events;
};
WEIR_IN_BOTH_MODES(Tenures);

TEST_P(Tenures, RegainedShardWaitsForTheEarlierBatchAndIgnoresItsAcknowledgement) {
  const Tenure first = engine->start("s", {.id = shard0}, {});
  const Delivery old = next().value();
  engine->drop(first);
  const Tenure second = engine->start("s", {.id = shard0}, {});
  EXPECT_FALSE(next());
  engine->acknowledge(old.ticket);
  EXPECT_EQ(engine->progress(second).position, Position::oldest());
  EXPECT_EQ(texts_of(next().value().records), numbered(1, 2));
}

TEST_P(Tenures, DeadlineIsCheckedAtHandOutAndKeepsTheBuffer) {
  const Tenure tenure = engine->start("s", {.id = shard0}, {});
  engine->deliver_until(tenure, loop.now() + 9s);
  EXPECT_FALSE(next());
  engine->deliver_until(tenure, loop.now() + 1s);
  EXPECT_EQ(texts_of(engine->take().value().records), numbered(1, 2));
}

TEST_P(Tenures, DrainWaitsForTokensAndHandsOutNothingMore) {
  const Tenure tenure = engine->start("s", {.id = shard0}, {});
  const Delivery batch = next().value();
  engine->defer(batch.ticket);
  engine->drain(tenure);
  EXPECT_FALSE(next());
  EXPECT_EQ(events, Texts{});
  engine->acknowledge(batch.ticket);
  loop.run_for(1s);
  EXPECT_EQ(events, Texts{"drained"});
  EXPECT_EQ(engine->progress(tenure).position, position_after(batch.records.back()));
}

TEST_P(Tenures, ShardEndIsSignalledOnceAfterAllIsAcknowledgedAndEndsTheReads) {
  service->split("s", shard0);
  engine->start("s", {.id = shard0}, {});
  std::vector<Ticket> tickets;
  while (const auto batch = next()) engine->defer(tickets.emplace_back(batch->ticket));
  EXPECT_EQ(tickets.size(), 3U);
  EXPECT_EQ(events, Texts{"exhausted"});
  for (const Ticket ticket : tickets) engine->acknowledge(ticket);
  EXPECT_FALSE(next());
  EXPECT_EQ(events, (Texts{"exhausted", "ended with 2"}));
  EXPECT_EQ(calls(reading_call()), 1U);
}

}  // namespace
}  // namespace weir::test
