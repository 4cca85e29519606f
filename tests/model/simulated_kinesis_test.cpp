#include "fakes/simulated_kinesis.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "support/virtual_loop.hpp"

namespace weir::test {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::string first_shard = "shardId-000000000000";

struct ManualGate final : MemoryGate {
  void reserve(std::size_t, std::stop_token, Granted granted) override {
    waiting.push_back(std::move(granted));
  }
  std::vector<Granted> waiting;
};

struct Simulated : testing::Test {
  template <class T, class Start>
  Result<T> await(Start start) {
    std::optional<Result<T>> result;
    start([&](Result<T> given) { result = std::move(given); });
    EXPECT_TRUE(loop.run_until([&] { return result.has_value(); }));
    return result.value();
  }

  Result<std::string> iterator(const std::string& stream, const Position& from) {
    return await<std::string>([&](auto done) { api->get_iterator(stream, first_shard, from, {}, done); });
  }
  Result<Page> poll(const std::string& iterator) {
    return await<Page>([&](auto done) { api->get_records({.iterator = iterator}, {}, done); });
  }
  Result<std::vector<PutOutcome>> put(const std::vector<PutEntry>& entries) {
    return await<std::vector<PutOutcome>>([&](auto done) { api->put_records("s", entries, {}, done); });
  }
  void subscribe(std::shared_ptr<MemoryGate> gate = {}, std::stop_token stop = {}) {
    const auto consumer =
        await<StreamConsumer>([&](auto done) { api->register_consumer(arn, "c", {}, done); });
    api->subscribe(
        {.consumer_arn = consumer.value().arn, .shard_id = first_shard, .gate = std::move(gate)}, stop,
        [&](Page page) { pages.push_back(std::move(page)); },
        [&](Result<void> result) { end = std::move(result); });
  }

  VirtualLoop loop;
  SimulatedKinesis kinesis{loop};
  std::string arn = kinesis.create_stream("s");
  std::unique_ptr<SimulatedClient> api = kinesis.connect();
  std::vector<Page> pages;
  std::optional<Result<void>> end;
};

TEST_F(Simulated, PollsWhatWasPutThroughTheEndOfAShard) {
  kinesis.script({.kind = Fault::Kind::partial_put, .entries = {1}});
  const auto outcomes = put({{"one", "a"}, {"two", "b"}}).value();
  EXPECT_EQ(outcomes[1].error.value().code(), ErrorCode::throttled);
  kinesis.split("s", first_shard);

  const Page page = poll(iterator(arn, Position::oldest()).value()).value();
  ASSERT_EQ(page.records.size(), 1U);
  EXPECT_EQ(page.records[0].data(), "one");
  EXPECT_EQ(page.records[0].sequence_number(), outcomes[0].sequence_number);
  EXPECT_TRUE(page.shard_end());
  EXPECT_EQ(page.children.size(), 2U);
}

TEST_F(Simulated, LateRequestLandsAfterItsTimeout) {
  kinesis.script({.kind = Fault::Kind::silence, .delay = 15s});
  EXPECT_TRUE(put({{"one", "a"}}).error().context().may_have_applied);
  EXPECT_TRUE(kinesis.records("s").empty());
  loop.run_for(6s);
  EXPECT_EQ(kinesis.records("s").size(), 1U);
}

TEST_F(Simulated, DescribeRetriesWhatCanPass) {
  kinesis.script({.kind = Fault::Kind::throttle, .times = 3});
  EXPECT_EQ(await<StreamInfo>([&](auto done) { api->describe("s", {}, done); }).value().arn, arn);
  EXPECT_EQ(kinesis.counts().calls, 4U);
}

TEST_F(Simulated, DynamoDbStreamHasNoLagAndReportsTrimming) {
  const std::string table = kinesis.create_dynamodb_stream("t");
  const LocalRecord record = kinesis.put("dynamodb:t", "k", "change");
  EXPECT_FALSE(poll(iterator(table, Position::oldest()).value()).value().lag);
  kinesis.advance_clock(25h);
  EXPECT_EQ(iterator(table, Position::at(record.sequence_number)).error().code(), ErrorCode::trimmed);
  EXPECT_TRUE(iterator(table, Position::oldest()));
}

TEST_F(Simulated, SubscriptionDeliversNewRecordsAndEndsAfterFiveMinutes) {
  subscribe();
  loop.run_for(1s);
  kinesis.put("s", "k", "one");
  loop.run_for(100ms);
  EXPECT_EQ(pages.back().records.size(), 1U);
  ASSERT_TRUE(loop.run_until([&] { return end.has_value(); }, 5min));
  EXPECT_TRUE(*end);
  EXPECT_NEAR(pages.size(), 61, 2);
}

TEST_F(Simulated, SilenceEndsASubscriptionButWaitingAtTheGateDoesNot) {
  kinesis.script({.kind = Fault::Kind::silence, .operation = "SubscribeToShard", .after_events = 1});
  const auto gate = std::make_shared<ManualGate>();
  subscribe(gate);
  loop.run_for(2min);
  ASSERT_EQ(gate->waiting.size(), 1U);
  EXPECT_TRUE(pages.empty() && !end);
  gate->waiting[0](nullptr);
  loop.run_for(31s);
  EXPECT_EQ(pages.size(), 1U);
  EXPECT_EQ(end.value().error().code(), ErrorCode::timeout);
}

TEST_F(Simulated, StopEndsASubscriptionWithNoCallback) {
  const std::stop_source stop;
  subscribe({}, stop.get_token());
  loop.run_for(1s);
  stop.request_stop();
  loop.run_for(1min);
  EXPECT_EQ(pages.size(), 1U);
  EXPECT_FALSE(end);
  EXPECT_EQ(kinesis.open_subscriptions(), 0U);
}

}  // namespace
}  // namespace weir::test
