#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/time.hpp"
#include "sink/range.hpp"
#include "weir/batch.hpp"

namespace weir::sink {

// The records that a sink has taken and not yet published, by tenure. It decides where ranges end, and does
// no I/O. One thread at a time.
class Backlog {
 public:
  struct Work {
    std::uint64_t tenure = 0;
    std::string stream;
    std::string shard_id;
    Range range;
  };

  explicit Backlog(const FileSinkOptions& options);

  void handle(const ShardEvent& event);
  // Defers the batch, whose records must then be added.
  void hold(Batch& batch);
  // Takes records off the front, as many as fit in one range.
  void add(std::uint64_t tenure, std::span<const Record>& records, Instant now);
  // Call it when every batch that was handed out has been added. Throws Error if a range that an earlier
  // worker prepared reaches past this worker's bound or its count.
  void check_rebuilds(bool count_reached);
  // No more records are expected, so nothing waits to fill from now on.
  void hurry();

  // The next range to publish. A shard has one out at a time, until `published` or `abandon`.
  std::optional<Work> take(Instant now);
  // When `take` may have a range that it does not have now.
  std::optional<Instant> next_due() const;
  void published(const Work& work);
  // Gives the shard's records back, for whoever holds it next.
  void abandon(std::uint64_t tenure);
  void abandon_all();
  // Every range that was taken comes back here, published or not.
  void release(const Range& range);

  bool holds(std::uint64_t tenure) const { return shards_.contains(tenure); }
  // Whether to wait for publishing before adding more.
  bool full() const { return sealed_ranges_ > 0 && open_bytes_ + sealed_bytes_ >= max_buffered_bytes_; }
  bool idle() const { return sealed_ranges_ == 0; }

 private:
  struct Shard {
    HeldShard held;
    std::optional<RangeBuilder> open;
    Instant due;  // Of the open range.
    std::deque<Range> sealed;
    std::deque<AckToken> tokens;
    bool publishing = false;
    std::optional<ShardEvent::Kind> ending;
  };

  void seal(Shard& shard);
  void seal_if_allowed(Shard& shard);

  std::shared_ptr<Layout> layout_;
  std::size_t max_file_bytes_;
  Duration max_wait_;
  std::size_t max_buffered_bytes_;

  std::map<std::uint64_t, Shard> shards_;
  std::set<std::pair<Instant, std::uint64_t>> open_by_age_;  // Without those being rebuilt.
  std::set<std::uint64_t> rebuilding_;
  std::deque<std::uint64_t> ready_;  // Shards with a sealed range and none out.
  std::size_t open_bytes_ = 0;
  std::size_t sealed_bytes_ = 0;
  std::size_t sealed_ranges_ = 0;
  bool hurried_ = false;
};

}  // namespace weir::sink
