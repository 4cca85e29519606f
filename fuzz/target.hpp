#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

// Each fuzzer defines `seeds` and `check`.
namespace weir::fuzz {

// Valid inputs to start from.
std::vector<std::string> seeds();
// It may throw weir::Error, which is how bad input is refused. Any other exception is a finding.
void check(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace weir::fuzz
