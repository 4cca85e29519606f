#include "weir/record_format.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace weir {
namespace {

constexpr std::string_view metadata =
    R"({"stream":"orders","shard_id":"shardId-000000000000","sequence_number":"4959","sub_sequence_number":2,)"
    R"("partition_key":"k1","arrival_time":"2027-01-02T10:00:00.023Z")";

Record::Fields fields(std::string_view data) {
  return {.data = data,
          .partition_key = "k1",
          .sequence_number = "4959",
          .arrival_time = *parse_iso8601("2027-01-02T10:00:00.023Z"),
          .sub_sequence_number = 2};
}

std::string formatted(const FormatOptions& options, const Record::Fields& record) {
  RecordFormat format{options};
  format.set_source("orders", "shardId-000000000000");
  std::string out;
  if (const auto reason = format.append(out, Record{record})) return cat(out, "refused: ", *reason);
  return out;
}

std::string formatted(const std::string& format, std::string_view data) {
  return formatted({.format = format}, fields(data));
}

TEST(RecordFormat, RawIsThePayloadAndTheDelimiter) {
  EXPECT_EQ(formatted("raw", "a\x1b\xff"), "a\x1b\xff\n");
  EXPECT_EQ(formatted({.delimiter = "||"}, fields("a")), "a||");
}

TEST(RecordFormat, JsonHasTheDocumentedForm) {
  EXPECT_EQ(formatted("json", "hello"), cat(metadata, R"(,"data":"hello"})", "\n"));
  EXPECT_EQ(formatted("json", "\xff"), cat(metadata, R"(,"data_base64":"/w=="})", "\n"));
  Record::Fields unusual = fields("");
  unusual.explicit_hash_key = "7";
  unusual.fault = RecordFault::bad_digest;
  const Json json = Json::parse(formatted({.format = "json"}, unusual)).value();
  EXPECT_EQ(json["explicit_hash_key"].text(), "7");
  EXPECT_EQ(json["fault"].text(), "bad_digest");
}

TEST(RecordFormat, JsonKeepsAnyBytesAndAnyTime) {
  constexpr std::string_view alphabet[] = {
      "a", "plain text of some length ", "\"", "\\", "\n", "\x01", "\x7f", "é", "\xc2\x9b"};
  std::uint64_t seed = 1;
  for (const bool for_terminal : {false, true}) {
    RecordFormat format{{.format = "json", .for_terminal = for_terminal}};
    for (int round = 0; round < 500; ++round) {
      std::string data = round % 10 == 0 ? "\xff" : "";
      for (auto left = next_random(seed) % 100; left > 0; --left)
        data += alphabet[next_random(seed) % std::size(alphabet)];
      Record::Fields record = fields(data);
      record.arrival_time += std::chrono::milliseconds{next_random(seed) % 2000};
      std::string out;
      ASSERT_FALSE(format.append(out, Record{record}));
      const Json json = Json::parse(out).value();
      ASSERT_EQ(json["data_base64"].bytes().value_or(json["data"].text()), data);
      ASSERT_EQ(json["arrival_time"].text(), to_iso8601(record.arrival_time));
    }
  }
}

TEST(RecordFormat, ParsedPayloadsKeepTheirTokensOnOneLine) {
  constexpr std::string_view payload =
      "\xef\xbb\xbf{ \"a b\": [1.50,\r\n 123456789012345678901234567890] }\n";
  constexpr std::string_view members = R"("a b":[1.50,123456789012345678901234567890])";
  EXPECT_EQ(formatted("json-value", payload), cat("{", members, "}\n"));
  EXPECT_EQ(formatted("json-wrapped", "7"),
            cat(R"({"kinesis_metadata":)", metadata, R"(},"value":7})", "\n"));
  EXPECT_EQ(formatted("json-injected", payload),
            cat("{", members, R"(,"kinesis_metadata":)", metadata, "}}\n"));
  EXPECT_EQ(formatted("json-injected", "{ }"), cat(R"({"kinesis_metadata":)", metadata, "}}\n"));
}

TEST(RecordFormat, APayloadThatDoesNotParseIsRefusedWithTheReason) {
  EXPECT_EQ(formatted("json-value", ""), "refused: not JSON: it is empty");
  EXPECT_EQ(formatted("json-value", "{} {}"), "refused: not JSON: its structure is malformed");
  EXPECT_EQ(formatted("json-wrapped", "\"\xff\""), "refused: not JSON: it is not UTF-8");
  EXPECT_EQ(formatted("json-value", std::string(5000, '[') + std::string(5000, ']')),
            "refused: JSON nested more than 1024 deep");
  EXPECT_EQ(formatted("json-injected", "[]"), "refused: not a JSON object");
  EXPECT_EQ(formatted("json-injected", R"({"kinesis_metadata":1})"),
            "refused: it already has a kinesis_metadata member");
}

TEST(RecordFormat, ATemplateFillsInFieldsOnly) {
  EXPECT_EQ(formatted(R"({partition_key}\t{data}\n)", R"({stream}\n)"), "k1\t{stream}\\n\n");
  EXPECT_EQ(formatted(R"({"at":{sub_sequence_number}}{}\{data}\\{data_base64}\x1e)", "a"),
            "{\"at\":2}{}{data}\\YQ==\x1e");
  for (const char* bad : {"{nothing}", "text", "", R"({data}\q)", R"({data}\x4)", "{data}\\"})
    EXPECT_THROW(RecordFormat{{.format = bad}}, Error) << bad;
}

TEST(RecordFormat, ATerminalGetsNoControlCharacterFromARecord) {
  EXPECT_EQ(formatted({.for_terminal = true}, fields("\x1b[2J\r\n\xc2\x9b\x9b\x7fé\xc3")),
            R"(\x1b[2J\r\n\u009b\x9b\u007fé\xc3)"
            "\n");
}

}  // namespace
}  // namespace weir
