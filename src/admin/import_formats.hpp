#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/group_admin.hpp"

// The tables of other Kinesis clients.
namespace weir::admin {

struct ForeignShard {
  std::string sequence;  // The last record done, or empty.
  bool finished = false;

  bool operator==(const ForeignShard&) const = default;
};

struct ForeignStream {
  std::map<std::string, ForeignShard> shards;
  std::optional<Timestamp> created;
  // These formats tell that a worker is alive by a time that it keeps moving ahead.
  std::string last_worker;
  Timestamp alive_until{};

  bool operator==(const ForeignStream&) const = default;
};

struct ForeignTable {
  std::string writer;
  std::map<std::string, ForeignStream> streams;  // By name, or under "" if the format has none.
  std::vector<std::string> warnings;
};

// Blocks, only reads, and throws Error. `source.group` must be set.
ForeignTable read_foreign_table(const Client& client, const ImportSource& source, std::stop_token stop);

}  // namespace weir::admin
