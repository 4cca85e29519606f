#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "weir/position.hpp"
#include "weir/shard.hpp"

namespace weir {
namespace {

TEST(SequenceNumbers, CompareAsNumbersAtAnyLength) {
  EXPECT_TRUE(compare_sequence_numbers(std::string(21, '9'), "1" + std::string(21, '0')) < 0);
  EXPECT_TRUE(compare_sequence_numbers("1" + std::string(55, '0'), std::string(22, '9')) > 0);
  EXPECT_TRUE(compare_sequence_numbers("000123", "123") == 0);
  EXPECT_TRUE(compare_sequence_numbers("0", "00") == 0);
}

TEST(HashKey, RoundTripsThroughDecimalAndRefusesOverflow) {
  for (const char* text : {"0", "18446744073709551616", "100000000000000000000000000000000000007",
                           "340282366920938463463374607431768211455"}) {
    EXPECT_EQ(HashKey::parse(text).value().to_string(), text);
  }
  for (const char* text : {"", "-1", "1e3", "340282366920938463463374607431768211456"}) {
    EXPECT_FALSE(HashKey::parse(text)) << text;
  }
}

TEST(Time, ReadsIso8601AsPeopleWriteIt) {
  for (const char* text :
       {"2027-01-02T10:00:00Z", "2027-01-02 10:00:00", "2027-01-02T10:00", "2027-01-02T10:00Z",
        "2027-01-02T12:00:00+02:00", "2027-01-02T04:30:00.000000-0530"}) {
    EXPECT_EQ(to_iso8601(parse_iso8601(text).value_or(Timestamp{})), "2027-01-02T10:00:00.000Z") << text;
  }
  EXPECT_EQ(to_iso8601(parse_iso8601("2027-01-02").value()), "2027-01-02T00:00:00.000Z");
  EXPECT_EQ(to_iso8601(parse_iso8601("2027-01-02T10:00:00.1239Z").value()), "2027-01-02T10:00:00.123Z");
  for (const char* text : {"", "2027-02-30", "01/02/2027", "2027-01-02T10:00:00 UTC", "9999-01-01"}) {
    EXPECT_FALSE(parse_iso8601(text)) << text;
  }
}

TEST(Json, RoundTripsEscapesBlobsAndTimes) {
  const std::string awkward = cat(std::string(40, 'x'), "\"\\\n\x01 é", std::string(1, '\0'));
  const Timestamp time{1'441'215'410'867ms};
  const Json written = Json::object({{"text", awkward},
                                     {"blob", Json::Blob{"\xff\xfe"}},
                                     {"time", time},
                                     {"list", Json::array({1, 2.5, true})}});
  const Json read = Json::parse(written.dump()).value();
  EXPECT_EQ(read["text"].text(), awkward);
  EXPECT_EQ(read["blob"].bytes(), "\xff\xfe");
  EXPECT_EQ(read["time"].time(), time);
  EXPECT_EQ(read["list"].dump(), "[1,2.5,true]");
  EXPECT_TRUE(read["absent"]["deeper"].is_null());
  EXPECT_EQ(Json::parse("1.441215410867E9")->time(), time);
}

TEST(Json, RefusesMalformedAndDeeplyNestedText) {
  EXPECT_FALSE(Json::parse(""));
  EXPECT_FALSE(Json::parse("{\"a\":"));
  EXPECT_TRUE(Json::parse(std::string(100, '[') + std::string(100, ']')));
  EXPECT_FALSE(Json::parse(std::string(200, '[') + std::string(200, ']')));
}

}  // namespace
}  // namespace weir
