#include <gtest/gtest.h>

#include "base/text.hpp"
#include "codec/samples.hpp"
#include "weir/payload.hpp"

namespace weir {
namespace {

using namespace std::string_literals;
using test::error_of;

constexpr Compression formats[] = {Compression::zstd, Compression::gzip, Compression::lz_utf8};

// Characters of every length, with repeats near and far.
std::string random_text(std::size_t size, std::uint64_t& seed) {
  constexpr std::string_view pieces[] = {"a", "b", "{\"id\":", "é", "ключ", "鍵", "🔑", {"\0", 1}, "\n"};
  std::string text;
  while (text.size() < size) {
    text += pieces[next_random(seed) % std::size(pieces)];
    if (next_random(seed) % 8 == 0) text += cat(next_random(seed) % 5000);
  }
  return text;
}

TEST(Compression, NamesRoundTrip) {
  for (const Compression format : formats) EXPECT_EQ(parse_compression(to_string(format)), format);
  EXPECT_EQ(parse_compression("zip"), std::nullopt);
}

TEST(Compression, RandomPayloadsRoundTripAtExactlyTheirLimit) {
  std::uint64_t seed = 1;
  for (const Compression format : formats) {
    for (std::size_t size = 0; size < 150'000; size += 1 + size / 4) {
      const bool binary = format != Compression::lz_utf8 && next_random(seed) % 2 == 0;
      const std::string payload = binary ? test::random_bytes(size, seed) : random_text(size, seed);
      const std::string packed = compress(format, payload);
      ASSERT_EQ(decompress(format, packed, payload.size()), payload) << to_string(format) << " " << size;
      ASSERT_TRUE(binary || size < 1000 || packed.size() < payload.size());
    }
  }
}

TEST(Compression, StopsAtTheLimitOnUnpackedSize) {
  const std::string payload(300'000, 'a');
  for (const Compression format : formats) {
    const std::string packed = compress(format, payload);
    EXPECT_EQ(decompress(format, packed), payload);
    EXPECT_EQ(error_of([&] { decompress(format, packed, payload.size() - 1); }).code(),
              ErrorCode::limit_exceeded);
  }
}

// Made by gzip(1) and zstd(1).
TEST(Compression, ReadsJoinedMembersThatOtherToolsWrote) {
  const std::string gzipped = *from_base64("H4sIAAAAAAAAA8tIzcnJVyhPzSwCAOe4v3YKAAAA");
  const std::string zstd = *from_base64("KLUv/QRYUQAAaGVsbG8gd2Vpcr3KEJE=");
  EXPECT_EQ(decompress(Compression::gzip, gzipped + gzipped), "hello weirhello weir");
  EXPECT_EQ(decompress(Compression::zstd, zstd + zstd), "hello weirhello weir");
}

TEST(Compression, RefusesForeignTruncatedAndPaddedData) {
  for (const Compression format : {Compression::zstd, Compression::gzip}) {
    const std::string packed = compress(format, "hello hello hello");
    for (const std::string& data :
         {""s, "plain text, and enough of it"s, packed.substr(0, packed.size() - 1), packed + "x"}) {
      EXPECT_EQ(error_of([&] { decompress(format, data); }).code(), ErrorCode::bad_data);
    }
  }
}

TEST(LzUtf8, ReadsWhatLifionWrote) {
  const Json vectors = test::read_vectors("lifion-vectors.json");
  int checked = 0;
  for (const Json& vector : vectors["records"].items()) {
    if (vector["compression"].is_null() || !vector["pointer"].is_null()) continue;
    EXPECT_EQ(decompress(Compression::lz_utf8, *vector["wire_base64"].bytes()),
              *vector["input_base64"].bytes());
    ++checked;
  }
  EXPECT_EQ(checked, 6);
}

TEST(LzUtf8, WritesTheFormatsOwnTokens) {
  EXPECT_EQ(compress(Compression::lz_utf8, "abcabcabcabc"), "abc\xC9\x03");
  EXPECT_EQ(compress(Compression::lz_utf8, "héhéhéhé"), "hé\xC9\x03");
}

TEST(LzUtf8, RefusesBadCopiesAndBinary) {
  for (const std::string& data : {"abcd\xC4\0"s, "abcd\xC4\x05"s, "abcd\xC4"s, "abcd\xE4\0"s, "\x80"s}) {
    EXPECT_EQ(error_of([&] { decompress(Compression::lz_utf8, data); }).code(), ErrorCode::bad_data);
  }
  EXPECT_EQ(error_of([] { compress(Compression::lz_utf8, "\xFF"); }).code(), ErrorCode::invalid_argument);
}

}  // namespace
}  // namespace weir
