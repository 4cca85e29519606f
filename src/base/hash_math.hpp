#pragma once

#include "weir/shard.hpp"

namespace weir {

__extension__ using Uint128 = unsigned __int128;

inline Uint128 to_number(HashKey key) { return Uint128{key.high} << 64 | key.low; }

inline HashKey to_hash_key(Uint128 number) {
  return {static_cast<std::uint64_t>(number >> 64), static_cast<std::uint64_t>(number)};
}

inline HashKey midpoint(HashRange range) {
  return to_hash_key(to_number(range.first) + (to_number(range.last) - to_number(range.first)) / 2);
}

}  // namespace weir
