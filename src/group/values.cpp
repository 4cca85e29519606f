#include <algorithm>

#include "weir/group.hpp"

namespace weir {

std::string_view to_string(ShardEvent::Kind kind) {
  constexpr std::string_view names[] = {"assigned", "bound", "revoked", "shard_end", "released", "lost"};
  return names[static_cast<std::size_t>(kind)];
}

std::string_view to_string(ShardOwner::State state) {
  constexpr std::string_view names[] = {"held", "moving", "unowned", "waiting", "finished"};
  return names[static_cast<std::size_t>(state)];
}

bool StopReport::clean() const {
  return std::ranges::all_of(
      shards, [](const Shard& shard) { return shard.drained && shard.checkpointed && shard.released; });
}

}  // namespace weir
