#pragma once

#include <span>
#include <string>
#include <vector>

#include "weir/shard.hpp"

namespace weir::cli {

// From 0 to 1.
double share_of(const HashRange& range);

// Takes a whole id, or "3" for "shardId-000000000003".
std::string parse_shard_id(const std::string& text);

struct TreeLine {
  std::string label;  // The branches, then the id.
  const Shard* shard;
};

// Each shard once, below the first of its parents that is in the listing.
std::vector<TreeLine> draw_lineage(std::span<const Shard> shards);

}  // namespace weir::cli
