#include "model/sequence.hpp"

#include <cstring>
#include <span>

#include "base/hash_math.hpp"
#include "base/text.hpp"

namespace weir::model {
namespace {

constexpr std::uint64_t group_size = 100'000'000;
constexpr int ordinal_shift = 80;
constexpr std::array<std::uint64_t, 7> ordinal_unit{74'706'176, 96'146'291, 20'892'581, 1};  // 2^80
constexpr Ordinal max_ordinal = Ordinal{1} << 37;  // Keeps a group times an ordinal within 64 bits.

constexpr auto digit_pairs = [] {
  std::array<std::array<char, 2>, 100> pairs{};
  for (int i = 0; i < 100; ++i) pairs[i] = {static_cast<char>('0' + i / 10), static_cast<char>('0' + i % 10)};
  return pairs;
}();

void push_bits(std::span<std::uint64_t> groups, int count, std::uint64_t bits) {
  Uint128 carry = bits;
  for (std::uint64_t& group : groups) {
    carry += Uint128{group} << count;
    group = static_cast<std::uint64_t>(carry % group_size);
    carry /= group_size;
  }
}

void write_group(std::uint32_t group, char* out) {
  for (int place = 6; place >= 0; place -= 2, group /= 100) {
    std::memcpy(out + place, digit_pairs[group % 100].data(), 2);
  }
}

}  // namespace

SequenceNumbers::SequenceNumbers(std::uint64_t stream_id, std::size_t shard_index) {
  push_bits(base_, 2, 2);
  push_bits(base_, 48, stream_id);
  push_bits(base_, 56, 0);
  push_bits(base_, ordinal_shift - 4, shard_index);
  push_bits(base_, 4, 2);
}

void SequenceNumbers::write(Ordinal ordinal, char* out) const {
  std::uint64_t carry = 0;
  for (std::size_t i = 0; i < base_.size(); ++i) {
    carry += base_[i] + ordinal_unit[i] * ordinal;
    write_group(static_cast<std::uint32_t>(carry % group_size), out + digits - 8 * (i + 1));
    carry /= group_size;
  }
}

std::string SequenceNumbers::text(Ordinal ordinal) const {
  std::string number(digits, '0');
  write(ordinal, number.data());
  return number;
}

std::optional<Ordinal> SequenceNumbers::parse(std::string_view number) const {
  if (number.size() != digits || !is_decimal(number)) return std::nullopt;
  Uint128 low_bits = 0;
  for (const char digit : number) low_bits = low_bits * 10 + static_cast<unsigned>(digit - '0');
  const Ordinal ordinal = static_cast<Ordinal>(low_bits >> ordinal_shift) % max_ordinal;
  if (text(ordinal) != number) return std::nullopt;
  return ordinal;
}

}  // namespace weir::model
