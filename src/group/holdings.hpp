#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "group/holding.hpp"

namespace weir::group {

// All the leases of one worker, and the heartbeat that keeps them.
//
// A beat writes one row, the one longest unwritten, and that write vouches for the others. So the cost of an
// idle worker does not grow with its shards, and each row's time read through is refreshed in turn.
class Holdings final : private Holding::Host {
 public:
  struct Hooks {
    std::function<void(ShardEvent)> emit;
    std::function<void(const Holding&)> on_confirmed;
    std::function<void(const Holding&)> on_over;
  };

  Holdings(Context& context, Hooks hooks);

  Holding& add(const GroupStream& stream, Lease row, Instant confirmed);
  std::size_t size() const { return by_key_.size(); }
  const Holding* find(const std::string& key) const;
  Holding* find(Tenure tenure) const;
  bool any_lapsed() const;
  void report(Duration stall_after, Health& health) const;

  // Takes a whole scan, sorted by `scan_order`.
  void observe(std::span<const Lease> rows, Instant started);
  // Gives up `count` leases, or all.
  void drain(Instant deadline, std::size_t count = SIZE_MAX);
  void abandon();

  // As Consumer::checkpoint and Consumer::prepare. `done` may run inside the call.
  void checkpoint_all(Callback<void> done);
  void store(Tenure tenure, std::optional<PreparedCheckpoint> prepared, Callback<void> done);

 private:
  void emit(ShardEvent event) override { hooks_.emit(std::move(event)); }
  void on_confirmed(Holding& holding) override;
  bool may_leave() override;
  void on_over(Holding& holding) override;

  std::vector<Holding*> all() const;
  const Holding* choose_voucher();
  Duration tick_interval() const;
  void tick();
  void beat();
  void spread_validity();

  Context& context_;
  const Hooks hooks_;
  std::map<std::string, std::unique_ptr<Holding>> by_key_;
  std::unordered_map<Tenure, Holding*> by_tenure_;
  std::vector<std::unique_ptr<Holding>> retired_;  // Destroyed at the next tick, outside their own calls.
  std::deque<Tenure> ended_clean_;                 // The latest tenures that stored all their work.

  Instant last_beat_;
  Instant last_spread_;
  Tenure voucher_ = 0;  // The lease last written while it was staying. 0 if none stays.
  bool departures_wait_ = false;
  Timer timer_;
};

}  // namespace weir::group
