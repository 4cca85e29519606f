#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "producer/pacing.hpp"
#include "producer/pending_record.hpp"
#include "producer/shard_map.hpp"

namespace weir::producer {

// The records that are free to go to one shard, or to the whole stream if its shards are unknown.
struct Lane {
  std::string shard_id;  // Empty for the whole stream.
  HashRange range;
  std::optional<Pacer> pacer;  // None if the quota is unknown.
  Rest rest;
  RecordList ready;
  bool stale = false;  // A record for this range landed on another shard.
  bool queued = false;

  Instant free_at() const { return pacer ? std::max(pacer->free_at(), rest.until()) : rest.until(); }
  // Whether it has records that its quota or its failures are holding back.
  bool backed_up(Instant now) const {
    return !ready.empty() && (rest.failing() || (pacer && pacer->pacing(now)));
  }
};

// Gives the lanes their turns. A lane that must wait steps aside, so it never holds back the others.
class Lanes {
 public:
  explicit Lanes(std::optional<double> rate_limit) : rate_limit_{rate_limit} {}

  // Records move to their new lanes, and shards that remain keep their pace.
  void rebuild(const Layout& layout);
  const std::vector<Lane>& all() const { return lanes_; }
  Lane& of(HashKey hash);

  void push_back(PendingRecord& record);
  void push_front(PendingRecord& record);
  void move_expired(Instant time, RecordList& expired);

  // The next lane that has records and may send, or null. Pass it to `end_turn` afterwards.
  Lane* start_turn(Instant now);
  void end_turn(Lane& lane);
  std::optional<Instant> next_wake() const;

 private:
  void enqueue(Lane& lane);

  std::optional<double> rate_limit_;
  std::vector<Lane> lanes_;
  std::deque<Lane*> turns_;
  std::multimap<Instant, Lane*> waiting_;
};

}  // namespace weir::producer
