#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.hpp"
#include "reader/engine.hpp"
#include "reader/lineage.hpp"
#include "weir/reader.hpp"

namespace weir {

// Decides which of one stream's shards a Reader reads now: each one after all of its parents.
class StreamPlan {
 public:
  struct Setting {
    Loop& loop;
    StreamApi& api;
    ReadEngine& engine;
    const ReaderOptions& options;
    Logger logger;
    std::string name;
    Task changed;  // After `finished` or `failure` may have changed.
  };

  StreamPlan(Setting setting, Position start, std::optional<Snapshot::Stream> restored);

  // The callback may destroy the plan.
  void open(Callback<void> done);
  bool is_open() const { return open_; }

  void on_shard_end(const std::string& id, const std::vector<Shard>& children);
  void on_bound(const std::string& id);
  void on_fatal(const Error& error);
  void observe(const Snapshot::Stream& other);

  bool reads(const std::string& id) const;
  bool finished() const;
  const std::optional<Error>& failure() const { return failure_; }
  Snapshot::Stream snapshot() const;
  void add_problems(Health& health) const;

 private:
  enum class State {
    waiting,  // For its parents.
    unseen,   // Named as the parent of a new shard, and in no listing so far.
    reading,
    elsewhere,  // A parallel reader's.
    beyond,     // It reached `until`, or descends from a shard that did.
    passed,     // Not selected. Its parents are done, so it holds nothing up.
    finished,
  };

  struct Node {
    State state = State::waiting;
    Instant since;
    Tenure tenure = 0;
    std::optional<ShardProgress> progress;  // Restored or final.
    int absences = 0;                       // From listings in a row.
  };

  void open_stream(Callback<void> done);
  Result<void> begin(const std::vector<Shard>& listing);
  Result<void> check_start() const;
  void restore(const Snapshot::Stream& restored);
  void learn(const Shard& shard);
  void consider(std::vector<std::string> ids);
  void consider_children(const std::string& id);
  State next_state(const Shard& shard) const;
  ShardProgress starting_point(const Shard& shard) const;
  void finish(const std::string& id, std::optional<Timestamp> read_through);
  bool selected(const Shard& shard) const;
  bool ours(const Shard& shard) const;
  bool awaits_children(const std::string& id, const Node& node) const;
  bool needs_last_listing() const;

  void list_soon();
  void schedule_listing();
  void refresh();
  void list(StreamStatus status);
  void on_listing(const std::vector<Shard>& listing);
  void on_listing_error(const Error& error);

  Setting setting_;
  Position start_;
  std::optional<Snapshot::Stream> restored_;
  StreamInfo info_;
  std::string address_;
  bool open_ = false;
  std::optional<Error> failure_;

  Lineage lineage_;
  std::map<std::string, Node> nodes_;
  std::size_t reading_ = 0;

  Timestamp listed_at_;  // The service's time when the last good listing was asked for.
  bool listing_ = false;
  bool hurried_ = false;
  Backoff listing_backoff_{200ms, 10s};
  Instant next_warning_;
  Timer timer_{setting_.loop};
  Epoch epoch_;
};

}  // namespace weir
