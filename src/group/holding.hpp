#pragma once

#include <optional>
#include <vector>

#include "group/child_rows.hpp"
#include "group/context.hpp"
#include "group/lease_writer.hpp"

namespace weir::group {

// One lease, from the write that took it until it is given up or lost. It ties the reading of the shard to
// its row.
class Holding final : private LeaseWriter::Owner {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    // It must not call back.
    virtual void emit(ShardEvent event) = 0;
    virtual void on_confirmed(Holding&) = 0;
    // Whether the leases that stay can vouch for the worker on their own. If not, `advance` is called later.
    virtual bool may_leave() = 0;
    // It must not be destroyed inside this call.
    virtual void on_over(Holding&) = 0;
  };

  Holding(Context& context, Host& host, const GroupStream& stream, Lease row, Instant confirmed);
  void begin();

  Tenure tenure() const { return tenure_; }
  const Lease& row() const { return writer_.row(); }
  Instant confirmed() const { return writer_.confirmed(); }
  bool writing() const { return writer_.busy(); }
  bool lapsed() const { return staying() && valid_until_ <= context_.now(); }
  bool staying() const { return !draining_ && !ended_ && phase_ == Phase::holding; }
  // Whether its writes still show an observer that this worker lives.
  bool vouches() const { return phase_ == Phase::holding; }
  HeldShard describe() const;
  StopReport::Shard outcome() const;
  void report(Duration stall_after, Health& health) const;

  // From the engine.
  void on_progress(const ShardProgress& progress);
  void on_exhausted(bool at_shard_end);
  void on_shard_end(const std::vector<Shard>& children);
  void on_bound();
  void on_drained();

  void observe(const Lease* scanned, Instant started) { writer_.observe(scanned, started); }
  void renew();
  // Lets a confirmed write to another row count for this one, unless this one has already lapsed.
  void extend(Instant vouched);
  // Gives the lease up once its batches are settled, or at the deadline.
  void drain(Instant deadline);
  void advance();
  // Ends it with no further write.
  void abandon();

  // `done` may run inside the call.
  void store(std::optional<PreparedCheckpoint> prepared, Callback<void> done);

 private:
  enum class Phase { holding, leaving, over };

  void compose(Lease& row) override;
  void on_written() override;
  void on_refreshed() override;
  void on_gone(const std::optional<Lease>& now) override;

  bool has_unstored_progress() const { return is_beyond(progress_.position, row()); }
  void record_progress(Lease& row) const;
  void record_departure(Lease& row) const;
  Instant validity_from(Instant vouched) const;
  void set_validity(Instant until);
  void announce(ShardEvent::Kind kind);
  void create_children();
  void leave();
  void finish(bool released);
  Error loss() const;

  Context& context_;
  Host& host_;
  const GroupStream& stream_;
  const Logger log_;
  LeaseWriter writer_;
  Tenure tenure_ = 0;
  ShardProgress progress_;
  Phase phase_ = Phase::holding;

  Instant valid_until_ = Instant::min();
  bool opened_ = false;  // The application has seen `assigned`.
  bool lapse_reported_ = false;
  int holds_ = 0;
  Instant held_since_;

  bool draining_ = false;
  bool settled_ = false;  // No batch is out, and none will be.
  bool overdue_ = false;
  Instant drain_deadline_ = Instant::max();
  bool bound_announced_ = false;
  bool end_announced_ = false;
  bool ended_ = false;
  std::vector<Shard> children_;
  std::optional<ChildRows> child_rows_;
  bool children_stored_ = false;
  bool departure_sent_ = false;
  bool released_ = false;

  std::optional<PreparedCheckpoint> to_prepare_;
  std::vector<Callback<void>> waiters_;
  std::size_t waiters_in_write_ = 0;

  Timer checkpoint_timer_;
  Timer drain_timer_;
  Epoch alive_;
};

}  // namespace weir::group
