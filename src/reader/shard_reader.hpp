#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "reader/delivery.hpp"
#include "reader/engine.hpp"
#include "reader/feed.hpp"
#include "reader/ledger.hpp"

namespace weir {

// One tenure of one shard: decides when to fetch, when to hand out, and when to go back.
class ShardReader {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    // After every change. It must not destroy the shard.
    virtual void on_changed(ShardReader& shard) = 0;
    virtual void on_fetched() = 0;
  };

  struct Setting {
    ReadContext& context;
    StreamLink& link;
    Host& host;
    ReadListener& listener;
    Tenure tenure;
  };

  // `blocked` is for a batch of an earlier tenure that is still open.
  ShardReader(const Setting& setting, const Shard& shard, const ShardProgress& from, bool blocked);

  Tenure tenure() const { return tenure_; }
  const ShardKey& key() const { return *key_; }
  const ShardProgress& progress() const { return ledger_.acknowledged(); }
  // The batch that is neither settled nor deferred.
  std::optional<std::uint64_t> open_batch() const;

  void unblock();
  void deliver_until(Instant deadline);
  void drain();
  void set_paused(bool paused);
  void seek(const Position& position);
  // Whether it holds records back for a fuller batch, and an order to stop that.
  bool gathering() const;
  void hurry();
  // Gives up the records queued behind a slow batch, so that other shards can have their memory.
  void shed();

  bool deliverable() const;
  Delivery take();
  void acknowledge(std::uint64_t serial);
  bool acknowledge_through(std::uint64_t serial, const Position& position);
  void keep_first(std::uint64_t serial, std::size_t records);
  void defer(std::uint64_t serial);
  void reject(std::uint64_t serial);

  ReadCounters counters() const;
  ShardStatistics statistics() const;
  std::optional<HealthProblem> problem() const;

 private:
  enum class Notice { none, exhausted, shard_end, bound, drained, fatal };

  struct OpenBatch {
    std::uint64_t serial = 0;
    Instant since;
    std::vector<RecordQueue::Run> runs;
    std::span<const Record> records;
    std::shared_ptr<const void> storage;
  };

  bool is_open(std::uint64_t serial) const { return open_ && open_->serial == serial; }
  bool halted() const { return paused_ || draining_ || feed_.fatal(); }
  void update();
  bool may_deliver() const;
  bool wants_records() const;
  void discard();
  void settle(std::uint64_t serial);
  Notice notice() const;
  void announce();
  ShardState state() const;
  std::optional<Instant> oldest_batch() const;

  ReadContext& context_;
  Host& host_;
  ReadListener& listener_;
  const Tenure tenure_;
  const std::shared_ptr<const ShardKey> key_;

  RecordQueue queue_;
  Ledger ledger_;
  Feed feed_;
  std::optional<OpenBatch> open_;
  std::uint64_t last_serial_ = 0;
  ReadCounters counters_;

  Instant deadline_ = Instant::max();
  bool blocked_;
  bool paused_ = false;
  bool draining_ = false;
  bool parked_ = false;  // Its queue was given up, and stays empty until a batch could be handed out.
  bool hurried_ = false;
  std::optional<Instant> deliverable_since_;

  Backoff redelivery_backoff_;
  std::uint64_t acknowledged_at_rejection_ = 0;
  Instant rejected_since_;
  Notice announced_ = Notice::none;

  Timer beginning_{context_.loop};
  Timer redelivery_{context_.loop};
  Timer batch_wait_{context_.loop};
  Timer announcement_{context_.loop};
};

}  // namespace weir
