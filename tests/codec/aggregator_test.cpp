#include <gtest/gtest.h>

#include <map>

#include "base/text.hpp"
#include "codec/samples.hpp"
#include "weir/aggregation.hpp"

namespace weir {
namespace {

using test::error_of;

struct Built {
  std::string data;
  std::string partition_key;
  HashKey hash;

  std::size_t size() const { return data.size() + partition_key.size(); }
  std::vector<Record> members() const { return deaggregate(std::vector{Record{{.data = data}}}); }
};

Aggregator collecting(std::vector<Built>& built, AggregatorOptions options = {}) {
  return Aggregator{[&](const Aggregate& aggregate) {
                      built.push_back({std::string{aggregate.data}, std::string{aggregate.partition_key},
                                       aggregate.explicit_hash_key});
                    },
                    std::move(options)};
}

HashKey place_of(const Record& record) {
  return HashKey::parse(record.explicit_hash_key()).value_or(hash_key_of(record.partition_key()));
}

TEST(Aggregator, WritesTheSameBytesAsAwsKinesisAgg) {
  const Json vectors = test::read_vectors("kpl-vectors.json");
  for (const Json& vector : vectors.items()) {
    std::vector<Built> built;
    Aggregator aggregator = collecting(built, {.shard_ranges = {HashRange{}}});
    for (const Json& record : vector["user_records"].items()) {
      aggregator.add({*record["data_base64"].bytes(), record["partition_key"].text(),
                      HashKey::parse(record["explicit_hash_key"].text())});
    }
    const std::size_t predicted = aggregator.buffered_bytes();
    aggregator.flush();
    ASSERT_EQ(built.size(), 1U);
    EXPECT_EQ(to_base64(built[0].data), vector["aggregated_base64"].text()) << vector["name"].text();
    EXPECT_EQ(built[0].partition_key, vector["outer_partition_key"].text());
    EXPECT_EQ(built[0].size(), predicted);
  }
}

TEST(Aggregator, FillsToTheByteAndHandsOverAtOnce) {
  const std::string data(200, 'x');
  // Magic 4, key table 5, two members of 208, digest 16, and the outer key 3.
  constexpr std::size_t two_records = 444;
  for (const std::size_t limit : {two_records, two_records - 1}) {
    std::vector<Built> built;
    Aggregator aggregator = collecting(built, {.max_bytes = limit});
    aggregator.add({data, "key"});
    aggregator.add({data, "key"});
    EXPECT_EQ(built.size(), limit == two_records ? 0U : 1U);
    EXPECT_EQ(aggregator.buffered_records(), limit == two_records ? 2U : 1U);
    aggregator.flush();
    EXPECT_EQ(built.at(0).size(), limit == two_records ? two_records : two_records - 208);
  }
}

TEST(Aggregator, NeverMixesKeysWithoutShardRanges) {
  std::vector<Built> built;
  Aggregator aggregator = collecting(built);
  for (const char* key : {"a", "b", "a", "c", "b"}) aggregator.add({"v", key});
  aggregator.flush();
  ASSERT_EQ(built.size(), 3U);
  for (const Built& aggregate : built) {
    EXPECT_EQ(aggregate.hash, hash_key_of(aggregate.partition_key));
    for (const Record& record : aggregate.members())
      EXPECT_EQ(record.partition_key(), aggregate.partition_key);
  }
}

TEST(Aggregator, RefusesWhatCannotBeSentAndKeepsTheRest) {
  std::vector<Built> built;
  Aggregator aggregator = collecting(built, {.max_bytes = 2000});
  aggregator.add({"kept", "a"});
  const std::string large(2000, 'x');
  EXPECT_EQ(error_of([&] { aggregator.add(std::vector<PutEntry>{{"v", "a"}, {large, "a"}}); }).code(),
            ErrorCode::limit_exceeded);
  for (const std::string& key : {std::string{}, std::string(257, 'k'), std::string{"\xFF"}}) {
    EXPECT_EQ(error_of([&] { aggregator.add({"v", key}); }).code(), ErrorCode::invalid_argument);
  }
  std::string longest_key;
  for (int i = 0; i < 256; ++i) longest_key += "鍵";
  aggregator.add({"v", longest_key});
  EXPECT_EQ(aggregator.buffered_records(), 2U);
  EXPECT_EQ(error_of([&] { collecting(built, {.shard_ranges = {{}, {{1, 0}, {2, 0}}}}); }).code(),
            ErrorCode::invalid_argument);
}

TEST(Aggregator, OffersAnAggregateAgainAfterItsCallbackThrew) {
  std::size_t calls = 0;
  Aggregator aggregator{[&](const Aggregate&) {
    if (++calls == 1) throw Error{ErrorCode::network, "down"};
  }};
  aggregator.add({"v", "a"});
  EXPECT_THROW(aggregator.flush(), Error);
  aggregator.flush();
  aggregator.flush();
  EXPECT_EQ(calls, 2U);
}

TEST(Aggregator, RandomRecordsComeBackInKeyOrderWithinLimitsAndRanges) {
  // The gap between the ranges stands for a shard that the caller left out.
  const std::vector<HashRange> ranges{{{}, {UINT64_MAX / 3, 0}}, {{UINT64_MAX / 2, 0}, HashKey::max()}};
  for (std::uint64_t round = 1; round <= 30; ++round) {
    SCOPED_TRACE(round);
    std::uint64_t seed = round;
    const AggregatorOptions options{.max_bytes = 400 + next_random(seed) % 5000,
                                    .shard_ranges = ranges,
                                    .max_buffered_bytes = round % 2 == 0 ? 8000U : 1U << 20};
    std::vector<std::string> texts(800);
    std::vector<PutEntry> entries;
    std::map<std::string, std::vector<std::string>> expected;
    for (std::size_t i = 0; i < texts.size(); i += 2) {
      const std::uint64_t key = next_random(seed) % (round * 8);
      texts[i] = test::random_bytes(next_random(seed) % 300, seed);
      texts[i + 1] = cat("é", key);
      entries.push_back({texts[i], texts[i + 1]});
      if (key % 4 == 0) entries.back().explicit_hash_key = hash_key_of(cat(key));
      expected[texts[i + 1]].push_back(texts[i]);
    }
    std::vector<Built> built;
    Aggregator aggregator = collecting(built, options);
    aggregator.add(entries);
    EXPECT_LE(aggregator.buffered_bytes(), options.max_buffered_bytes);
    aggregator.flush();
    EXPECT_EQ(aggregator.buffered_bytes(), 0U);

    std::map<std::string, std::vector<std::string>> actual;
    for (const Built& aggregate : built) {
      ASSERT_LE(aggregate.size(), options.max_bytes);
      HashRange allowed{aggregate.hash, aggregate.hash};
      for (const HashRange& range : ranges) allowed = range.contains(aggregate.hash) ? range : allowed;
      for (const Record& record : aggregate.members()) {
        ASSERT_TRUE(allowed.contains(place_of(record)));
        actual[std::string{record.partition_key()}].emplace_back(record.data());
      }
    }
    ASSERT_EQ(actual, expected);
  }
}

TEST(Events, ReadsLambdaFirehoseAnalyticsAndGetRecords) {
  for (
      const char* json : {
          R"({"Records":[{"eventID":"shardId-7:123","eventSourceARN":"arn:s","kinesis":{"partitionKey":"k",
               "sequenceNumber":"123","data":"aGk=","approximateArrivalTimestamp":1700000000.25}}]})",
          R"({"sourceKinesisStreamArn":"arn:s","records":[{"recordId":"r","data":"aGk=","kinesisRecordMetadata":
               {"shardId":"shardId-7","partitionKey":"k","sequenceNumber":"123",
               "approximateArrivalTimestamp":1700000000250}}]})",
          R"({"streamArn":"arn:s","records":[{"recordId":"r","data":"aGk=","kinesisStreamRecordMetadata":
               {"shardId":"shardId-7","partitionKey":"k","sequenceNumber":"123",
               "approximateArrivalTimestamp":1700000000250}}]})",
          ("\xEF\xBB\xBF{\"Records\":[\r\n"
           R"({"Data":"aGk=","PartitionKey":"k","SequenceNumber":"123",
               "ApproximateArrivalTimestamp":"2023-11-14T23:13:20.250000+01:00"}]})"),
          R"({"Data":"aGk=","PartitionKey":"k","SequenceNumber":"123","ApproximateArrivalTimestamp":1700000000250})",
          R"({"Data":"aGk=","PartitionKey":"k","SequenceNumber":"123","ApproximateArrivalTimestamp":1.70000000025E9})"}) {
    SCOPED_TRACE(json);
    const std::vector<EventRecord> records = read_event(json);
    ASSERT_EQ(records.size(), 1U);
    const Record record = records[0].record();
    EXPECT_EQ(record.data(), "hi");
    EXPECT_EQ(record.partition_key(), "k");
    EXPECT_EQ(record.sequence_number(), "123");
    EXPECT_EQ(record.arrival_time().time_since_epoch().count(), 1'700'000'000'250);
    const bool names_its_source = std::string_view{json}.contains("arn:s");
    EXPECT_EQ(records[0].shard_id, names_its_source ? "shardId-7" : "");
    EXPECT_EQ(records[0].stream_arn, names_its_source ? "arn:s" : "");
  }
}

TEST(Events, SaysWhichRecordIsUnreadable) {
  EXPECT_TRUE(read_event(R"({"Records":[]})").empty());
  EXPECT_EQ(error_of([] { read_event(R"([{"data":"aGk="},{"data":"%%"}])"); }).cause(),
            "record 1 of the event is unreadable: its data is not base64");
  EXPECT_TRUE(error_of([] { read_event(R"({"hello":1})"); }).cause().contains("Records"));
  EXPECT_EQ(error_of([] { read_event("{"); }).code(), ErrorCode::bad_data);
}

}  // namespace
}  // namespace weir
