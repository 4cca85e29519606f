#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weir/time.hpp"

namespace weir {

// Compares two sequence numbers of one shard as numbers, at any length.
std::strong_ordering compare_sequence_numbers(std::string_view left, std::string_view right);

// Where reading of a shard starts or resumes.
struct Position {
  enum class Kind { oldest, latest, at_time, at_sequence, after_sequence, shard_end };

  Kind kind = Kind::oldest;
  std::string sequence_number;
  // With after_sequence: the last user record done within that aggregate. Empty means all of them.
  std::optional<std::uint32_t> sub_sequence_number;
  Timestamp time{};

  static Position oldest() { return {}; }
  static Position latest() { return {Kind::latest, {}, {}, {}}; }
  static Position at(Timestamp time) { return {Kind::at_time, {}, {}, time}; }
  static Position at(std::string sequence) { return {Kind::at_sequence, std::move(sequence), {}, {}}; }
  static Position after(std::string sequence, std::optional<std::uint32_t> sub_sequence = {}) {
    return {Kind::after_sequence, std::move(sequence), sub_sequence, {}};
  }
  static Position shard_end() { return {Kind::shard_end, {}, {}, {}}; }

  bool operator==(const Position&) const = default;
};

}  // namespace weir
