#include "group/balance.hpp"

#include <algorithm>
#include <map>
#include <queue>

namespace weir::group {
namespace {

struct Load {
  std::size_t count = 0;
  std::vector<std::size_t> movable;
};
using Loads = std::map<std::string_view, Load>;

// Every worker chooses alike, so that two newcomers collide instead of stripping one peer between them.
std::vector<std::size_t> choose_asks(Loads& peers, std::size_t mine, std::size_t share) {
  std::priority_queue<std::pair<std::size_t, std::string_view>> fullest;
  for (const auto& [id, load] : peers) {
    if (!load.movable.empty()) fullest.emplace(load.count, id);
  }
  std::vector<std::size_t> asks;
  for (; mine < share && !fullest.empty() && fullest.top().first >= mine + 2; ++mine) {
    const auto [count, id] = fullest.top();
    fullest.pop();
    std::vector<std::size_t>& movable = peers[id].movable;
    asks.push_back(movable.back());
    movable.pop_back();
    if (!movable.empty()) fullest.emplace(count - 1, id);
  }
  return asks;
}

std::size_t shortfall(std::size_t have, std::size_t want) { return want - std::min(have, want); }

}  // namespace

Plan balance(const Fleet& fleet, std::uint64_t random) {
  Plan plan;
  Loads peers;
  for (const std::string_view id : fleet.others) peers[id];
  for (std::size_t index = 0; index < fleet.slots.size(); ++index) {
    const Slot& slot = fleet.slots[index];
    if (slot.owner.empty()) {
      plan.free.push_back(index);
      continue;
    }
    Load& load = peers[slot.owner];
    ++load.count;
    if (slot.movable) load.movable.push_back(index);
  }
  const std::size_t mine = peers[fleet.self].count;
  plan.workers = peers.size();
  // The odd shards go to the first ids, so that the workers divide a dead one's with no second round of
  // moves.
  const auto rank = static_cast<std::size_t>(std::distance(peers.begin(), peers.find(fleet.self)));
  const std::size_t quota =
      fleet.slots.size() / plan.workers + (rank < fleet.slots.size() % plan.workers ? 1 : 0);
  peers.erase(fleet.self);
  const std::size_t even = (fleet.slots.size() + plan.workers - 1) / plan.workers;
  const std::size_t share = std::min(even, fleet.max_shards);

  // Workers that find the same free shards at once begin at different ones.
  if (!plan.free.empty()) {
    std::ranges::rotate(plan.free,
                        plan.free.begin() + static_cast<std::ptrdiff_t>(random % plan.free.size()));
  }
  const auto fresh = std::ranges::stable_partition(
      plan.free, [&](std::size_t index) { return fleet.slots[index].neglected; });
  const std::size_t neglected = plan.free.size() - fresh.size();
  plan.take = std::min({std::max(shortfall(mine, fleet.beside_kcl ? even : quota), neglected),
                        shortfall(mine, fleet.max_shards), plan.free.size()});
  // When some workers are capped, the rest are all above the even share, and level off a shard at a time.
  const bool levels = mine >= even && fleet.at_rest && plan.free.empty() && !fleet.beside_kcl;
  plan.ask = choose_asks(peers, mine + plan.take, levels ? std::min(mine + 1, fleet.max_shards) : share);

  const bool peer_is_short =
      std::ranges::any_of(peers, [&](const auto& peer) { return peer.second.count + 2 <= mine; });
  if (peer_is_short && plan.free.empty()) plan.surplus = shortfall(even, mine);
  return plan;
}

}  // namespace weir::group
