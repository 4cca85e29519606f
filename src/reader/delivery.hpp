#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "weir/position.hpp"
#include "weir/record.hpp"

namespace weir {

struct ShardKey {
  std::string stream;
  std::string shard_id;

  auto operator<=>(const ShardKey&) const = default;
};

// One spell of reading a shard, from `start` to `drop`. Never 0, and never used twice by one engine.
using Tenure = std::uint64_t;

struct Ticket {
  Tenure tenure = 0;
  std::uint64_t serial = 0;
};

// A batch as the engine hands it out. Its ticket must be acknowledged or rejected in the end.
struct Delivery {
  Ticket ticket;
  std::shared_ptr<const ShardKey> shard;
  std::span<const Record> records;
  std::shared_ptr<const void> storage;
  std::optional<std::chrono::milliseconds> lag;
  int attempt = 1;
  std::shared_ptr<const void> decoding_charge;  // For payloads decoded after it left the engine.
};

// Orders two positions of one shard: the oldest record, then times, then sequence numbers, then its end.
std::weak_ordering compare_positions(const Position& left, const Position& right);

// How many of the records, from the front, lie before a position. Only a sequence number passes any.
std::size_t count_passed(std::span<const Record> records, const Position& position);

}  // namespace weir
