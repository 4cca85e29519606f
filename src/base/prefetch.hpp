#pragma once

#include <algorithm>
#include <cstddef>

namespace weir {

// Starts loading memory that is about to be used. Past the first lines, the CPU sees the pattern by itself.
inline void prefetch(const void* start, std::size_t bytes) {
  constexpr std::size_t line_bytes = 64;
  constexpr std::size_t most_bytes = 1024;
  for (std::size_t offset = 0; offset < std::min(bytes, most_bytes); offset += line_bytes) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

}  // namespace weir
