#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "reader/context.hpp"
#include "weir/snapshot.hpp"

namespace weir {

// One shard's batches between handing out and acknowledgement. Its position is the end of the unbroken run of
// acknowledged records. Serial numbers must rise, and unknown ones are ignored.
class Ledger {
 public:
  Ledger(RecordTally& tally, ShardProgress start) : tally_{tally}, acknowledged_{std::move(start)} {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { drop_from(0); }

  const ShardProgress& acknowledged() const { return acknowledged_; }
  std::uint64_t acknowledged_records() const { return acknowledged_records_; }
  // Where the next batch begins.
  const ShardProgress& handed_out() const { return empty() ? acknowledged_ : entries_.back().end; }
  bool empty() const { return entries_.empty(); }
  Instant oldest() const { return entries_.front().since; }
  bool awaits(std::uint64_t serial) const;
  // Whether `acknowledged` has changed since the last call.
  bool take_change() { return std::exchange(changed_, false); }

  void add(std::uint64_t serial, const Record& last, std::size_t records, Instant now);
  // Keeps a claim on memory until the batch is settled.
  void retain(std::uint64_t serial, std::shared_ptr<const void> claim);
  void acknowledge(std::uint64_t serial);
  // `records` is how many of the batch that covers, or 0 if it is not known.
  void acknowledge_through(std::uint64_t serial, const Position& position, std::size_t records);
  // Ends the newest batch at `last`, its record number `records`. That must be past what is acknowledged.
  void shorten(const Record& last, std::size_t records);
  // Forgets all that follows the acknowledged part of this batch, and returns the size of that part.
  std::size_t rewind(std::uint64_t serial);
  // The size of a batch's acknowledged part.
  std::size_t records_done(std::uint64_t serial) const;

  // With no batch outstanding, the shard has been quiet up to this time.
  void idle_through(std::optional<Timestamp> time);
  void reset(ShardProgress start);

 private:
  struct Entry {
    std::uint64_t serial = 0;
    Instant since;
    ShardProgress end;
    std::size_t records = 0;
    std::optional<Position> done_through;  // Set by a partial acknowledgement.
    std::size_t records_done = 0;
    std::size_t records_counted = 0;
    bool done = false;
    std::vector<std::shared_ptr<const void>> claims;
  };

  std::size_t index_of(std::uint64_t serial) const;
  void set_end(Entry& entry, const Record& last, const ShardProgress& start, std::size_t records);
  const ShardProgress& start_of(std::size_t index) const;
  void drop_from(std::size_t index);
  void advance();

  RecordTally& tally_;
  ShardProgress acknowledged_;
  std::uint64_t acknowledged_records_ = 0;
  std::deque<Entry> entries_;
  bool changed_ = false;
};

}  // namespace weir
