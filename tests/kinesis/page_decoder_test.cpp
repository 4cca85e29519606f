#include "kinesis/page_decoder.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "kinesis/record_scanner.hpp"

namespace weir::kinesis {
namespace {

Result<Page> decode(std::string_view json, std::size_t chunk = 16'384,
                    RecordFormat format = RecordFormat::kinesis) {
  PageDecoder decoder{format, json.size()};
  for (std::size_t at = 0; at < json.size(); at += chunk) {
    if (const auto written = decoder.write(json.substr(at, chunk)); !written)
      return std::unexpected{written.error()};
  }
  return std::move(decoder).finish({});
}

TEST(PageDecoder, ReadsEveryFieldInAnyOrderAndSpelling) {
  const Page page =
      decode(R"({ "MillisBehindLatest": 1200, "Future": {"x": [1]}, "ChildShards": null, "Records": [
      {"Data": "P\/8\u002b" , "EncryptionType": "KMS", "PartitionKey": "caf\u00e9", "Extra": [{}],
       "ApproximateArrivalTimestamp": 1.441215410867E9, "SequenceNumber": "49"},
      {"SequenceNumber": "50", "Data": "", "PartitionKey": null, "EncryptionType": null}],
      "NextShardIterator": "a\/b" })")
          .value();
  ASSERT_EQ(page.records.size(), 2U);
  EXPECT_EQ(page.records[0].data(), "?\xff>");
  EXPECT_EQ(page.records[0].partition_key(), "café");
  EXPECT_EQ(page.records[0].encryption_type(), "KMS");
  EXPECT_EQ(page.records[0].arrival_time(), Timestamp{1'441'215'410'867ms});
  EXPECT_EQ(page.records[1].data(), "");
  EXPECT_EQ(page.records[1].partition_key(), "");
  EXPECT_EQ(page.records[1].encryption_type(), "NONE");
  EXPECT_EQ(page.next, "a/b");
  EXPECT_EQ(page.lag, 1200ms);
  EXPECT_EQ(page.last_sequence_number, "50");
  EXPECT_EQ(page.stored_bytes, 8U);
}

TEST(PageDecoder, ANullOrAbsentIteratorEndsTheShard) {
  const Page page = decode(R"({"Records":[{"SequenceNumber":"1","Data":"eA=="}],"NextShardIterator":null,
      "ChildShards":[{"ShardId":"c","ParentShards":["a","b"],
                      "HashKeyRange":{"StartingHashKey":"0","EndingHashKey":"9"}}]})")
                        .value();
  EXPECT_TRUE(page.shard_end());
  EXPECT_EQ(page.records.size(), 1U);
  EXPECT_EQ(page.children,
            (std::vector<Shard>{{.id = "c", .parents = {"a", "b"}, .range = HashRange{{}, {0, 9}}}}));
  EXPECT_TRUE(decode(R"({"Records":[]})").value().shard_end());
}

TEST(PageDecoder, NeverTakesABrokenReplyForTheEndOfTheShard) {
  for (const char* json :
       {"", "{}", "[]", "<html/>", R"({"message":"proxy"})", R"({"Records":[{"Data":"eA=="}]})",
        R"({"Records":[{"SequenceNumber":"1","Data":"!!!!"}]})", R"({"Records":[]}{})",
        R"({"Records":[],"NextShardIterator":7})", R"({"Records":[{"SequenceNumber":"1"})"}) {
    const auto page = decode(json);
    ASSERT_FALSE(page) << json;
    EXPECT_EQ(page.error().code(), ErrorCode::bad_data);
  }
}

TEST(PageDecoder, RefusesAReplyPastTheLimit) {
  PageDecoder decoder{RecordFormat::kinesis, 0};
  EXPECT_FALSE(decoder.write(std::string(PageDecoder::max_json_bytes + 1, ' ')));
}

TEST(PageDecoder, DeliversADynamoDbChangeAsOneLineOfJson) {
  const Page page = decode(R"({"Records": [{"eventName": "INSERT",
      "dynamodb": {"Keys": {"id": {"L": [{"S": "a b"},{"S": "c"}]}}, "ApproximateCreationDateTime": 17,
                   "SequenceNumber": "100000000000000000001"}, "awsRegion": "r"}], "NextShardIterator": "n"})",
                           7, RecordFormat::dynamodb)
                        .value();
  ASSERT_EQ(page.records.size(), 1U);
  EXPECT_EQ(page.records[0].data(),
            R"({"eventName":"INSERT","dynamodb":{"Keys":{"id":{"L":[{"S":"a b"},{"S":"c"}]}},)"
            R"("ApproximateCreationDateTime":17,"SequenceNumber":"100000000000000000001"},"awsRegion":"r"})");
  EXPECT_EQ(page.records[0].sequence_number(), "100000000000000000001");
  EXPECT_EQ(page.records[0].arrival_time(), Timestamp{17s});
  EXPECT_FALSE(page.lag);
}

// Keys and extra members here look like the places where the decoder cuts.
TEST(PageDecoder, GivesTheSameRecordsHoweverTheReplyIsCut) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    std::uint64_t state = seed;
    const auto below = [&](std::size_t bound) { return next_random(state) % bound; };
    const std::size_t largest = std::array<std::size_t, 3>{40, 3000, 200'000}[seed % 3];
    const Json decoy = Json::array({Json::object({{"ShardId", "x"}}), Json::object({{"ShardId", "y"}})});
    Json records = Json::array();
    for (std::size_t bytes = 0; bytes < 300'000;) {
      const std::string data(below(largest), static_cast<char>(below(256)));
      Json record = Json::object({{"SequenceNumber", cat(bytes + 1)}, {"Data", Json::Blob{data}}});
      record.set("PartitionKey", seed % 4 == 1 && below(3) == 0 ? R"(a},{"b},{)" : "key");
      if (seed % 4 == 2 && below(3) == 0) record.set("Extra", decoy);
      records.push(std::move(record));
      bytes += data.size() + 200;
    }
    Json reply;
    if (seed % 2 == 0) reply.set("NextShardIterator", "next");
    reply.set("Records", records).set("ChildShards", decoy).set("NextShardIterator", "next");

    const Page page = decode(reply.dump(), 1 + below(seed % 5 == 0 ? 40 : 100'000)).value();
    EXPECT_EQ(page.next, "next");
    EXPECT_EQ(page.children.size(), 2U);
    ASSERT_EQ(page.records.size(), records.items().size()) << "seed " << seed;
    for (std::size_t i = 0; i < page.records.size(); ++i) {
      const Json& sent = records.items()[i];
      ASSERT_EQ(page.records[i].data(), sent["Data"].bytes()) << "seed " << seed;
      ASSERT_EQ(page.records[i].partition_key(), sent["PartitionKey"].text()) << "seed " << seed;
      ASSERT_EQ(page.records[i].sequence_number(), sent["SequenceNumber"].text()) << "seed " << seed;
    }
  }
}

std::optional<std::vector<std::string>> spelled_out(const Result<void>& status,
                                                    std::span<const Record> records) {
  if (!status) return std::nullopt;
  std::vector<std::string> lines;
  for (const Record& record : records) {
    lines.push_back(cat(record.data(), "|", record.partition_key(), "|", record.sequence_number(), "|",
                        record.arrival_time().time_since_epoch().count(), "|", record.encryption_type()));
  }
  return lines;
}

std::string usual_record(std::string_view time, std::string_view encryption = "") {
  return cat(R"({"ApproximateArrivalTimestamp":)", time, R"(,"Data":"aGVsbG8gd2Vpcg==",)", encryption,
             R"("PartitionKey":"customer-17","SequenceNumber":"49590338271490256608559692538361"},)");
}

TEST(RecordScanner, TakesRecordsAsTheServiceSpellsThem) {
  const std::string records = usual_record("1.441215410867E9", R"("EncryptionType":"KMS",)") +
                              usual_record("1441215410.8", R"("EncryptionType":"NONE",)") +
                              usual_record("1441215410") + usual_record("1.5E9");
  PageStorage storage;
  EXPECT_EQ(scan_records(records + "{", storage), records.size());
  const std::string common = "hello weir|customer-17|49590338271490256608559692538361|";
  EXPECT_EQ(spelled_out({}, storage.records),
            (std::vector{common + "1441215410867|KMS", common + "1441215410800|NONE",
                         common + "1441215410000|NONE", common + "1500000000000|NONE"}));
}

TEST(RecordScanner, NeverDisagreesWithTheParserAboutADamagedReply) {
  std::string records;
  while (records.size() < 5000) records += usual_record("1441215410.867");
  const std::string middle =
      usual_record("1441215410.867") + usual_record("1.4412154108E9", R"("EncryptionType":"KMS",)");
  const std::string head = R"({"Records":[)" + records;
  const std::string tail = usual_record("1441215411") + R"({"SequenceNumber":"5"}],"NextShardIterator":"n"})";
  const std::string_view damage = "\"\\{}[],:.0159Ee-= \n\x7f\x80\xc3u/";
  std::uint64_t state = 1;
  const auto below = [&](std::size_t bound) { return next_random(state) % bound; };
  std::size_t accepted = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string damaged = middle;
    for (std::size_t edits = 1 + below(2); edits > 0; --edits)
      damaged.replace(below(damaged.size()), below(3), damage.substr(below(damage.size()), below(2)));
    std::string json = cat(head, damaged, tail);

    const Result<Page> page = decode(json, trial % 2 == 0 ? head.size() : 30 + below(400));
    PageStorage storage;
    PageFields fields;
    const Result<void> parsed = read_page(json, RecordFormat::kinesis, storage, fields);
    ASSERT_EQ(page ? spelled_out({}, page->records) : std::nullopt, spelled_out(parsed, storage.records))
        << damaged;
    accepted += page ? 1 : 0;
  }
  EXPECT_GT(accepted, 400U);
  EXPECT_LT(accepted, 3600U);
}

}  // namespace
}  // namespace weir::kinesis
