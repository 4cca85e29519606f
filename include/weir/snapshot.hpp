#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "weir/position.hpp"

namespace weir {

// How far one shard has been acknowledged.
struct ShardProgress {
  Position position;
  std::optional<Timestamp> read_through;  // Every record that arrived before this is done.

  bool operator==(const ShardProgress&) const = default;
};

// A Reader's positions, for an application that stores them with its own state.
struct Snapshot {
  struct Stream {
    Timestamp created{};  // Tells the stream from a later one of the same name.
    Position start;       // For shards that are not in `shards`: the oldest record, or a time.
    std::map<std::string, ShardProgress> shards;

    bool operator==(const Stream&) const = default;
  };

  std::map<std::string, Stream> streams;  // As they were named to the reader.

  // Versioned JSON, which later releases also read.
  std::string serialize() const;
  // Throws Error with ErrorCode::bad_data.
  static Snapshot parse(std::string_view text);

  // Adds a parallel reader's snapshot, and keeps the further position of a shard that both have. Throws Error
  // with ErrorCode::conflict if they mean different streams by one name.
  void merge(const Snapshot& other);

  bool operator==(const Snapshot&) const = default;
};

}  // namespace weir
