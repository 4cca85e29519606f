#pragma once

#include <cstdint>
#include <string>

#include "base/json.hpp"
#include "base/random.hpp"
#include "support/paths.hpp"

namespace weir::test {

inline std::string random_bytes(std::size_t size, std::uint64_t& seed) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(next_random(seed));
  return bytes;
}

inline Json read_vectors(const std::string& name) {
  return Json::parse(read_file(source_path("tests/data") / name)).value();
}

// The Error that `action` throws, or one with ErrorCode::closed if it throws none.
template <class Action>
Error error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorCode::closed, "nothing was thrown"};
}

}  // namespace weir::test
