#pragma once

#include <cstdint>

namespace weir {

// SplitMix64: the same numbers from a seed on every platform, which the standard distributions do not
// promise.
inline std::uint64_t next_random(std::uint64_t& state) {
  std::uint64_t mixed = state += 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
  return mixed ^ mixed >> 31;
}

// From the operating system.
std::uint64_t random_seed();

}  // namespace weir
