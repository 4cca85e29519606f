#include "reader/lineage.hpp"

#include <algorithm>

#include "base/hash_math.hpp"

namespace weir {

Lineage::Lineage(const std::vector<Shard>& listing) {
  for (const Shard& shard : listing) add(shard);
}

bool Lineage::add(const Shard& shard) {
  const auto [place, added] = shards_.try_emplace(shard.id, shard);
  Shard& known = place->second;
  if (known.parents.size() < shard.parents.size()) known.parents = shard.parents;
  if (!known.range) known.range = shard.range;
  if (known.starting_sequence.empty()) known.starting_sequence = shard.starting_sequence;
  if (!known.closed()) known.ending_sequence = shard.ending_sequence;
  for (const std::string& parent : known.parents) children_[parent].insert(known.id);
  return added;
}

void Lineage::erase(const std::string& id) {
  const auto erased = shards_.extract(id);
  if (erased.empty()) return;
  for (const std::string& parent : erased.mapped().parents) {
    children_[parent].erase(erased.key());
    if (children_[parent].empty()) children_.erase(parent);
  }
}

const Shard* Lineage::find(const std::string& id) const {
  const auto found = shards_.find(id);
  return found == shards_.end() ? nullptr : &found->second;
}

std::vector<const Shard*> Lineage::children_of(const std::string& id) const {
  std::vector<const Shard*> children;
  if (const auto ids = children_.find(id); ids != children_.end()) {
    for (const std::string& child : ids->second) children.push_back(find(child));
  }
  return children;
}

bool Lineage::children_complete(const std::string& id) const {
  const Shard* const parent = find(id);
  std::vector<const Shard*> children = children_of(id);
  const auto unranged = [](const Shard* shard) { return shard == nullptr || !shard->range; };
  if (unranged(parent) || std::ranges::any_of(children, unranged)) return !children.empty();

  std::ranges::sort(children, {}, [](const Shard* child) { return child->range->first; });
  Uint128 uncovered = to_number(parent->range->first);
  for (const Shard* child : children) {
    if (to_number(child->range->first) > uncovered) return false;
    if (child->range->last >= parent->range->last) return true;
    uncovered = std::max(uncovered, to_number(child->range->last) + 1);
  }
  return false;
}

bool Lineage::superseded(const std::string& id) const {
  const Shard* const shard = find(id);
  return shard != nullptr && shard->closed() && children_complete(id);
}

}  // namespace weir
