#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::model {

// A place in a stream's order of events. Records take even ones, which leaves a gap after each.
using Ordinal = std::uint64_t;

// Turns a shard's ordinals into 56-digit sequence numbers and back. From the top, their bits hold a version,
// the stream's identity, the ordinal, padding, the shard's index in bits 4 to 35 (where KCL looks for it) and
// the version again.
class SequenceNumbers {
 public:
  static constexpr std::size_t digits = 56;

  SequenceNumbers(std::uint64_t stream_id, std::size_t shard_index);

  void write(Ordinal ordinal, char* out) const;
  std::string text(Ordinal ordinal) const;
  // Empty if the number is not one of this shard's.
  std::optional<Ordinal> parse(std::string_view number) const;

 private:
  std::array<std::uint64_t, digits / 8> base_{};  // Ordinal 0 in groups of eight digits, the lowest first.
};

}  // namespace weir::model
