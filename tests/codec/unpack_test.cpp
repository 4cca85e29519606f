#include "codec/unpack.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "codec/md5.hpp"
#include "codec/samples.hpp"
#include "weir/aggregation.hpp"

namespace weir {
namespace {

using namespace std::string_literals;

// Aggregates are spelled out here, so that these tests do not depend on our own builder.
std::string field(char header, const std::string& bytes) {
  return std::string{header, static_cast<char>(bytes.size())} + bytes;
}
std::string key(const std::string& text) { return field(0x0A, text); }
std::string member(char key_index, const std::string& data, const std::string& more = {}) {
  return field(0x1A, std::string{0x08, key_index} + field(0x1A, data) + more);
}
std::string framed(const std::string& message) {
  return cat("\xF3\x89\x9A\xC2", message, md5(message).view());
}

std::vector<Record> page_of(const std::vector<std::string>& payloads) {
  std::vector<Record> records;
  records.reserve(payloads.size());
  for (const std::string& data : payloads) {
    records.emplace_back(Record::Fields{.data = data, .partition_key = "outer", .sequence_number = "42"});
  }
  return records;
}

constexpr HashRange lower_half{{}, {UINT64_MAX / 2, UINT64_MAX}};

// Ten members, of which four hash into the upper half.
std::string mixed_aggregate(const std::string& first_members_tags = {}) {
  std::string message;
  int count = 0;
  for (int candidate = 0; count < 10; ++candidate) {
    const std::string text = cat("key-", candidate);
    if (lower_half.contains(hash_key_of(text)) != (count < 6)) continue;
    message += key(text) + member(static_cast<char>(count), "v", count == 0 ? first_members_tags : "");
    ++count;
  }
  return framed(message);
}

TEST(Unpack, ReadsEveryAggregateThatAwsKinesisAggWrote) {
  const Json vectors = test::read_vectors("kpl-vectors.json");
  ASSERT_EQ(vectors.items().size(), 9U);
  std::vector<std::string> payloads;
  for (const Json& vector : vectors.items()) payloads.push_back(*vector["aggregated_base64"].bytes());
  std::vector<Record> records = page_of(payloads);
  unpack_aggregates(records, {});

  std::size_t next = 0;
  for (const Json& vector : vectors.items()) {
    SCOPED_TRACE(vector["name"].text());
    std::uint32_t place = 0;
    for (const Json& expected : vector["user_records"].items()) {
      const Record& record = records.at(next++);
      EXPECT_EQ(record.data(), *expected["data_base64"].bytes());
      EXPECT_EQ(record.partition_key(), expected["partition_key"].text());
      EXPECT_EQ(record.explicit_hash_key(), expected["explicit_hash_key"].text());
      EXPECT_EQ(record.sequence_number(), "42");
      EXPECT_EQ(record.sub_sequence_number(), place++);
      EXPECT_TRUE(record.aggregated());
    }
  }
  EXPECT_EQ(next, records.size());
}

TEST(Unpack, DeliversAndCountsTheStraysOfAForeignProducer) {
  const std::vector payloads{mixed_aggregate()};
  std::vector<Record> records = page_of(payloads);
  const UnpackCounts counts = unpack_aggregates(records, {.shard_range = lower_half});
  EXPECT_EQ(records.size(), 10U);
  EXPECT_EQ(counts.stray_records, 4U);
  EXPECT_EQ(counts.dropped_records, 0U);
}

TEST(Unpack, DropsAWholeAggregateWithStraysIfItIsOursOrIfAsked) {
  const std::vector payloads{mixed_aggregate(field(0x22, key("weir"))),
                             mixed_aggregate(field(0x22, key("other")))};
  std::vector<Record> records = page_of(payloads);
  EXPECT_EQ(unpack_aggregates(records, {.shard_range = lower_half}).dropped_records, 10U);
  EXPECT_EQ(records.size(), 10U);

  records = page_of(payloads);
  EXPECT_EQ(unpack_aggregates(records, {.shard_range = lower_half, .drop_strays = true}).dropped_records,
            20U);
  EXPECT_TRUE(records.empty());

  records = page_of(payloads);
  EXPECT_EQ(unpack_aggregates(records, {.drop_strays = true}).dropped_records, 0U);
  EXPECT_EQ(records.size(), 20U);
}

TEST(Unpack, PlacesAMemberByItsExplicitHashKey) {
  const std::vector payloads{framed(key("a") + field(0x12, HashKey::max().to_string()) + member(0, "in") +
                                    member(0, "out", "\x10\0"s))};
  std::vector<Record> records = page_of(payloads);
  EXPECT_EQ(unpack_aggregates(records, {.shard_range = lower_half}).stray_records, 1U);
}

TEST(Unpack, KeepsInvalidAggregatesWholeBetweenGoodRecords) {
  std::string bad_digest = framed(key("a") + member(0, "x"));
  bad_digest.back() ^= 1;
  const std::vector<std::pair<std::string, RecordFault>> cases{
      {"first", RecordFault::none},
      {bad_digest, RecordFault::bad_digest},
      {framed(key("a") + member(0, "x") + member(1, "y")), RecordFault::bad_aggregate},
      {framed(""), RecordFault::bad_aggregate},
      {framed(key("a")), RecordFault::bad_aggregate},
      {framed(key("a") + member(0, "x", "\x10\0"s)), RecordFault::bad_aggregate},
      {framed(key("a") + field(0x12, "-1") + member(0, "x", "\x10\0"s)), RecordFault::bad_aggregate},
      {framed(key("a") + field(0x1A, "\x08\0"s)), RecordFault::bad_aggregate},
      {framed(key("\xFF") + member(0, "x")), RecordFault::bad_aggregate},
      {framed(key("a") + member(0, "x") + "\x1A\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01"),
       RecordFault::bad_aggregate},
      {"\xF3\x89\x9A\xC2", RecordFault::none},
      {"last", RecordFault::none}};
  std::vector<std::string> payloads;
  payloads.reserve(cases.size());
  for (const auto& [data, fault] : cases) payloads.push_back(data);
  std::vector<Record> records = page_of(payloads);
  unpack_aggregates(records, {});
  ASSERT_EQ(records.size(), cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(records[i].data(), cases[i].first) << i;
    EXPECT_EQ(records[i].fault(), cases[i].second) << i;
    EXPECT_FALSE(records[i].aggregated()) << i;
  }
}

TEST(Unpack, AcceptsTablesAfterMembersAndUnknownFields) {
  const std::vector payloads{framed(member(0, "x", "\x28\x05") + "\x25wxyz" + key("late"))};
  std::vector<Record> records = page_of(payloads);
  unpack_aggregates(records, {});
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].partition_key(), "late");
  EXPECT_EQ(records[0].data(), "x");
}

TEST(Unpack, LeavesAggregatesAloneWhenOff) {
  const std::vector payloads{mixed_aggregate()};
  std::vector<Record> records = page_of(payloads);
  unpack_aggregates(records, {.enabled = false});
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].data(), payloads[0]);
}

TEST(Unpack, NeverReadsOutsideADamagedMessage) {
  const std::string message = key("a") + field(0x12, "7") + member(0, "one") + member(0, "two", "\x10\0"s);
  std::uint64_t seed = 3;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = message.substr(0, message.size() - next_random(seed) % 3);
    damaged[next_random(seed) % damaged.size()] = static_cast<char>(next_random(seed));
    const std::vector payloads{framed(damaged)};
    std::vector<Record> records = page_of(payloads);
    unpack_aggregates(records, {.shard_range = lower_half});
    ASSERT_FALSE(records.empty());
    for (const Record& record : records) {
      ASSERT_GE(record.data().data(), payloads[0].data());
      ASSERT_LE(record.data().data() + record.data().size(), payloads[0].data() + payloads[0].size());
    }
  }
}

TEST(Deaggregate, NamesTheMemberAndItsEnclosingRecord) {
  const std::vector payloads{framed(key("a") + member(0, "x") + member(1, "y"))};
  const std::vector<Record> stored = page_of(payloads);
  int calls = 0;
  const Error error = test::error_of([&] { deaggregate(stored[0], [&](const Record&) { ++calls; }); });
  EXPECT_EQ(error.code(), ErrorCode::bad_data);
  EXPECT_EQ(
      error.cause(),
      R"(aggregate 42 with partition key "outer" is damaged: member 1: its partition key index is past the table)");
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(deaggregate(stored, {.keep_invalid = true}).at(0).fault(), RecordFault::bad_aggregate);
}

TEST(Deaggregate, ChecksTheDigestUnlessToldNotTo) {
  std::vector payloads{framed(key("a") + member(0, "x") + member(0, "y"))};
  payloads[0].back() ^= 1;
  const std::vector<Record> stored = page_of(payloads);
  EXPECT_TRUE(test::error_of([&] { deaggregate(stored); }).cause().contains("MD5"));
  std::string seen;
  deaggregate(stored[0], [&](const Record& record) { seen += record.data(); }, {.check_digest = false});
  EXPECT_EQ(seen, "xy");
}

}  // namespace
}  // namespace weir
