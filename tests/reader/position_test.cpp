// Where reading starts and stops, and what happens when retention overtakes a position.
#include "reader/cursor.hpp"
#include "reader/rig.hpp"

namespace weir::test {
namespace {

class Positioning : public BothModes {
 protected:
  Positioning() { service->create_stream("s"); }

  // Leaves r21 to r30, and a start after r5.
  void age_out() {
    options.start = Position::after(put(numbered(1, 20))[4].sequence_number);
    service->advance_clock(25h);
    put(numbered(21, 30));
  }

  void refuse_positions(const std::string& error_type, int times) {
    service->script(
        {.kind = Fault::Kind::error, .operation = opening_call(), .times = times, .error_type = error_type});
  }
};
WEIR_IN_BOTH_MODES(Positioning);

TEST_P(Positioning, StartsAtATimeOrAtASequenceNumber) {
  put(numbered(1, 3));
  loop.run_for(500ms);
  const auto later = put(numbered(4, 6));
  options.start = Position::at(later[0].arrival_time);
  EXPECT_EQ(open().read_for(10s), numbered(4, 6));
  options.start = Position::at(later[1].sequence_number);
  EXPECT_EQ(open().read_for(10s), numbered(5, 6));
  options.start = Position::after(later[1].sequence_number);
  EXPECT_EQ(open().read_for(10s), numbered(6, 6));
  EXPECT_EQ(readers.back()->counters().retention_gaps, 0U);
}

TEST_P(Positioning, StartInTheFutureWaitsForIt) {
  options.start = Position::at(service->now() + 30s);
  auto& reader = open();
  put({"early"});
  EXPECT_EQ(reader.read_for(31s), Texts{});
  put({"in time"});
  EXPECT_EQ(reader.read_for(5s), Texts{"in time"});
  EXPECT_EQ(reader.counters().errors, 0U);
}

TEST_P(Positioning, LatestIsFixedOnceAndSurvivesAnOutageAndARestart) {
  put({"old"});
  loop.run_for(5s);
  options.start = Position::latest();
  auto& reader = open();
  options.restore = reader.planner().snapshot();
  loop.run_for(10s);
  reader.client().set_reachable(false);
  put(numbered(1, 3));
  loop.run_for(6min);
  reader.client().set_reachable(true);
  EXPECT_EQ(reader.read_for(1min), numbered(1, 3));
  EXPECT_EQ(open().read_for(10s), numbered(1, 3));
}

TEST_P(Positioning, GapThatTheServicePassesOverIsReportedOnce) {
  age_out();
  std::vector<RetentionGap> gaps;
  options.reading.on_gap = [&](const RetentionGap& gap) { gaps.push_back(gap); };
  auto& reader = open();
  EXPECT_EQ(reader.read_for(1min), numbered(21, 30));
  ASSERT_EQ(gaps.size(), 1U);
  EXPECT_EQ(gaps[0].position, options.start);
  EXPECT_EQ(reader.counters().retention_gaps, 1U);
  EXPECT_EQ(reader.warnings.size(), 1U);
}

TEST_P(Positioning, GapThatTheServiceRefusesResumesAtTheOldestRecord) {
  age_out();
  refuse_positions("InvalidArgumentException", 2);
  auto& reader = open();
  EXPECT_EQ(reader.read_for(1min), numbered(21, 30));
  EXPECT_EQ(reader.counters().retention_gaps, 1U);
}

TEST_P(Positioning, GapStopsTheReaderIfAsked) {
  age_out();
  options.reading.stop_at_gap = true;
  auto& reader = open();
  EXPECT_EQ(reader.failure().code(), ErrorCode::trimmed);
  EXPECT_FALSE(reader.next());
  EXPECT_EQ(reader.statistics().position, options.start);
}

TEST_P(Positioning, GapDuringALongPauseIsReported) {
  put(numbered(1, 5));
  auto& reader = open();
  reader.read(5);
  reader.planner().set_paused("s", shard0, true);
  put(numbered(6, 20));
  service->advance_clock(25h);
  put(numbered(21, 30));
  reader.planner().set_paused("s", shard0, false);
  EXPECT_EQ(reader.read_for(1min), numbered(21, 30));
  EXPECT_EQ(reader.counters().retention_gaps, 1U);
}

TEST_P(Positioning, IdleShardWhoseLastRecordExpiredHasNoGap) {
  put({"old"});
  auto& reader = open();
  reader.read(1);
  for (int step = 0; step < 3; ++step) {
    service->advance_clock(10h);
    reader.read_for(6min);
  }
  options.restore = reader.planner().snapshot();
  EXPECT_EQ(reader.counters().retention_gaps, 0U);
  put({"new"});
  EXPECT_EQ(open().read_for(10s), Texts{"new"});
  EXPECT_EQ(readers.back()->counters().retention_gaps, 0U);
}

TEST_P(Positioning, UnrelatedRefusalNeverDiscardsThePosition) {
  options.start = Position::after(put(numbered(1, 9))[4].sequence_number);
  refuse_positions("InvalidArgumentException", 1);
  EXPECT_EQ(open().read_for(20s), numbered(6, 9));

  for (const int times : {2, Fault::always}) {
    refuse_positions("InvalidArgumentException", times);
    auto& reader = open();
    EXPECT_EQ(reader.failure().code(), ErrorCode::invalid_argument);
    EXPECT_FALSE(reader.next());
    EXPECT_EQ(reader.statistics().position, options.start);
  }
}

TEST_P(Positioning, ShardThatExpiredUnreadIsAGapAndFreesItsChildren) {
  put(numbered(1, 4));
  options.reading.batch.max_records = 2;
  auto& reader = open();
  reader.read(2);
  options.restore = reader.planner().snapshot();
  readers.clear();
  service->split("s", shard0);
  service->advance_clock(25h);
  put({"child"});
  EXPECT_EQ(open().read_for(1min), Texts{"child"});
  EXPECT_GE(readers.back()->counters().retention_gaps, 1U);
}

TEST_P(Positioning, UntilStopsBeforeTheFirstLateRecordAndTheNextWindowStartsThere) {
  put(numbered(1, 3));
  loop.run_for(1s);
  const Timestamp bound = put(numbered(4, 6))[0].arrival_time;
  options.reading.until = bound;
  auto& reader = open();
  EXPECT_EQ(reader.read_to_end(), numbered(1, 3));
  EXPECT_EQ(reader.statistics().read_through, bound);

  options.start = Position::at(bound);
  EXPECT_EQ(refusal().code(), ErrorCode::invalid_argument);
  options.reading.until.reset();
  options.restore = reader.planner().snapshot();
  EXPECT_EQ(open().read_for(10s), numbered(4, 6));
}

TEST_P(Positioning, UntilNowEndsSoonOnAnIdleShard) {
  options.reading.until_now = true;
  EXPECT_EQ(open().read_to_end(8s), Texts{});
  put(numbered(1, 3));
  EXPECT_EQ(open().read_to_end(8s), numbered(1, 3));
}

TEST_P(Positioning, UntilInTheFutureWaitsForItsRecords) {
  options.reading.until = service->now() + 1min;
  auto& reader = open();
  EXPECT_EQ(reader.read_for(58s), Texts{});
  EXPECT_FALSE(reader.planner().finished());
  put({"last"});
  EXPECT_EQ(reader.read_to_end(15s), Texts{"last"});
}

TEST_P(Positioning, UntilFollowsSplitsBeforeItAndIgnoresLaterOnes) {
  put(numbered(1, 2));
  const Texts children = service->split("s", shard0);
  put(numbered(3, 4), children[0]);
  loop.run_for(2s);
  options.reading.until = service->now();
  put({"late"}, children[0]);
  service->merge("s", children[0], children[1]);
  put({"later"});
  EXPECT_EQ(open().read_to_end(), numbered(1, 4));
}

TEST_P(Positioning, UntilIsNotReachedByPagesThatWaitedBehindASlowHandler) {
  options.reading.until = service->now() + 1min;
  options.reading.max_buffer_bytes = 1000;
  fill(1, 5000);
  auto& reader = open();
  std::optional<Delivery> held = reader.take();
  loop.run_for(30s);
  put({"in time"});
  loop.run_for(1min);
  reader.engine().acknowledge(held->ticket);
  held.reset();
  EXPECT_EQ(reader.read_to_end(), Texts{"in time"});
}

class Sparse : public Simulated, public testing::WithParamInterface<bool> {
 protected:
  Sparse() {
    GetParam() ? use_dynamodb() : void(service->create_stream("s"));
    put({"r1"});
    loop.run_for(1min);
    service->script({.kind = Fault::Kind::empty_page, .times = 50});
  }
};
INSTANTIATE_TEST_SUITE_P(, Sparse, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "DynamoDb" : "Kinesis"; });

TEST_P(Sparse, EmptyPagesAreFollowedAtThePermittedRate) {
  auto& reader = open();
  const Instant start = loop.now();
  EXPECT_EQ(reader.read(1), Texts{"r1"});
  EXPECT_GE(loop.now() - start, 10s);
  EXPECT_LE(loop.now() - start, 11s);

  reader.read_for(1min);
  const auto before = calls("GetRecords");
  reader.read_for(1min);
  EXPECT_LE(calls("GetRecords") - before, 61U);
  EXPECT_EQ(calls("GetShardIterator"), 1U);
}

TEST_P(Sparse, UntilIsNotFooledByEmptyPages) {
  options.reading.until_now = true;
  EXPECT_EQ(open().read_to_end(), Texts{"r1"});
}

TEST_F(Simulated, ExpiredIteratorResumesAfterTheLastFetchedRecordAndKeepsTheBuffer) {
  service->create_stream("s");
  options.start = Position::after(put(numbered(1, 30))[9].sequence_number);
  options.reading.batch.max_records = 10;
  auto& reader = open();
  EXPECT_EQ(reader.read(10), numbered(11, 20));
  service->advance_clock(6min);
  const auto fetched = service->counts("GetRecords").records;
  put(numbered(31, 32));
  loop.run_for(5s);
  EXPECT_EQ(reader.read_for(5s), numbered(21, 32));
  EXPECT_EQ(calls("GetShardIterator"), 2U);
  EXPECT_EQ(service->counts("GetRecords").records - fetched, 2U);
  EXPECT_EQ(reader.warnings, Texts{});
}

TEST_F(Simulated, UnansweredStartAtATimeTriesTheOldestRecordButReplaysNoLongHistory) {
  service->create_stream("s");
  fill(2000, 10);
  for (const Duration history : {5s, 3600s}) {
    loop.run_for(history);
    options.start = Position::at(put({"r1"})[0].arrival_time);
    service->script({.kind = Fault::Kind::silence, .operation = "GetShardIterator"});
    readers.clear();
    EXPECT_EQ(open().read(1, 3s), Texts{"r1"});
  }
  EXPECT_LT(readers.back()->counters().bytes, 10'000U);
}

TEST_F(Simulated, TrimmedDynamoDbPositionIsAGap) {
  use_dynamodb();
  options.start = Position::after(put(numbered(1, 20))[4].sequence_number);
  service->advance_clock(25h);
  put(numbered(21, 30));
  auto& reader = open();
  EXPECT_EQ(reader.read_for(1min), numbered(21, 30));
  EXPECT_EQ(reader.counters().retention_gaps, 1U);
}

TEST_F(Simulated, DynamoDbWithoutTimeIteratorsStillStartsAtLatest) {
  use_dynamodb();
  put({"old"});
  loop.run_for(5s);
  options.start = Position::latest();
  for (const char* const error_type : {"ValidationException", "InternalFailure"}) {
    service->script(
        {.kind = Fault::Kind::error, .operation = "GetShardIterator", .times = 2, .error_type = error_type});
    auto& reader = open();
    put({error_type});
    EXPECT_EQ(reader.read_for(10s), Texts{error_type});
    EXPECT_EQ(reader.counters().retention_gaps, 0U);
  }
}

TEST(StuckPosition, EndlessEmptyPagesAtTheHorizonRestartFromTheOldestRecord) {
  const StreamInfo stream;
  const Timestamp now{1000h};
  Cursor cursor{{stream}, {Position::after("5")}};
  cursor.opening(now);
  int pages = 1;
  while (pages < 100 && !cursor.advance({.next = "more", .lag = 24h}, now).reopen) ++pages;
  EXPECT_EQ(pages, 5);
  EXPECT_EQ(cursor.opening(now), Position::oldest());

  const Record first{{.sequence_number = "21", .arrival_time = now}};
  const auto step = cursor.advance({.records = {&first, 1}, .next = "more", .stored_records = 1}, now);
  EXPECT_TRUE(step.gap);
  EXPECT_EQ(step.records.size(), 1U);
}

}  // namespace
}  // namespace weir::test
