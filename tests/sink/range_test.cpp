#include "sink/range.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "base/random.hpp"
#include "base/text.hpp"

namespace weir::sink {
namespace {

// Aggregates of three, numbered from 98 so that the numbers grow longer.
class Records {
 public:
  explicit Records(const std::vector<std::string>& payloads) {
    for (const std::string& payload : payloads) {
      const std::size_t index = records_.size();
      records_.emplace_back(Record::Fields{.data = text_.emplace_back(payload),
                                           .sequence_number = text_.emplace_back(cat(98 + index / 3)),
                                           .sub_sequence_number = static_cast<std::uint32_t>(index % 3),
                                           .aggregated = true});
    }
  }
  std::span<const Record> all() const { return records_; }

 private:
  std::deque<std::string> text_;
  std::vector<Record> records_;
};

HeldShard shard(std::optional<PreparedCheckpoint> prepared = {}, std::string stream = "orders") {
  return {.stream = std::move(stream), .shard_id = "shardId-000000000001", .prepared = std::move(prepared)};
}

RangeBuilder builder(std::size_t max_bytes, const FormatOptions& format = {}, bool per_record = false) {
  return {shard(), std::make_shared<Layout>(format, per_record), max_bytes};
}

std::map<std::string, std::string> contents(const Range& range) {
  std::map<std::string, std::string> files;
  for (const auto* list : {&range.files, &range.failures}) {
    for (const File& file : *list) {
      for (const std::string& piece : file.pieces) files[file.name] += piece;
    }
  }
  return files;
}

Range built(RangeBuilder builder, std::span<const Record> records, std::size_t batch = SIZE_MAX) {
  while (!records.empty() && !builder.complete())
    records = records.subspan(builder.add(records.first(std::min(batch, records.size()))));
  return std::move(builder).finish();
}

TEST(Range, EndsBeforeTheRecordThatWouldMakeTheFileTooLarge) {
  const Records records{{"aa", "bb", "cc", "dd", "ee"}};
  const Range range = built(builder(14), records.all());
  const std::string name = cat("orders_shardId-000000000001_98-000000_99-000000_4_", range.id);
  EXPECT_EQ(contents(range), (std::map<std::string, std::string>{{name, "aa\nbb\ncc\ndd\n"}}));
  EXPECT_EQ(range.prepared.position, Position::after("99", 0));
  EXPECT_EQ(built(builder(1), records.all()).counters.records, 1U);
}

TEST(Range, IsRebuiltExactlyHoweverTheBatchesAreCut) {
  const FormatOptions formats[] = {
      {}, {.format = "json"}, {.format = "json-wrapped", .delimiter = "\xff"}, {.format = "{data}\xfe"}};
  std::uint64_t seed = 7;
  for (int round = 0; round < 100; ++round) {
    std::vector<std::string> payloads(40);
    for (std::string& payload : payloads)
      payload = cat(next_random(seed) % 5 == 0 ? "bad" : "", next_random(seed));
    const Records records{payloads};
    const Range first = built(builder(1 + next_random(seed) % 2000, formats[round % 4], round % 3 == 0),
                              records.all().first(1 + next_random(seed) % 40), 1 + next_random(seed) % 9);
    const Range second =
        built(RangeBuilder::resume(shard(first.prepared)).value(), records.all(), 1 + next_random(seed) % 9);
    ASSERT_EQ(contents(second), contents(first));
    ASSERT_EQ(second.prepared, first.prepared);
    ASSERT_FALSE(second.earlier_names);
  }
}

TEST(Range, NoticesWhenRetentionHasTakenPartOfAPreparedRange) {
  const Records records{{"a", "b", "c", "d", "e"}};
  const Range first = built(builder(8), records.all());
  const Range second = built(RangeBuilder::resume(shard(first.prepared)).value(), records.all().subspan(3));
  EXPECT_EQ(second.counters.records, 1U);
  EXPECT_EQ(second.earlier_names.value().file, first.files.front().name);

  RangeBuilder past = RangeBuilder::resume(shard(first.prepared)).value();
  EXPECT_EQ(past.add(records.all().subspan(4)), 0U);
  EXPECT_TRUE(past.complete() && past.empty());
}

TEST(Range, OpensTheStateOfVersion1AndRefusesALaterOne) {
  constexpr const char* state =
      R"({"weir_sink":1,"id":"00000000000000ab","last":"98","last_sub":1,"format":"anNvbi12YWx1ZQ==","file_per_record":false,)"
      R"("file":"orders_shardId-000000000001_98-000000_98-000001_2_00000000000000ab.json","failures":"","delimiter":"LA=="})";
  const Records records{{"[ 1 ]", "2", "3"}};
  const Range range = built(RangeBuilder::resume(shard({{.state = state}})).value(), records.all());
  EXPECT_EQ(range.files.at(0).pieces.at(0), "[1],2,");
  EXPECT_EQ(range.prepared.state, state);
  EXPECT_THROW(RangeBuilder::resume(shard({{.state = R"({"weir_sink":2})"}})), Error);
  EXPECT_FALSE(RangeBuilder::resume(shard({{.state = "another application's bytes"}})));
}

TEST(Range, NamesAreSafeForAnyStream) {
  const Records records{{"a"}};
  const auto name = [&](const std::string& stream) {
    return built({shard({}, stream), std::make_shared<Layout>(FormatOptions{}, false), 100}, records.all())
        .files.at(0)
        .name;
  };
  EXPECT_TRUE(name("arn:aws:kinesis:us-east-1:123456789012:stream/orders").starts_with("orders_shardId"));
  EXPECT_TRUE(name("arn:aws:dynamodb:us-east-1:123456789012:table/users/stream/2027-01-02T10:00:00.000")
                  .starts_with("users_shardId"));
  EXPECT_TRUE(name("dynamodb:users").starts_with("users_shardId"));
  EXPECT_TRUE(name("../up").starts_with("_.-up_shardId"));
  EXPECT_EQ(name(std::string(300, 'x')).size(), 255U);
}

TEST(Range, AnUndecodedRecordGoesToFailuresUnlessTheFormatCanFlagIt) {
  const Record record{{.data = "x", .sequence_number = "1", .fault = RecordFault::bad_compression}};
  const Range raw = built(builder(1000), {&record, 1});
  EXPECT_TRUE(raw.files.empty());
  EXPECT_TRUE(raw.failures.at(0).pieces.at(0).contains(R"("error":"bad_compression")"));
  EXPECT_EQ(built(builder(1000, {.format = "json"}), {&record, 1}).files.size(), 1U);
}

}  // namespace
}  // namespace weir::sink
