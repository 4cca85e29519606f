#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "weir/shard.hpp"

namespace weir {

struct Md5 {
  static constexpr std::size_t size = 16;
  std::array<char, size> bytes{};

  std::string_view view() const { return {bytes.data(), size}; }
  HashKey as_hash_key() const;
};

Md5 md5(std::string_view input);

// Fills `digests[i]` for each input, hashing many side by side in SIMD lanes. One MD5 cannot be sped up, as
// each step needs the last, so callers gather all the inputs that they can.
void md5_each(std::span<const std::string_view> inputs, std::span<Md5> digests);

}  // namespace weir
