#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "weir/shard.hpp"

namespace weir {

// The family tree of one stream's shards. Listings can be inconsistent during a reshard, so nothing here
// takes a listing's word that a shard is finished.
class Lineage {
 public:
  Lineage() = default;
  explicit Lineage(const std::vector<Shard>& listing);

  // Returns whether the shard is new. What is already known of it is kept, so a stale listing undoes nothing.
  bool add(const Shard& shard);
  void erase(const std::string& id);

  const std::map<std::string, Shard>& shards() const { return shards_; }
  const Shard* find(const std::string& id) const;
  // The parent itself need not be known.
  std::vector<const Shard*> children_of(const std::string& id) const;
  // Whether its known children cover its range or, with no range, whether it has a child.
  bool children_complete(const std::string& id) const;
  // Whether it is closed and its children are known, so that a start at latest can pass over it.
  bool superseded(const std::string& id) const;

 private:
  std::map<std::string, Shard> shards_;
  std::map<std::string, std::set<std::string>> children_;
};

}  // namespace weir
