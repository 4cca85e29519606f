#include "model/stream.hpp"

#include <algorithm>

#include "base/hash_math.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "model/refusal.hpp"

namespace weir::model {
namespace {

constexpr std::string_view id_prefix = "shardId-";

HashKey before(HashKey key) { return to_hash_key(to_number(key) - 1); }

// Where shard `index` of `count` equal shards starts: index * floor(2^128 / count).
HashKey uniform_start(std::size_t index, std::size_t count) {
  return to_hash_key((-Uint128{count} / count + 1) * index);
}

bool touch(const HashRange& low, const HashRange& high) {
  return low.last < high.first && low.last == before(high.first);
}

}  // namespace

std::string shard_id_of(std::size_t index) {
  const std::string number = cat(index);
  return cat(id_prefix, std::string(12 - number.size(), '0'), number);
}

std::optional<std::size_t> index_of_shard(std::string_view shard_id) {
  return parse_number<std::size_t>(shard_id.substr(std::min(id_prefix.size(), shard_id.size())));
}

void ShardState::wake_watchers() const {
  for (Watcher* watcher : watchers) {
    if (std::exchange(watcher->armed, false)) watcher->wake();
  }
}

Stream::Stream(StreamInfo settings, std::uint64_t id, std::size_t shards, std::size_t& stored_bytes)
    : info{std::move(settings)}, id_{id}, stored_bytes_{stored_bytes}, now_{info.created} {
  for (std::size_t i = 0; i < shards; ++i) {
    add_shard(
        {uniform_start(i, shards), i + 1 < shards ? before(uniform_start(i + 1, shards)) : HashKey::max()},
        {});
  }
}

StreamInfo Stream::describe() const {
  StreamInfo description = info;
  description.open_shards = open_.size();
  description.consumers = consumers.size();
  return description;
}

void Stream::advance(Timestamp now) {
  now_ = std::max(now_, now);
  horizon_ = std::max(horizon_, now_ - info.retention);
  const bool changing = info.status == StreamStatus::creating || info.status == StreamStatus::updating;
  if (changing && now_ >= settles_at) info.status = StreamStatus::active;
  std::erase_if(consumers, [&](const std::shared_ptr<Registration>& consumer) {
    if (now_ < consumer->settles_at) return false;
    if (consumer->info.status == StreamConsumer::Status::deleting) return true;
    consumer->info.status = StreamConsumer::Status::active;
    return false;
  });
}

void Stream::free_expired_records() {
  for (ShardState& shard : shards_) stored_bytes_ -= shard.log.trim_before(horizon_);
}

void Stream::erase() {
  erased_ = true;
  horizon_ = Timestamp::max();
  free_expired_records();
  wake_watchers();
}

void Stream::wake_watchers() const {
  for (const ShardState& shard : shards_) shard.wake_watchers();
}

std::string Stream::describe_shard(std::string_view shard_id) const {
  return cat("Shard ", shard_id, " in stream ", info.name, " under account ", account_id);
}

Result<ShardState*> Stream::shard(std::string_view shard_id) {
  const auto index = index_of_shard(shard_id);
  if (index && *index < shards_.size() && shards_[*index].info.id == shard_id) return shard(*index);
  return refuse("ResourceNotFound", cat(describe_shard(shard_id), " does not exist"));
}

Result<ShardState*> Stream::shard(std::size_t index) {
  if (index >= shards_.size() || shards_[index].closed_at < horizon_) {
    return refuse("ResourceNotFound", cat(describe_shard(shard_id_of(index)), " does not exist"));
  }
  stored_bytes_ -= shards_[index].log.trim_before(horizon_);
  return &shards_[index];
}

std::vector<Shard> Stream::list(ShardFilter filter, std::string_view after_id, std::size_t limit,
                                bool stale) const {
  const Timestamp time = std::max(filter.time, horizon_);
  const std::uint64_t generation = stale && generation_ > 0 ? generation_ - 1 : generation_;
  const auto id_of = [](const ShardState& shard) -> std::string_view { return shard.info.id; };
  std::vector<Shard> listing;
  auto shard = std::ranges::upper_bound(shards_, after_id, {}, id_of);
  for (; shard != shards_.end() && shard->opened_in <= generation && listing.size() < limit; ++shard) {
    const bool open = shard->closed_in > generation;
    if (!open && shard->closed_at < time) continue;
    const bool opened_later = !shard->info.parents.empty() && shard->opened_at >= time;
    if (filter.kind == ShardFilter::Kind::open_at && opened_later) continue;
    listing.push_back(shard->info);
    if (open) listing.back().ending_sequence.clear();
  }
  return listing;
}

std::vector<Shard> Stream::open_shards() const {
  std::vector<Shard> shards;
  shards.reserve(open_.size());
  for (const auto& [first, shard] : open_) shards.push_back(shard->info);
  return shards;
}

ShardState& Stream::add_shard(HashRange range, std::initializer_list<ShardState*> parents) {
  const std::size_t index = shards_.size();
  ShardState& shard = shards_.emplace_back(Shard{.id = shard_id_of(index), .range = range}, index,
                                           SequenceNumbers{id_, index}, take_ordinal(), now_, generation_);
  shard.info.starting_sequence = shard.numbers.text(shard.start);
  for (ShardState* parent : parents) {
    shard.info.parents.push_back(parent->info.id);
    parent->children.push_back(index);
  }
  open_[range.first] = &shard;
  return shard;
}

void Stream::close(ShardState& shard) {
  shard.info.ending_sequence = shard.numbers.text(take_ordinal());
  shard.closed_at = now_;
  shard.closed_in = generation_;
  open_.erase(shard.info.range->first);
  shard.wake_watchers();
}

Result<ShardState*> Stream::open_shard(std::string_view shard_id) {
  const auto found = shard(shard_id);
  if (!found || !(*found)->info.closed()) return found;
  return refuse("InvalidArgument", cat(describe_shard(shard_id), " has already been merged or split, and ",
                                       "thus is not eligible for merging or splitting."));
}

std::vector<std::string> Stream::split_at(ShardState& parent, HashKey at) {
  const HashRange range = *parent.info.range;
  close(parent);
  return {add_shard({range.first, before(at)}, {&parent}).info.id,
          add_shard({at, range.last}, {&parent}).info.id};
}

ShardState& Stream::join(ShardState& shard, ShardState& adjacent) {
  const HashRange one = *shard.info.range, other = *adjacent.info.range;
  close(shard);
  close(adjacent);
  return add_shard({std::min(one.first, other.first), std::max(one.last, other.last)}, {&shard, &adjacent});
}

Result<std::vector<std::string>> Stream::split(std::string_view shard_id, std::optional<HashKey> at) {
  const auto parent = open_shard(shard_id);
  if (!parent) return std::unexpected{parent.error()};
  const HashRange range = *(*parent)->info.range;
  const HashKey key = at.value_or(to_hash_key(to_number(midpoint(range)) + 1));
  if (key <= range.first || before(key) == range.first || key >= range.last) {
    return refuse(
        "InvalidArgument",
        cat("NewStartingHashKey ", key.to_string(), " is not both greater than one ",
            "plus the StartingHashKey and less than the EndingHashKey of ", describe_shard(shard_id), "."));
  }
  ++generation_;
  return split_at(**parent, key);
}

Result<std::string> Stream::merge(std::string_view shard_id, std::string_view adjacent_id) {
  const auto shard = open_shard(shard_id), adjacent = open_shard(adjacent_id);
  if (!shard) return std::unexpected{shard.error()};
  if (!adjacent) return std::unexpected{adjacent.error()};
  const HashRange one = *(*shard)->info.range, other = *(*adjacent)->info.range;
  if (!touch(one, other) && !touch(other, one)) {
    return refuse("InvalidArgument", cat(describe_shard(shard_id), " is not adjacent to ", adjacent_id, "."));
  }
  ++generation_;
  return join(**shard, **adjacent).info.id;
}

Result<std::string> Stream::roll_over(std::string_view shard_id) {
  return open_shard(shard_id).transform([&](ShardState* parent) {
    ++generation_;
    close(*parent);
    return add_shard(*parent->info.range, {parent}).info.id;
  });
}

// As the service does: split at each new boundary, then merge the pieces, which leaves short-lived shards.
void Stream::scale(std::size_t shards) {
  constexpr Uint128 rounding = Uint128{1} << 32;  // A boundary this close is kept, to leave no sliver.
  ++generation_;
  std::set<HashKey> boundaries;
  for (std::size_t i = 1; i < shards; ++i) {
    const HashKey wanted = uniform_start(i, shards);
    const auto near = open_.lower_bound(to_hash_key(to_number(wanted) - rounding));
    const bool exists = near != open_.end() && to_number(near->first) <= to_number(wanted) + rounding;
    boundaries.insert(exists ? near->first : wanted);
    if (!exists) split_at(owner_of(wanted), wanted);
  }
  for (auto low = open_.begin(); std::next(low) != open_.end();) {
    const auto high = std::next(low);
    if (boundaries.contains(high->first)) {
      low = high;
    } else {
      low = open_.find(join(*low->second, *high->second).info.range->first);
    }
  }
}

void Stream::disable() {
  ++generation_;
  info.status = StreamStatus::disabled;
  while (!open_.empty()) close(*open_.begin()->second);
}

ShardState& Stream::owner_of(HashKey key) { return *std::prev(open_.upper_bound(key))->second; }

ShardState& Stream::place(const PutEntry& entry) {
  if (open_.size() == 1) return *open_.begin()->second;
  if (info.service_placement) return owner_of({next_random(placement_state_), 0});
  return owner_of(entry.explicit_hash_key ? *entry.explicit_hash_key : hash_key_of(entry.partition_key));
}

Ordinal Stream::append(ShardState& shard, const PutEntry& entry) {
  const Ordinal ordinal = take_ordinal();
  shard.log.append(ordinal, now_, entry, !info.kms_key.empty());
  stored_bytes_ += RecordLog::cost(entry.partition_key.size() + entry.data.size());
  shard.wake_watchers();
  return ordinal;
}

Result<Ordinal> Stream::seek(const ShardState& shard, const Position& from) const {
  using enum Position::Kind;
  const Ordinal tip = next_ordinal_ + 1;
  if (from.kind == oldest) return std::max(shard.start, shard.log.trimmed_through() + 1);
  if (from.kind == latest || from.kind == shard_end) return tip;
  if (from.kind == at_time) {
    if (from.time > now_ + 1ms) {  // A client's own "now" can round up.
      return refuse("InvalidArgument", cat("The timestamp ", to_iso8601(from.time),
                                           " is later than the current time, ", to_iso8601(now_), "."));
    }
    const RecordLog::Range later = shard.log.from(from.time);
    return later.empty() ? tip : later.front().ordinal;
  }
  const auto ordinal = shard.numbers.parse(from.sequence_number);
  if (!ordinal || *ordinal < shard.start || *ordinal > tip) {
    return refuse("InvalidArgument",
                  cat("StartingSequenceNumber ", from.sequence_number, " used on ",
                      describe_shard(shard.info.id), " is invalid because it did not come from this shard."));
  }
  return from.kind == at_sequence ? *ordinal : *ordinal + 1;
}

Slice Stream::read(const ShardState& shard, Ordinal from, std::size_t max_records,
                   std::size_t max_bytes) const {
  const RecordLog::Range unread = shard.log.from(from);
  Slice slice{.shard = &shard, .next = from};
  auto end = unread.begin();
  for (std::size_t count = 0; end != unread.end() && count < max_records; ++end, ++count) {
    if (count > 0 && slice.bytes + end->size() > max_bytes) break;
    slice.bytes += end->size();
    slice.next = end->ordinal + 1;
  }
  slice.records = {unread.begin(), end};
  if (end != unread.end()) {
    slice.lag = std::max(now_ - end->arrival, 1ms);
  } else if (shard.info.closed()) {
    slice.shard_end = true;
    for (const std::size_t index : shard.children) {
      const Shard& child = shards_[index].info;
      slice.children.push_back({.id = child.id, .parents = child.parents, .range = child.range});
    }
  }
  return slice;
}

}  // namespace weir::model
