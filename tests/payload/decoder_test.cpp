#include "payload/decoder.hpp"

#include <gtest/gtest.h>

#include <map>

#include "base/text.hpp"
#include "codec/samples.hpp"
#include "payload/pointer.hpp"

namespace weir {
namespace {

class Decoder : public testing::Test {
 protected:
  Result<DecodedRecords> decode(PayloadOptions options, std::vector<std::string> payloads,
                                std::size_t max_bytes = SIZE_MAX) {
    payloads_ = std::move(payloads);
    std::vector<Record> records;
    records.reserve(payloads_.size());
    for (const std::string& data : payloads_)
      records.push_back(Record{{.data = data, .sequence_number = "7"}});
    const auto fetch = [&](const std::string& bucket, const std::string& key, std::size_t limit,
                           const std::stop_token&) -> Result<std::string> {
      ++fetches;
      if (s3_is_down) return fail(ErrorCode::unavailable, "slow down");
      const auto object = objects.find(cat(bucket, "/", key));
      if (object == objects.end()) return fail(ErrorCode::not_found, "no such key");
      if (object->second.size() > limit) return fail(ErrorCode::limit_exceeded, "too large");
      return object->second;
    };
    return PayloadDecoder{std::move(options), fetch}.decode(records, max_bytes);
  }

  static std::string pointer(const std::string& bucket, const std::string& key) {
    return write_pointer({bucket, key}, "e", "", {});
  }

  std::map<std::string, std::string> objects;
  bool s3_is_down = false;
  int fetches = 0;

 private:
  std::vector<std::string> payloads_;
};

TEST_F(Decoder, ReadsEveryRecordThatLifionWrote) {
  const Json vectors = test::read_vectors("lifion-vectors.json");
  ASSERT_EQ(vectors["records"].items().size(), 16U);
  for (const Json& vector : vectors["records"].items()) {
    const Json& item = vector["pointer"]["@S3Item"];
    objects[cat(item["bucket"].text(), "/", item["key"].text())] =
        vector["s3_object"]["body_base64"].bytes().value_or("");
    const Compression compression =
        vector["compression"].is_null() ? Compression::none : Compression::lz_utf8;
    const auto decoded = decode({compression, {"vec-s3", "vec-s3-lz"}}, {*vector["wire_base64"].bytes()});
    EXPECT_EQ(decoded->records[0].data(), *vector["input_base64"].bytes()) << vector["name"].text();
    EXPECT_EQ(decoded->records[0].sequence_number(), "7");
  }
  EXPECT_EQ(fetches, 4);
}

TEST(Pointer, IsWrittenAsLifionWritesIt) {
  const Json vectors = test::read_vectors("lifion-vectors.json");
  int checked = 0;
  for (const Json& vector : vectors["records"].items()) {
    const Json& item = vector["pointer"]["@S3Item"];
    if (item.is_null() || !vector["compression"].is_null()) continue;
    EXPECT_EQ(write_pointer({item["bucket"].text(), item["key"].text()}, cat("\"", item["eTag"].text(), "\""),
                            *vector["input_base64"].bytes(), std::vector<std::string>{"id"}),
              *vector["wire_base64"].bytes());
    ++checked;
  }
  EXPECT_EQ(checked, 2);
}

TEST_F(Decoder, FlagsWhatCannotBeDecodedAndKeepsItsBytes) {
  objects = {{"ours/big", std::string(501, 'x')}, {"ours/good", {"\0\xFF", 2}}, {"theirs/secret", "s"}};
  const auto packed = [](const std::string& payload) { return compress(Compression::zstd, payload); };
  const std::vector payloads{packed("first"),
                             std::string{"not zstd"},
                             packed(std::string(501, 'x')),
                             packed(pointer("theirs", "secret")),
                             packed(pointer("ours", "gone")),
                             packed(pointer("ours", "big")),
                             packed(pointer("ours", "good"))};
  const auto decoded = decode({Compression::zstd, {"ours"}, 500}, payloads);
  ASSERT_EQ(decoded->records.size(), 7U);
  EXPECT_EQ(decoded->records[0].data(), "first");
  EXPECT_EQ(decoded->records[6].data(), objects["ours/good"]);
  const RecordFault faults[] = {RecordFault::bad_compression, RecordFault::too_large,
                                RecordFault::pointer_refused, RecordFault::pointer_not_found,
                                RecordFault::too_large};
  for (std::size_t i = 1; i < 6; ++i) {
    EXPECT_EQ(decoded->records[i].fault(), faults[i - 1]) << i;
    EXPECT_EQ(decoded->records[i].data(), payloads[i]) << i;
  }
  EXPECT_EQ(fetches, 3);
}

TEST_F(Decoder, FollowsNoPointerUnlessABucketIsNamed) {
  const auto decoded = decode({Compression::gzip}, {compress(Compression::gzip, pointer("b", "k"))});
  EXPECT_EQ(decoded->records[0].data(), pointer("b", "k"));
  EXPECT_EQ(fetches, 0);
}

TEST_F(Decoder, RefusesAKeyThatClimbsOutOfItsBucket) {
  const auto decoded = decode({.buckets = {"ours"}}, {pointer("ours", "../theirs/secret")});
  EXPECT_EQ(decoded->records[0].fault(), RecordFault::pointer_refused);
  EXPECT_EQ(fetches, 0);
}

TEST_F(Decoder, NeverSkipsARecordForAPassingS3Error) {
  objects["b/k"] = "large";
  s3_is_down = true;
  EXPECT_EQ(decode({.buckets = {"b"}}, {"plain", pointer("b", "k"), "later"})->records.size(), 1U);
  EXPECT_EQ(decode({.buckets = {"b"}}, {pointer("b", "k"), "later"}).error().code(), ErrorCode::unavailable);
  s3_is_down = false;
  EXPECT_EQ(decode({.buckets = {"b"}}, {pointer("b", "k"), "later"})->records[0].data(), "large");
}

TEST_F(Decoder, StopsAtTheByteBoundButAlwaysMakesProgress) {
  const std::vector payloads(10, compress(Compression::zstd, std::string(100'000, 'a')));
  const auto decoded = decode({Compression::zstd}, payloads, 250'000);
  EXPECT_EQ(decoded->records.size(), 3U);
  EXPECT_GE(decoded->memory_bytes, 300'000U);
  EXPECT_EQ(decode({Compression::zstd}, payloads, 0)->records.size(), 1U);
}

}  // namespace
}  // namespace weir
