#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weir/position.hpp"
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

  // Whether each parent is finished or has expired, which is to say that it is not known.
  bool parents_done(const Shard& shard, const std::function<bool(const std::string&)>& finished) const;
  // Where reading begins; all other shards descend from these, or are passed over by a start at latest.
  std::vector<const Shard*> first_shards(Position::Kind start) const;

 private:
  std::map<std::string, Shard> shards_;
  std::map<std::string, std::set<std::string>> children_;
};

}  // namespace weir
