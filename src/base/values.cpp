// Parsing, comparing and naming the plain values of the public API.
#include <algorithm>

#include "base/hash_math.hpp"
#include "base/text.hpp"
#include "weir/position.hpp"
#include "weir/record.hpp"
#include "weir/stream.hpp"

namespace weir {

std::optional<HashKey> HashKey::parse(std::string_view decimal) {
  if (!is_decimal(decimal)) return std::nullopt;
  Uint128 number = 0;
  for (const char digit : decimal) {
    if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, digit - '0', &number)) {
      return std::nullopt;
    }
  }
  return to_hash_key(number);
}

std::string HashKey::to_string() const {
  // 128-bit division is slow, so it is done once for each 19 digits.
  constexpr std::uint64_t ten_to_19 = 10'000'000'000'000'000'000U;
  if (high == 0) return cat(low);
  const Uint128 number = to_number(*this);
  const std::string tail = cat(static_cast<std::uint64_t>(number % ten_to_19));
  return to_hash_key(number / ten_to_19).to_string().append(19 - tail.size(), '0').append(tail);
}

std::strong_ordering compare_sequence_numbers(std::string_view left, std::string_view right) {
  left.remove_prefix(std::min(left.find_first_not_of('0'), left.size()));
  right.remove_prefix(std::min(right.find_first_not_of('0'), right.size()));
  return left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

std::string_view to_string(RecordFault fault) {
  constexpr std::string_view names[] = {"none",      "bad_digest",      "bad_aggregate",    "bad_compression",
                                        "too_large", "pointer_refused", "pointer_not_found"};
  return names[static_cast<std::size_t>(fault)];
}

std::string_view to_string(StreamStatus status) {
  constexpr std::string_view names[] = {"CREATING", "ACTIVE", "UPDATING", "DELETING", "DISABLED"};
  return names[static_cast<std::size_t>(status)];
}

}  // namespace weir
