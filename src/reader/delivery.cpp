#include "reader/delivery.hpp"

#include <algorithm>

#include "weir/batch.hpp"

namespace weir {
namespace {

int rank(Position::Kind kind) {
  using enum Position::Kind;
  if (kind == oldest) return 0;
  if (kind == at_time || kind == latest) return 1;
  return kind == shard_end ? 3 : 2;
}

// The first member of the position's record that is still to be read.
std::uint64_t next_member(const Position& position) {
  if (position.kind == Position::Kind::at_sequence) return 0;
  return std::uint64_t{position.sub_sequence_number.value_or(UINT32_MAX)} + 1;
}

}  // namespace

Position position_after(const Record& record) {
  Position position = Position::after(std::string{record.sequence_number()});
  if (record.aggregated()) position.sub_sequence_number = record.sub_sequence_number();
  return position;
}

std::weak_ordering compare_positions(const Position& left, const Position& right) {
  if (rank(left.kind) != rank(right.kind)) return rank(left.kind) <=> rank(right.kind);
  if (rank(left.kind) != rank(Position::Kind::at_sequence)) return left.time <=> right.time;
  const auto order = compare_sequence_numbers(left.sequence_number, right.sequence_number);
  return order != 0 ? order : next_member(left) <=> next_member(right);
}

std::size_t count_passed(std::span<const Record> records, const Position& position) {
  if (rank(position.kind) != rank(Position::Kind::at_sequence)) return 0;
  const auto passed = [&](const Record& record) {
    const auto order = compare_sequence_numbers(record.sequence_number(), position.sequence_number);
    return order != 0 ? order < 0 : record.sub_sequence_number() < next_member(position);
  };
  if (records.empty() || !passed(records.front())) return 0;
  return static_cast<std::size_t>(std::ranges::partition_point(records, passed) - records.begin());
}

}  // namespace weir
