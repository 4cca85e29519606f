#include "producer/lanes.hpp"

#include <algorithm>

namespace weir::producer {
namespace {

// Paced lanes wake together, so that they share requests.
using Tick = std::chrono::duration<std::int64_t, std::ratio<1, 40>>;

}  // namespace

void Lanes::rebuild(const Layout& layout) {
  std::vector<Lane> old = std::exchange(lanes_, {});
  turns_.clear();
  waiting_.clear();
  for (const auto& [id, range] : layout.shards) lanes_.push_back({id, range, Pacer{1, rate_limit_}});
  if (lanes_.empty()) {
    lanes_.emplace_back();
    if (layout.shard_count > 0) lanes_[0].pacer.emplace(layout.shard_count, rate_limit_);
  }
  for (Lane& before : old) {
    if (Lane& after = of(before.range.first); !after.shard_id.empty() && after.shard_id == before.shard_id) {
      after.pacer = before.pacer;
      after.rest = before.rest;
    }
    while (PendingRecord* record = before.ready.pop()) push_back(*record);
  }
}

Lane& Lanes::of(HashKey hash) {
  return *std::ranges::lower_bound(lanes_, hash, {}, [](const Lane& lane) { return lane.range.last; });
}

void Lanes::push_back(PendingRecord& record) {
  Lane& lane = of(record.hash);
  lane.ready.push_back(record);
  enqueue(lane);
}

void Lanes::push_front(PendingRecord& record) {
  Lane& lane = of(record.hash);
  lane.ready.push_front(record);
  enqueue(lane);
}

void Lanes::move_expired(Instant time, RecordList& expired) {
  for (Lane& lane : lanes_) lane.ready.move_expired(time, expired);
}

void Lanes::enqueue(Lane& lane) {
  if (!lane.ready.empty() && !std::exchange(lane.queued, true)) turns_.push_back(&lane);
}

Lane* Lanes::start_turn(Instant now) {
  for (; !waiting_.empty() && waiting_.begin()->first <= now; waiting_.erase(waiting_.begin())) {
    turns_.push_back(waiting_.begin()->second);
  }
  while (!turns_.empty()) {
    Lane* lane = turns_.front();
    turns_.pop_front();
    if (lane->ready.empty()) {
      lane->queued = false;
    } else if (lane->free_at() > now) {
      waiting_.emplace(std::chrono::ceil<Tick>(lane->free_at()), lane);
    } else {
      return lane;
    }
  }
  return nullptr;
}

void Lanes::end_turn(Lane& lane) {
  lane.queued = false;
  enqueue(lane);
}

std::optional<Instant> Lanes::next_wake() const {
  return waiting_.empty() ? std::nullopt : std::optional{waiting_.begin()->first};
}

}  // namespace weir::producer
