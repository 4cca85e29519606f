#include "model/service.hpp"

#include <gtest/gtest.h>

#include "base/hash_math.hpp"
#include "base/random.hpp"
#include "base/time.hpp"
#include "model/script.hpp"
#include "model/subscription.hpp"

namespace weir::model {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::string first = shard_id_of(0);

template <class T>
std::string refusal(const Result<T>& result) {
  return result ? "none" : result.error().context().service_code;
}

struct Model : testing::Test {
  Stream& stream() { return *service.find("s", now).value(); }
  std::string put(std::size_t bytes = 1) {
    return put_directly(service, stream(), {std::string(bytes - 1, 'x'), "k"}).sequence_number;
  }
  // How many of `count` records of this size the quota lets in.
  std::ptrdiff_t offer(std::size_t count, std::size_t bytes) {
    const std::string data(bytes - 1, 'x');
    const auto receipts = service.put(stream(), std::vector(count, PutEntry{data, "k"})).value();
    return std::ranges::count(receipts, Receipt::Outcome::stored, &Receipt::outcome);
  }
  Result<std::string> iterator(const Position& from = {}) {
    return service.get_iterator(stream(), first, from);
  }
  Result<Poll> poll(const std::string& at, std::size_t limit = 10'000) {
    return service.get_records(at, limit, now);
  }
  std::vector<std::size_t> listed(ShardFilter filter = {}) {
    std::vector<std::size_t> indexes;
    for (const Shard& shard : stream().list(filter)) indexes.push_back(*index_of_shard(shard.id));
    return indexes;
  }
  auto subscribe() {
    if (stream().consumers.empty()) service.register_consumer(stream(), "c").value();
    return Subscription::open(service, stream().consumers[0]->info.arn, first, {}, now);
  }

  Timestamp now{1'800'000'000s};
  Service service{{.quotas = true}};
  std::shared_ptr<Stream> created = create_directly(service, "s", {.max_record_bytes = 10 * mebibyte}, now);
};

TEST(SequenceNumbers, RiseWithTheOrdinalAndHoldTheShardIndexWhereKclLooks) {
  std::uint64_t seed = 1;
  for (std::uint64_t round = 0; round < 500; ++round) {
    const std::size_t index = next_random(seed) % 100'000;
    const Ordinal ordinal = next_random(seed) >> (28 + round % 36);
    const SequenceNumbers numbers{1'800'000'000'000 + round, index};
    const std::string text = numbers.text(ordinal);
    ASSERT_NE(text[0], '0');
    ASSERT_LT(text, SequenceNumbers(1'800'000'000'000 + round, 0).text(ordinal + 1));
    ASSERT_EQ(numbers.parse(text), ordinal);
    std::uint64_t low_bits = 0;
    for (const char digit : text) low_bits = low_bits * 10 + (digit - '0');
    ASSERT_EQ(low_bits >> 4 & UINT32_MAX, index);
  }
}

TEST_F(Model, ShardTakesAThousandRecordsOrOneMebibyteASecond) {
  EXPECT_EQ(offer(500, 1) + offer(500, 1) + offer(500, 1), 1000);
  now += 100ms;
  EXPECT_EQ(offer(500, 1), 100);
  now += 1min;
  EXPECT_EQ(offer(9, mebibyte / 8), 8);
}

TEST_F(Model, LargeRecordLeavesADebt) {
  EXPECT_EQ(offer(1, 4 * mebibyte), 1);
  now += 2900ms;
  EXPECT_EQ(offer(1, 1), 0);
  now += 200ms;
  EXPECT_EQ(offer(1, 1), 1);
}

TEST_F(Model, ShardAnswersFivePollsASecondAndNoneForFiveSecondsAfterTenMebibytes) {
  const std::string start = iterator().value();
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(poll(start));
  EXPECT_EQ(refusal(poll(start)), "ProvisionedThroughputExceeded");
  for (int i = 0; i < 11; ++i) put(mebibyte);
  now += 1s;
  const Poll big = poll(start).value();
  EXPECT_EQ(big.slice.bytes, 10 * mebibyte);
  EXPECT_EQ(big.slice.lag, 1s);
  now += 4990ms;
  EXPECT_FALSE(poll(big.next_iterator));
  now += 11ms;
  EXPECT_EQ(poll(big.next_iterator).value().slice.lag, 0s);
}

TEST_F(Model, ControlPlaneRatesAreForTheAccountOrForEachStream) {
  for (int i = 0; i < 5; ++i)
    EXPECT_TRUE(service.admit("SplitShard", "a", now) && service.admit("ListStreamConsumers", "a", now));
  EXPECT_EQ(refusal(service.admit("SplitShard", "b", now)), "LimitExceeded");
  EXPECT_FALSE(service.admit("ListStreamConsumers", "a", now));
  EXPECT_TRUE(service.admit("ListStreamConsumers", "b", now));
  EXPECT_TRUE(service.admit("SplitShard", "b", now + 200ms));
}

TEST_F(Model, RetentionRemovesRecordsAndThenClosedShardsAndRaisingItRevivesNothing) {
  const std::string old = put();
  now += 2h;
  put();
  stream().split(first, {}).value();
  now += 23h;
  stream().info.retention = 48h;
  EXPECT_EQ(poll(iterator(Position::at(old)).value()).value().slice.records.size(), 1U);
  now += 26h;
  EXPECT_EQ(listed(), (std::vector<std::size_t>{1, 2}));
  EXPECT_EQ(refusal(iterator()), "ResourceNotFound");
  service.sweep(now);
  EXPECT_EQ(service.stored_bytes(), 0U);
}

TEST_F(Model, FiltersListTheShardsOfATime) {
  using enum ShardFilter::Kind;
  using Indexes = std::vector<std::size_t>;
  stream().split(first, {}).value();
  now += 1h;
  stream().merge(shard_id_of(2), shard_id_of(1)).value();
  EXPECT_EQ(listed({open_at}), Indexes{0});
  EXPECT_EQ(listed({open_at, now - 1min}), (Indexes{1, 2}));
  EXPECT_EQ(listed({open_since, now - 1min}), (Indexes{1, 2, 3}));
  EXPECT_EQ(listed({open_at, Timestamp::max()}), Indexes{3});
}

TEST_F(Model, ScalingLeavesEqualShardsThatCoverTheHashSpace) {
  for (const std::size_t count : {2, 3, 6, 5, 7, 4, 1}) {
    stream().scale(count);
    const std::vector<Shard> open = stream().open_shards();
    ASSERT_EQ(open.size(), count);
    Uint128 next = 0;
    for (const Shard& shard : open) {
      EXPECT_TRUE(to_number(shard.range->first) == next);
      EXPECT_NEAR(static_cast<double>(shard.range->last.high - shard.range->first.high), 0x1p64 / count, 1e6);
      next = to_number(shard.range->last) + 1;
    }
    EXPECT_TRUE(next == 0);
  }
  EXPECT_EQ(refusal(stream().merge(first, first)), "InvalidArgument");
}

TEST_F(Model, RecreatedStreamKnowsNothingOfTheOldOne) {
  const std::string number = put(), old_iterator = iterator().value();
  service.delete_stream(stream(), false).value();
  create_directly(service, "s", {}, now);
  put();
  EXPECT_GT(stream().info.created, created->info.created);
  EXPECT_EQ(refusal(iterator(Position::at(number))), "InvalidArgument");
  EXPECT_EQ(refusal(poll(old_iterator)), "ResourceNotFound");
}

TEST_F(Model, SubscriptionCanBeTakenOverOnlyAfterFiveSeconds) {
  const auto older = subscribe().value();
  EXPECT_EQ(refusal(subscribe()), "LimitExceeded");
  now += 4s;
  EXPECT_EQ(refusal(subscribe()), "ResourceInUse");
  now += 1s;
  const auto newer = subscribe().value();
  EXPECT_EQ(refusal(older->step(now)), "ResourceInUse");
  service.deregister_consumer(service.find_consumer("s", "c", now).value());
  EXPECT_EQ(refusal(newer->step(now)), "ResourceNotFound");
}

TEST_F(Model, SubscriptionFlowsAtTwoMebibytesASecond) {
  for (int i = 0; i < 60; ++i) put(mebibyte / 4);
  const auto subscription = subscribe().value();
  std::size_t bytes = 0;
  for (const Timestamp end = now + 5s; now < end;) {
    const Subscription::Step step = subscription->step(now).value();
    if (step.event) bytes += step.event->slice.bytes;
    now = step.wait_until.value_or(now);
  }
  EXPECT_EQ(bytes, 12 * mebibyte);  // With the first second's allowance.
}

}  // namespace
}  // namespace weir::model
