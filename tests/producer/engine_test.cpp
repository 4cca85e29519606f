#include <algorithm>

#include "base/text.hpp"
#include "codec/unpack.hpp"
#include "producer/rig.hpp"

namespace weir::test {
namespace {

using Kind = Fault::Kind;

Fault failing_entries(std::vector<int> entries, std::string error_type = {}) {
  return {.kind = Kind::partial_put, .error_type = std::move(error_type), .entries = std::move(entries)};
}

Fault failing_puts(Kind kind, int times = 1, std::string error_type = {}) {
  return {.kind = kind, .operation = "PutRecords", .times = times, .error_type = std::move(error_type)};
}

std::vector<std::size_t> request_sizes(const Rig& rig) {
  std::vector<std::size_t> sizes;
  for (const SimulatedCall& call : rig.kinesis.calls()) {
    if (call.operation == "PutRecords") sizes.push_back(call.records);
  }
  std::ranges::sort(sizes);
  return sizes;
}

void expect_results_name_their_places(Rig& rig) {
  const std::vector<Seen> seen = rig.read();
  ASSERT_EQ(seen.size(), rig.results.size());
  for (const Seen& record : seen) {
    const PutResult& result = rig.results.at(std::stoul(record.data)).value();
    EXPECT_EQ(std::tie(result.shard_id, result.sequence_number, result.sub_sequence_number),
              std::tie(record.shard_id, record.sequence_number, record.sub_sequence_number));
  }
}

TEST(Batching, LingersThenSendsOneRequest) {
  Rig rig;
  rig.start(2, {.linger = 200ms});
  for (int i = 0; i < 10; ++i) rig.put(cat("k", i), cat(i));
  rig.loop.run_for(190ms);
  EXPECT_TRUE(request_sizes(rig).empty());
  rig.loop.run_for(30ms);
  EXPECT_EQ(request_sizes(rig), std::vector<std::size_t>{10});
  expect_results_name_their_places(rig);
}

TEST(Batching, SplitsAtFiveHundredRecords) {
  Rig rig;
  rig.start(1);
  for (int i = 0; i < 501; ++i) rig.put(cat("k", i), "x");
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(request_sizes(rig), (std::vector<std::size_t>{1, 500}));
}

TEST(Batching, CountsKeysTowardsTheRequestLimit) {
  Rig rig;
  rig.start(1, {.max_buffered_bytes = 256 * mebibyte, .max_request_bytes = 10 * mebibyte});
  const std::string data(mebibyte / 2, 'x');
  for (int i = 0; i < 20; ++i) rig.put(cat("k", i), data);
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(request_sizes(rig), (std::vector<std::size_t>{1, 19}));
}

TEST(Batching, CountsFramingAndDigestTowardsAnAggregate) {
  // Magic 4, key table 3, two members of 208, the tag 8, digest 16, and the outer key 1.
  constexpr std::size_t exact = 448;
  for (const std::size_t limit : {exact, exact - 1}) {
    Rig rig;
    rig.start(1, {.aggregate = true, .max_aggregate_bytes = limit});
    rig.put("k", std::string(200, 'a'));
    rig.put("k", std::string(200, 'b'));
    EXPECT_TRUE(rig.flush().ok());
    EXPECT_EQ(rig.stats().stored_entries, limit == exact ? 1U : 2U);
    EXPECT_EQ(rig.kinesis.counts("PutRecords").bytes, limit == exact ? exact : 402);
  }
}

TEST(Batching, FailsOnlyTheOversizedOrInvalidRecordAndAtOnce) {
  Rig rig;
  rig.start(1);
  for (int i = 0; i < 10; ++i) rig.put("k", i == 4 ? std::string(mebibyte, 'x') : cat(i));
  rig.put(std::string(257, 'k'), "long key");
  rig.put("k", std::string(11 * mebibyte, 'x'));
  rig.loop.run_for(0ms);
  for (const std::size_t bad : {4, 10, 11}) {
    ASSERT_TRUE(rig.results[bad]) << bad;
    EXPECT_EQ(rig.results[bad]->stored, Stored::no);
    EXPECT_EQ(rig.results[bad]->attempts, 0);
  }
  EXPECT_EQ(rig.results[4]->error->cause(),
            "the record has 1048577 bytes with its key, and the limit is 1048576");
  EXPECT_EQ(rig.flush().stored, 9U);
  EXPECT_EQ(rig.read_key("k"), "012356789");
}

TEST(Batching, UsesARaisedRecordLimitEvenBeyondTheBuffer) {
  Rig rig;
  rig.kinesis.create_stream("s", StreamSettings{.max_record_bytes = 4 * mebibyte});
  rig.start(0, {.aggregate = true, .max_buffered_bytes = mebibyte});
  rig.put("k", std::string(4 * mebibyte - 1, 'x'));
  EXPECT_FALSE(rig.try_put({"other", "x"}));
  EXPECT_TRUE(rig.flush().ok());
}

TEST(Batching, WritesSeveralStreamsAndFailsOnlyTheMissingOne) {
  Rig rig;
  rig.kinesis.create_stream("other");
  rig.start(1);
  for (const char* stream : {"", "other", "typo"})
    ASSERT_TRUE(rig.try_put({.partition_key = "k", .data = "x", .stream = stream}));
  EXPECT_EQ(rig.flush().stored, 2U);
  EXPECT_EQ(rig.read("other").size(), 1U);
  EXPECT_EQ(rig.results[2]->error->code(), ErrorCode::not_found);

  rig.kinesis.create_stream("typo");
  ASSERT_TRUE(rig.try_put({.partition_key = "k", .data = "x", .stream = "typo"}));
  EXPECT_EQ(rig.flush().stored, 3U);
}

TEST(Batching, SpreadsKeylessRecordsAndHonoursExplicitHashKeys) {
  for (const bool aggregate : {false, true}) {
    Rig rig;
    rig.start(4, {.aggregate = aggregate});
    for (int i = 0; i < 1000; ++i) rig.put("", cat(i));
    for (int i = 1000; i < 1010; ++i)
      ASSERT_TRUE(rig.try_put({i % 2 == 0 ? "" : "a", cat(i), HashKey::max()}));
    EXPECT_TRUE(rig.flush().ok());
    expect_results_name_their_places(rig);
    std::map<std::string, int> per_shard;
    for (const auto& result : rig.results) ++per_shard[result->shard_id];
    for (const Shard& shard : rig.kinesis.shards("s")) EXPECT_GT(per_shard[shard.id], 180);
    for (std::size_t i = 1000; i < 1010; ++i) EXPECT_EQ(rig.results[i]->shard_id, "shardId-000000000003");
  }
}

TEST(Retries, ResendsOnlyTheFailedEntries) {
  Rig rig;
  rig.start(1);
  rig.kinesis.script(failing_entries({2, 5, 8}));
  rig.kinesis.script(failing_entries({2}, "AccessDeniedException"));
  for (int i = 0; i < 10; ++i) rig.put(cat("k", i), cat(i));
  const FlushResult flushed = rig.flush();
  EXPECT_EQ(flushed.stored, 9U);
  EXPECT_EQ(flushed.failed, 1U);
  EXPECT_EQ(flushed.error->code(), ErrorCode::access_denied);
  EXPECT_EQ(rig.read().size(), 9U);
  EXPECT_EQ(rig.results[0]->attempts, 1);
  EXPECT_EQ(rig.results[5]->attempts, 2);
  EXPECT_FALSE(rig.results[5]->may_be_duplicated);
  const PutResult& failed = *rig.results[8];
  EXPECT_EQ(failed.stored, Stored::no);
  ASSERT_EQ(failed.history.size(), 2U);
  EXPECT_EQ(failed.history[0].cause.code(), ErrorCode::throttled);
  EXPECT_EQ(rig.stats().retried_records, 3U);
}

TEST(Retries, KeepsAKeysOrderThroughThrottlingUnlessToldNotTo) {
  Rig ordered;
  ordered.start(1);
  Fault second_request = failing_entries({0});
  second_request.skip = 1;
  ordered.kinesis.script(second_request);
  for (const char* value : {"1", "2", "3"}) ordered.put("k", value);
  ordered.put("other", "x");
  EXPECT_TRUE(ordered.flush().ok());
  EXPECT_EQ(ordered.results[1]->attempts, 2);
  EXPECT_EQ(ordered.read_key("k"), "123");
  EXPECT_LT(ordered.results[3]->sequence_number, ordered.results[1]->sequence_number);

  Rig unordered;
  unordered.start(1, {.ordered = false});
  unordered.kinesis.script(failing_entries({1}));
  for (const char* value : {"1", "2", "3"}) unordered.put("k", value);
  EXPECT_TRUE(unordered.flush().ok());
  EXPECT_EQ(unordered.read_key("k"), "132");
}

TEST(Retries, APermanentFailureTakesTheKeysSuccessorsWithIt) {
  Rig rig;
  rig.start(1);
  rig.kinesis.script(failing_entries({0}, "AccessDeniedException"));
  rig.put("k", "1");
  rig.put("k", "2");
  rig.put("other", "x");
  rig.engine->flush();
  rig.put("k", "still lingering");
  rig.loop.run_for(1s);
  EXPECT_EQ(rig.read().size(), 1U);
  EXPECT_TRUE(rig.results[3]->error->cause().starts_with("an earlier record of this key failed"));
  EXPECT_EQ(rig.stats().failed_records, 3U);
}

TEST(Retries, ALostReplyIsResentAndTheResultSaysSo) {
  Rig rig;
  rig.start(1);
  rig.kinesis.script(failing_puts(Kind::store_then_hang_up));
  rig.put("k", "1");
  rig.put("k", "2");
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(rig.read_key("k"), "112");
  EXPECT_TRUE(rig.results[0]->may_be_duplicated);
  EXPECT_FALSE(rig.results[1]->may_be_duplicated);
}

TEST(Retries, WaitsOutWhatAnOperatorCanMendAndSaysSo) {
  for (const char* error_type :
       {"ExpiredTokenException", "KMSDisabledException", "KMSAccessDeniedException"}) {
    Rig rig;
    rig.start(1);
    rig.kinesis.script(failing_puts(Kind::error, Fault::always, error_type));
    rig.put("k", "1");
    EXPECT_EQ(rig.flush(1min).pending, 1U) << error_type;
    EXPECT_EQ(rig.stats().bottleneck, Bottleneck::errors);
    EXPECT_LT(rig.stats().requests, 70U);
    EXPECT_FALSE(rig.warnings.empty());
    rig.kinesis.clear_faults();
    EXPECT_TRUE(rig.flush().ok());
  }
}

TEST(Retries, RecordsExpireWithTheirCauseAndHistory) {
  Rig rig;
  rig.start(1, {.record_lifetime = 2s});
  rig.kinesis.script(failing_puts(Kind::hang_up, Fault::always));
  for (int i = 0; i < 100; ++i) rig.put(cat("k", i), "x");
  const FlushResult early = rig.flush(1s);
  EXPECT_EQ(early.pending, 100U);
  EXPECT_TRUE(early.error->cause().starts_with("100 records are still waiting; the last error was"));
  EXPECT_EQ(rig.flush(1500ms).pending, 0U);
  for (const auto& result : rig.results) {
    EXPECT_EQ(result->error->code(), ErrorCode::timeout);
    EXPECT_GT(result->attempts, 2);
    EXPECT_EQ(result->history.at(0).cause.code(), ErrorCode::network);
    EXPECT_EQ(result->history.at(0).times, result->attempts);
  }
  EXPECT_EQ(rig.stats().buffered_bytes, 0U);
}

TEST(Retries, ClosingTellsUnsentRecordsFromUnconfirmedOnes) {
  Rig rig;
  rig.start(1);
  rig.kinesis.script(failing_puts(Kind::silence));
  rig.put("k", "in flight");
  rig.put("k", "behind it");
  rig.flush(1s);
  rig.put("other", "lingering");
  rig.close();
  EXPECT_EQ(rig.results[0]->stored, Stored::maybe);
  EXPECT_EQ(rig.results[1]->stored, Stored::no);
  EXPECT_EQ(rig.results[2]->stored, Stored::no);
  EXPECT_EQ(rig.results[2]->error->code(), ErrorCode::closed);
}

TEST(Retries, AFlushDoesNotWaitForLaterRecords) {
  Rig rig;
  rig.start(1, {.linger = 1h});
  rig.put("k", "1");
  const std::uint32_t round = rig.engine->flush();
  rig.put("k", "2");
  rig.loop.run_for(1s);
  EXPECT_TRUE(rig.engine->flush_result(round).ok());
  EXPECT_EQ(rig.stats().pending_records, 1U);
}

TEST(Aggregation, NeverMixesShardsAndNumbersTheMembers) {
  Rig rig;
  rig.start(3, {.aggregate = true});
  for (int i = 0; i < 300; ++i) rig.put(cat("k", i % 40), cat(i));
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(rig.stats().stored_entries, 3U);
  expect_results_name_their_places(rig);
}

TEST(Aggregation, ResendsAWholeAggregateThatASplitMisplaced) {
  Rig rig;
  rig.start(1, {.aggregate = true});
  rig.kinesis.split("s", "shardId-000000000000");
  std::vector<std::string> keys;
  for (int i = 0; i < 10; ++i) rig.put(keys.emplace_back(rig.key_in(i < 6 ? 0 : 1, i)), "1");
  rig.engine->flush();
  for (const std::string& key : keys) rig.put(key, "2");
  EXPECT_TRUE(rig.flush().ok());
  for (const std::string& key : keys) EXPECT_EQ(rig.read_key(key), "12");
  EXPECT_EQ(rig.stats().misplaced_records, 10U);
  EXPECT_EQ(rig.stats().shard_map_refreshes, 1U);

  // Our reader drops that copy on its default settings too.
  const std::vector<LocalRecord> stored = rig.kinesis.records("s", "shardId-000000000001");
  std::vector records{Record{{.data = stored.at(0).data}}};
  EXPECT_EQ(
      unpack_aggregates(records, {.shard_range = rig.kinesis.open_shards("s")[0].range}).dropped_records,
      10U);
}

TEST(Aggregation, GoesOnWritingWhileTheShardMapIsRefreshed) {
  Rig rig;
  rig.start(1, {.aggregate = true});
  rig.kinesis.split("s", "shardId-000000000000");
  rig.kinesis.script({.kind = Kind::delay, .operation = "ListShards", .delay = 5s});
  rig.put(rig.key_in(0), "held");
  rig.put(rig.key_in(1), "held");
  EXPECT_EQ(rig.flush(1s).pending, 2U);
  for (int i = 1; i <= 10; ++i) rig.put(rig.key_in(i % 2, i), "x");
  EXPECT_EQ(rig.flush(1s).stored, 10U);
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(rig.read().size(), 12U);
}

TEST(Aggregation, AMergeResendsNothing) {
  Rig rig;
  rig.start(2, {.aggregate = true});
  rig.kinesis.merge("s", "shardId-000000000000", "shardId-000000000001");
  for (int i = 0; i < 20; ++i) rig.put(cat("k", i), cat(i));
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(rig.stats().retried_records, 0U);
  expect_results_name_their_places(rig);
}

TEST(Aggregation, TurnsToPlainRecordsWhenTheServicePlacesThem) {
  Rig rig;
  rig.kinesis.create_stream("s", StreamSettings{.shards = std::nullopt});
  rig.start(0, {.aggregate = true});
  rig.kinesis.set_service_placement("s", true);
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < 40; ++i) rig.put(cat("k", i), cat(rig.results.size()));
    EXPECT_TRUE(rig.flush().ok());
    rig.loop.run_for(1s);
  }
  expect_results_name_their_places(rig);
  EXPECT_GT(rig.stats().misplaced_records, 0U);
  EXPECT_GT(rig.stats().stored_entries, 300U);
  EXPECT_TRUE(rig.warnings.at(0).contains("unaggregated"));
}

TEST(Aggregation, IsLeftOutWhereTheShardsMayNotBeListed) {
  for (const char* operation : {"ListShards", "DescribeStreamSummary"}) {
    Rig rig;
    rig.kinesis.script({.kind = Kind::error,
                        .operation = operation,
                        .times = Fault::always,
                        .error_type = "AccessDeniedException"});
    rig.start(2, {.aggregate = true});
    rig.kinesis.script(failing_entries({0}));
    for (int i = 0; i < 20; ++i) rig.put(cat("k", i % 5), cat(i));
    EXPECT_TRUE(rig.flush().ok());
    EXPECT_EQ(rig.kinesis.records("s").size(), 20U);
    EXPECT_EQ(rig.warnings.size(), 1U);
  }
}

TEST(Aggregation, APayloadThatLooksLikeAnAggregateComesBackAsItWas) {
  Rig rig;
  rig.start(1, {.aggregate = true});
  const std::string payload = "\xF3\x89\x9A\xC2 and then at least sixteen bytes";
  rig.put("k", payload);
  EXPECT_TRUE(rig.flush().ok());
  const LocalRecord stored = rig.kinesis.records("s").at(0);
  std::vector records{Record{{.data = stored.data}}};
  unpack_aggregates(records, {});
  EXPECT_EQ(records.at(0).data(), payload);
  EXPECT_EQ(records.at(0).fault(), RecordFault::none);
}

TEST(Aggregation, OurAggregateCopiedToOtherShardsIsNotDropped) {
  Rig source;
  source.start(1, {.aggregate = true});
  for (int i = 0; i < 20; ++i) source.put(cat("k", i), "x");
  source.flush();
  const LocalRecord original = source.kinesis.records("s").at(0);

  Rig copy;
  copy.start(2);
  copy.put(original.partition_key, original.data);
  copy.flush();
  const LocalRecord stored = copy.kinesis.records("s").at(0);
  std::vector records{Record{{.data = stored.data}}};
  EXPECT_GT(unpack_aggregates(records, {.shard_range = copy.kinesis.shards("s")[0].range}).stray_records, 0U);
  EXPECT_EQ(records.size(), 20U);
}

TEST(LargePayloads, KeepTheirPlaceInTheKeysOrderThroughS3Errors) {
  Rig rig;
  int failures_left = 3;
  rig.start(1, {.aggregate = true},
            [&](const std::string&, const std::string& payload, std::stop_token, Callback<std::string> done) {
              Result<std::string> pointer = cat("<", payload.size(), ">");
              if (payload == "denied") pointer = fail(ErrorCode::access_denied, "no");
              if (pointer && failures_left-- > 0) pointer = fail(ErrorCode::unavailable, "slow down");
              rig.loop.post([done = std::move(done), pointer]() mutable { done(pointer); });
            });
  rig.put("k", "1");
  ASSERT_TRUE(rig.try_put({"k", std::string(12 * mebibyte, 'x')}, true));
  rig.put("k", "3");
  EXPECT_TRUE(rig.flush().ok());
  EXPECT_EQ(rig.read_key("k"), "1<12582912>3");
  EXPECT_EQ(rig.results[1]->history.at(0).times, 3);

  ASSERT_TRUE(rig.try_put({"k", "denied"}, true));
  rig.put("k", "behind it");
  EXPECT_EQ(rig.flush().failed, 2U);
}

}  // namespace
}  // namespace weir::test
