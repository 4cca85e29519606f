#include "codec/md5.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <openssl/evp.h>

#include <string>
#include <vector>

#include "codec/samples.hpp"

namespace weir {
namespace {

std::string openssl_md5(std::string_view input) {
  std::string digest(Md5::size, '\0');
  EVP_Digest(input.data(), input.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(),
             nullptr);
  return digest;
}

using test::random_bytes;

TEST(Md5, PlacesAKeyAsKinesisDoes) {
  EXPECT_EQ(hash_key_of("a").to_string(), "16955237001963240173058271559858726497");
}

TEST(Md5, AgreesWithOpenSslAtEveryPaddingLength) {
  std::uint64_t seed = 1;
  EXPECT_EQ(md5({}).view(), openssl_md5(""));
  for (std::size_t size = 0; size < 260; ++size) {
    const std::string input = random_bytes(size, seed);
    ASSERT_EQ(md5(input).view(), openssl_md5(input)) << size;
  }
}

TEST(Md5, LanesAgreeWithOpenSslOnEveryInstructionSetOfThisCpu) {
  std::uint64_t seed = 2;
  for (const std::int64_t disabled :
       {std::int64_t{0}, std::int64_t{HWY_AVX2 - 1}, std::int64_t{2 * HWY_AVX2 - 1}}) {
    hwy::DisableTargets(disabled);
    for (std::size_t count = 0; count < 80; ++count) {
      std::vector<std::string> inputs(count);
      for (auto& input : inputs)
        input = random_bytes(next_random(seed) % (count % 3 == 0 ? 2000 : 140), seed);
      std::vector<Md5> digests(count);
      md5_each(std::vector<std::string_view>{inputs.begin(), inputs.end()}, digests);
      for (std::size_t i = 0; i < count; ++i) ASSERT_EQ(digests[i].view(), openssl_md5(inputs[i])) << count;
    }
  }
  hwy::DisableTargets(0);
}

}  // namespace
}  // namespace weir
