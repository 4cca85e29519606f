// Failed calls, stalls, the memory budget, pacing and subscriptions.
#include <algorithm>

#include "base/text.hpp"
#include "reader/rig.hpp"

namespace weir::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

class Fetching : public BothModes {
 protected:
  void fail_reads(const std::string& error_type, int times) {
    service->script(
        {.kind = Fault::Kind::error, .operation = reading_call(), .times = times, .error_type = error_type});
  }
};
WEIR_IN_BOTH_MODES(Fetching);

TEST_P(Fetching, StartNamesAMissingStreamOrDeniedAccessAndOutlastsAThrottle) {
  EXPECT_EQ(refusal().code(), ErrorCode::not_found);
  service->create_stream("s");
  put({"r1"});
  fail_reads("AccessDeniedException", 1);
  const Error denied = open().failure();
  EXPECT_EQ(denied.code(), ErrorCode::access_denied);
  EXPECT_EQ(denied.action(), "kinesis:" + reading_call());

  service->script({.kind = Fault::Kind::throttle});
  EXPECT_EQ(open().read(1), Texts{"r1"});
}

TEST_P(Fetching, AccessThatIsLostLaterIsReportedAndRetried) {
  service->create_stream("s");
  auto& reader = open();
  loop.run_for(10s);
  fail_reads("KMSAccessDeniedException", Fault::always);
  loop.run_for(10min);
  EXPECT_FALSE(reader.planner().failure());
  EXPECT_EQ(reader.planner().health().problems.at(0).kind, HealthProblem::Kind::source);
  EXPECT_GE(reader.warnings.size(), 2U);
  EXPECT_LE(reader.warnings.size(), 31U);

  put({"r1"});
  service->clear_faults();
  EXPECT_EQ(reader.read_for(15s), Texts{"r1"});
  EXPECT_TRUE(reader.planner().health().healthy());
}

TEST_P(Fetching, DeletedStreamIsFatalEvenIfItsNameIsReused) {
  service->create_stream("s");
  auto& reader = open();
  loop.run_for(10s);
  service->delete_stream("s");
  service->create_stream("s");
  put({"foreign"});
  EXPECT_EQ(reader.failure().code(), ErrorCode::not_found);
  EXPECT_FALSE(reader.next());
}

TEST_P(Fetching, SilentServerIsAbandonedAndReadingResumesInPlace) {
  service->create_stream("s");
  put(numbered(1, 2));
  service->script({.kind = Fault::Kind::silence,
                   .operation = reading_call(),
                   .skip = fan_out() ? 0 : 1,
                   .after_events = 1});
  auto& reader = open();
  EXPECT_EQ(reader.read(2), numbered(1, 2));
  put(numbered(3, 4));
  EXPECT_EQ(reader.read_for(45s), numbered(3, 4));
  EXPECT_EQ(reader.statistics().recent_errors.at(0).code(), ErrorCode::timeout);
}

TEST_P(Fetching, FailingShardAndStuckHandlerAreNamedWhileOthersFlow) {
  service->create_stream("s", 4);
  const auto shards = service->shards("s");
  service->script(
      {.kind = Fault::Kind::error, .operation = reading_call(), .shard = shard1, .times = Fault::always});
  put({"stuck"}, shard0);
  auto& reader = open();
  const Delivery stuck = reader.take();
  loop.run_for(70s);
  put({"r1"}, shards[2].id);
  EXPECT_EQ(reader.read_for(5s), Texts{"r1"});

  const auto problems = reader.planner().health().problems;
  ASSERT_EQ(problems.size(), 2U);
  EXPECT_EQ(problems[0].shard_id, shard0);
  EXPECT_EQ(problems[0].kind, HealthProblem::Kind::handler);
  EXPECT_TRUE(problems[0].message.contains("1m15s")) << problems[0].message;
  EXPECT_EQ(problems[1].shard_id, shard1);
  EXPECT_EQ(problems[1].kind, HealthProblem::Kind::source);
  EXPECT_TRUE(
      std::ranges::any_of(reader.warnings, [](const auto& line) { return line.starts_with(shard0); }));
}

TEST_P(Fetching, BlockedHandlerKeepsMemoryWithinTheBudgetAndThenEveryShardFlows) {
  simulate({.max_page_records = 5});
  service->create_stream("s", 16);
  const std::string aggregate = aggregate_of(Texts(100, std::string(100, 'x')));
  for (const Shard& shard : service->shards("s")) put(Texts(40, aggregate), shard.id);
  options.reading.max_buffer_bytes = mebibyte / 2;
  auto& reader = open();
  std::optional<Delivery> held = reader.take();
  loop.run_for(10min);
  EXPECT_GT(reader.engine().statistics().memory_bytes, mebibyte / 4);
  EXPECT_LE(reader.engine().statistics().memory_bytes, mebibyte * 3 / 4);
  EXPECT_LE(service->counts(reading_call()).bytes, 2 * mebibyte);

  reader.engine().reject(held->ticket);
  held.reset();
  EXPECT_EQ(reader.read(64'000).size(), 64'000U);
}

TEST_P(Fetching, ReplyLargerThanTheBudgetStillArrives) {
  service->create_stream("s", 2);
  fill(3, 100'000, shard0);
  fill(3, 100'000, shard1);
  options.reading.max_buffer_bytes = 1000;
  EXPECT_EQ(open().read(6).size(), 6U);
}

TEST_P(Fetching, OversizedBatchThatIsStuckBlocksNoOtherShard) {
  service->create_stream("s", 2);
  fill(1, 100'000, shard0);
  options.reading.max_buffer_bytes = 1000;
  auto& reader = open();
  const Delivery stuck = reader.take();
  fill(1, 100'000, shard1);
  EXPECT_EQ(reader.read(1, 5s).size(), 1U);
}

TEST_P(Fetching, KeptBatchesHoldReadingBackOnlyUntilTheyAreAcknowledged) {
  simulate({.max_page_records = 1});
  service->create_stream("s");
  fill(30, 10'000);
  options.reading.max_buffer_bytes = 100'000;
  options.reading.batch.max_records = 1;
  auto& reader = open();
  std::vector<Delivery> kept;
  while (auto batch = reader.next(20s)) reader.engine().defer(kept.emplace_back(std::move(*batch)).ticket);
  EXPECT_LE(kept.size(), 10U);

  for (const Delivery& batch : kept) reader.engine().acknowledge(batch.ticket);
  while (auto batch = reader.next(20s))
    reader.engine().acknowledge(kept.emplace_back(std::move(*batch)).ticket);
  EXPECT_EQ(kept.size(), 30U);
}

TEST_P(Fetching, QuietShardIsServedBesideADeepBacklog) {
  simulate({.max_page_records = 50});
  service->create_stream("s", 2);
  fill(3000, 1000, shard0);
  options.reading.max_buffer_bytes = 120'000;
  auto& reader = open();
  for (int second = 0; second < 10; ++second) {
    put({"quiet"}, shard1);
    const Instant written = loop.now();
    for (bool seen = false; !seen;) {
      const Delivery batch = reader.take();
      seen = batch.shard->shard_id == shard1;
      if (!seen) loop.run_for(500ms);
      reader.engine().acknowledge(batch.ticket);
    }
    EXPECT_LE(loop.now() - written, 2500ms);
  }
  EXPECT_LT(reader.statistics(0).counters.records, 3000U);
}

TEST_P(Fetching, ThirtyReadersStartUnderTheDescribeQuotaAndThenStopDescribing) {
  simulate({.quotas = true});
  service->create_stream("s");
  options.reading.fan_out.consumer_name = fan_out() ? "shared" : "";
  std::vector<std::unique_ptr<SimulatedClient>> clients;
  std::vector<std::unique_ptr<Planner>> planners;
  int opened = 0;
  for (int i = 0; i < 30; ++i) {
    planners.push_back(std::make_unique<Planner>(loop, *clients.emplace_back(service->connect()), options,
                                                 Logger{[](const LogEntry&) {}},
                                                 Planner::Events{[] {}, [] {}}));
    planners.back()->add_stream("s", {}, [&](const Result<void>& result) { opened += result.has_value(); });
  }
  EXPECT_TRUE(loop.run_until([&] { return opened == 30; }, 20s));
  EXPECT_GT(service->counts("DescribeStreamSummary").throttled_calls, 0U);
  const auto describes = calls("DescribeStreamSummary");
  loop.run_for(90s);
  EXPECT_EQ(calls("DescribeStreamSummary"), describes);
  EXPECT_LE(calls("ListShards"), 30U * 6);
  EXPECT_EQ(service->consumers("s").size(), fan_out() ? 1U : 0U);
}

class Polling : public Simulated {};

TEST_F(Polling, BacklogDrainsAtTheQuotaWithAlmostNoThrottles) {
  simulate({.quotas = true, .min_latency = 10ms, .max_latency = 20ms});
  service->create_stream("s", 2);
  for (const auto& id : {shard0, shard1}) fill(8000, 10'000, id);
  auto& reader = open();
  reader.read_for(35s);
  EXPECT_GE(reader.counters().bytes, 0.95 * 2 * 35 * 2 * mebibyte);
  EXPECT_LE(reader.counters().throttles, 1U);
}

TEST_F(Polling, ServerWithoutQuotasIsReadAtFullSpeedUnlessProbingIsOff) {
  service->create_stream("s", 2);
  for (const auto& id : {shard0, shard1}) fill(3000, 10'000, id);
  EXPECT_EQ(open().read(6000, 1s).size(), 6000U);
  options.reading.poll.probe_quotas = false;
  EXPECT_LT(open().read(6000, 5s).size(), 4000U);
}

TEST_F(Polling, ThreeReadersShareOneShard) {
  simulate({.quotas = true});
  service->create_stream("s");
  fill(10, 1'000'000);
  fill(8000, 10'000);
  for (int i = 0; i < 3; ++i) open();
  loop.run_until(
      [&] {
        for (const auto& reader : readers) {
          if (const auto batch = reader->engine().take()) reader->engine().acknowledge(batch->ticket);
        }
        return false;
      },
      90s);
  for (const auto& reader : readers) {
    EXPECT_GE(reader->counters().bytes, 0.2 * 90 * 2 * mebibyte);
    EXPECT_EQ(reader->warnings, Texts{});
  }
}

TEST_F(Polling, SmallReplyAfterALargeOneWaitsOnlyForItsOwnCost) {
  simulate({.quotas = true});
  service->create_stream("s");
  options.reading.poll.probe_quotas = false;
  fill(10, 1'000'000);
  auto& reader = open();
  reader.read(10);
  put({"r1"});
  EXPECT_EQ(reader.read(1, 6s), Texts{"r1"});
  put({"r2"});
  EXPECT_EQ(reader.read(1, 300ms), Texts{"r2"});
  EXPECT_EQ(reader.counters().throttles, 0U);
}

TEST_F(Polling, IntervalsAndPageLimitShowInTheTraffic) {
  service->create_stream("s");
  put(numbered(1, 21));
  options.reading.poll = {.page_limit = 7, .busy_interval = 10s, .idle_interval = 25s};
  EXPECT_EQ(open().read_for(81s), numbered(1, 21));
  std::vector<std::pair<std::int64_t, std::size_t>> polls;
  std::optional<Instant> first;
  for (const SimulatedCall& call : service->calls()) {
    if (call.operation != "GetRecords") continue;
    first = first.value_or(call.time);
    polls.emplace_back(std::chrono::round<std::chrono::seconds>(call.time - *first).count(), call.records);
  }
  EXPECT_EQ(polls, (decltype(polls){{0, 7}, {10, 7}, {20, 7}, {30, 0}, {55, 0}, {80, 0}}));
}

TEST_F(Polling, InvalidOptionsAreNamed) {
  options.reading.poll.page_limit = 0;
  EXPECT_TRUE(std::string{refusal().what()}.contains("poll.page_limit"));
  options.reading = {.batch = {.max_wait = -1s}};
  EXPECT_TRUE(std::string{refusal().what()}.contains("batch.max_wait"));
}

class FanOut : public Simulated {
 protected:
  FanOut() {
    options.reading.fan_out.consumer_name = "group";
    service->create_stream("s");
  }
};

TEST_F(FanOut, RenewalsLeaveNoGapAndNoRepeat) {
  auto& reader = open();
  put(numbered(1, 2));
  EXPECT_EQ(reader.read_for(11min), numbered(1, 2));
  for (const std::string& text : numbered(3, 400)) {
    put({text});
    loop.run_for(1s);
  }
  EXPECT_EQ(reader.read_for(10s), numbered(3, 400));
  EXPECT_EQ(calls("SubscribeToShard"), 4U);
  EXPECT_EQ(reader.counters().errors, 0U);
}

TEST_F(FanOut, SubscriptionInUseIsRetriedOnceASecondAtMost) {
  open();
  loop.run_for(1s);
  readers.clear();
  put({"r1"});
  service->script({.kind = Fault::Kind::cut, .operation = "SubscribeToShard", .times = 5});
  EXPECT_EQ(open().read(1), Texts{"r1"});
  std::vector<Instant> times;
  for (const SimulatedCall& call : service->calls()) {
    if (call.operation == "SubscribeToShard" && call.client == readers[0]->client().id())
      times.push_back(call.time);
  }
  ASSERT_GE(times.size(), 6U);
  for (std::size_t i = 1; i < times.size(); ++i) EXPECT_GE(times[i] - times[i - 1], 1s);
}

TEST_F(FanOut, BackpressureIsNotSilenceAndSparesOtherShards) {
  simulate({.max_page_records = 100});
  service->create_stream("s", 2);
  fill(5000, 1000, shard0);
  auto& reader = open();
  const Delivery slow = reader.take();
  loop.run_for(60s);
  put({"r1"}, shard1);
  EXPECT_EQ(reader.read(1, 1s), Texts{"r1"});
  EXPECT_LT(reader.counters().bytes, 3 * mebibyte);

  reader.engine().acknowledge(slow.ticket);
  EXPECT_EQ(reader.read_for(10s).size(), 5000 - slow.records.size());
  EXPECT_EQ(reader.counters().errors, 0U);
  EXPECT_EQ(calls("SubscribeToShard"), 2U);
}

TEST_F(FanOut, NamedConsumerIsAwaitedKeptAndRecreated) {
  simulate({.transition_time = 5s});
  service->create_stream("s");
  auto& reader = open();
  const StreamConsumer first = service->consumers("s").at(0);
  EXPECT_EQ(first.status, StreamConsumer::Status::active);
  loop.run_for(10s);

  reader.client().deregister_consumer(first.arn, {}, [](const Result<void>&) {});
  loop.run_for(6min);
  put({"r1"});
  EXPECT_EQ(reader.read_for(10s), Texts{"r1"});
  reader.planner().remove_stream("s");
  loop.run_for(10s);
  EXPECT_NE(service->consumers("s").at(0).arn, first.arn);
}

TEST_F(FanOut, GivenConsumerIsUsedAsItIsAndItsLossIsFatal) {
  open();
  readers.clear();
  const std::string arn = service->consumers("s").at(0).arn;
  options.reading.fan_out = {.consumer_arn = arn};
  put({"r1"});
  auto& reader = open();
  EXPECT_EQ(reader.read(1), Texts{"r1"});
  EXPECT_EQ(calls("RegisterStreamConsumer"), 1U);
  reader.client().deregister_consumer(arn, {}, [](const Result<void>&) {});
  EXPECT_EQ(reader.failure().code(), ErrorCode::not_found);

  service->create_stream("t");
  options.streams = {"t"};
  EXPECT_EQ(refusal().code(), ErrorCode::invalid_argument);
  use_dynamodb();
  EXPECT_TRUE(std::string{refusal().what()}.contains("no fan-out"));
}

}  // namespace
}  // namespace weir::test
