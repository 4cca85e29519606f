#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "model/rate.hpp"
#include "model/record_log.hpp"
#include "weir/position.hpp"
#include "weir/stream.hpp"

namespace weir::model {

inline constexpr std::size_t mebibyte = 1 << 20;
using Tags = std::map<std::string, std::string>;

std::string shard_id_of(std::size_t index);
std::optional<std::size_t> index_of_shard(std::string_view shard_id);

// Told once of the next change to a shard, if armed. `wake` must only schedule work.
struct Watcher {
  std::function<void()> wake;
  bool armed = false;
};

struct ShardState {
  Shard info;
  std::size_t index;
  SequenceNumbers numbers;
  Ordinal start;
  Timestamp opened_at;
  std::uint64_t opened_in;  // The stream's generation, which counts its reshards.
  Timestamp closed_at = Timestamp::max();
  std::uint64_t closed_in = UINT64_MAX;
  std::vector<std::size_t> children;
  RecordLog log;
  std::vector<Watcher*> watchers;

  Rate written_records{1000};
  Rate written_bytes{mebibyte};
  Rate polls{5};
  Rate polled_bytes{2 * mebibyte};
  Rate iterators{5};

  void wake_watchers() const;
};

// A registration for enhanced fan-out.
struct Registration {
  // The right to subscribe to one shard.
  struct Seat {
    const Watcher* holder = nullptr;
    Timestamp taken_at{};
    Rate calls{1};
    Rate bytes{2 * mebibyte};
  };

  StreamConsumer info;
  Timestamp created;
  std::uint64_t serial;
  Timestamp settles_at;
  Tags tags;
  std::map<std::size_t, Seat> seats;  // By shard index.
};

// Records read from a shard. It lasts until the stream changes.
struct Slice {
  const ShardState* shard = nullptr;
  RecordLog::Range records;
  std::size_t bytes = 0;
  Ordinal next = 0;
  std::chrono::milliseconds lag{0};
  bool shard_end = false;
  std::vector<Shard> children;
};

struct ShardFilter {
  enum class Kind { open_since, open_at };
  Kind kind = Kind::open_since;
  Timestamp time{};  // No earlier than the trim horizon, whatever it says. The greatest time means now.
};

// The shards, their lineage and their records. Service applies states and quotas around it.
class Stream {
 public:
  // `stored_bytes` is the account's total, which must outlive the stream's records.
  Stream(StreamInfo settings, std::uint64_t id, std::size_t shards, std::size_t& stored_bytes);

  StreamInfo info;  // Its counts are kept only in what `describe` returns.
  Tags tags;
  std::set<std::string> shard_metrics;
  std::optional<std::int64_t> warm_throughput;
  std::vector<std::shared_ptr<Registration>> consumers;  // Oldest first.
  Timestamp settles_at{};
  std::deque<Timestamp> recent_scalings;
  std::deque<Timestamp> recent_mode_changes;

  std::uint64_t id() const { return id_; }
  StreamInfo describe() const;
  Timestamp now() const { return now_; }
  bool erased() const { return erased_; }

  // Brings the stream to this time, which the other methods then use. It never goes back.
  void advance(Timestamp now);
  void free_expired_records();
  // Frees all records and ends all subscriptions.
  void erase();
  void wake_watchers() const;

  Result<ShardState*> shard(std::string_view shard_id);
  Result<ShardState*> shard(std::size_t index);
  // In the order of their ids. `stale` hides the last reshard.
  std::vector<Shard> list(ShardFilter filter = {}, std::string_view after_id = {},
                          std::size_t limit = SIZE_MAX, bool stale = false) const;
  std::vector<Shard> open_shards() const;  // In the order of their ranges.

  // These return the ids of the shards that they leave open.
  Result<std::vector<std::string>> split(std::string_view shard_id, std::optional<HashKey> at);
  Result<std::string> merge(std::string_view shard_id, std::string_view adjacent_id);
  Result<std::string> roll_over(std::string_view shard_id);
  void scale(std::size_t shards);
  void disable();

  ShardState& place(const PutEntry& entry);
  Ordinal append(ShardState& shard, const PutEntry& entry);

  // The first ordinal to read.
  Result<Ordinal> seek(const ShardState& shard, const Position& from) const;
  // Takes one record even if that passes `max_bytes`.
  Slice read(const ShardState& shard, Ordinal from, std::size_t max_records, std::size_t max_bytes) const;
  // Later than every record so far, and earlier than every record to come.
  Ordinal take_ordinal() { return next_ordinal_ += 2; }

 private:
  Result<ShardState*> open_shard(std::string_view shard_id);
  ShardState& add_shard(HashRange range, std::initializer_list<ShardState*> parents);
  void close(ShardState& shard);
  std::vector<std::string> split_at(ShardState& parent, HashKey at);
  ShardState& join(ShardState& shard, ShardState& adjacent);
  ShardState& owner_of(HashKey key);
  std::string describe_shard(std::string_view shard_id) const;

  std::uint64_t id_;
  std::size_t& stored_bytes_;
  Timestamp now_;
  Timestamp horizon_{};  // Older records are gone. Raising retention does not move it back.
  std::deque<ShardState> shards_;
  std::map<HashKey, ShardState*> open_;  // By their first keys.
  Ordinal next_ordinal_ = 0;
  std::uint64_t generation_ = 0;
  std::uint64_t placement_state_ = 0;
  bool erased_ = false;
};

}  // namespace weir::model
