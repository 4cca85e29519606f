#include "group/holding.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::group {
namespace {

using Kind = ShardEvent::Kind;

// Allows for clocks that run at slightly different rates.
Duration with_margin(Duration period) { return period - period / 20; }

}  // namespace

Holding::Holding(Context& context, Host& host, const GroupStream& stream, Lease row, Instant confirmed)
    : context_{context},
      host_{host},
      stream_{stream},
      log_{context.log.about(stream.name, shard_id_of(row))},
      writer_{context, *this, std::move(row), confirmed},
      progress_{*position_of(writer_.row()), writer_.row().read_through},
      checkpoint_timer_{*context.loop},
      drain_timer_{*context.loop} {
  const Lease& taken = writer_.row();
  tenure_ = context_.engine.start(stream_.name, {shard_id_of(taken), taken.parents, taken.range}, progress_);
  set_validity(validity_from(confirmed));
}

void Holding::begin() {
  ++context_.counters.leases_taken;
  log_.info("took the lease");
  announce(Kind::assigned);
  on_refreshed();
}

HeldShard Holding::describe() const {
  HeldShard held{stream_.name, shard_id_of(row()), tenure_, *position_of(row())};
  if (const auto position = prepared_position_of(row())) held.prepared = {*position, row().pending->state};
  return held;
}

StopReport::Shard Holding::outcome() const {
  const bool stored = released_ || !has_unstored_progress();
  return {.stream = stream_.name,
          .shard_id = shard_id_of(row()),
          .checkpoint = stored && has_unstored_progress() ? progress_.position : *position_of(row()),
          .drained = settled_,
          .checkpointed = stored,
          .released = released_};
}

void Holding::report(Duration stall_after, Health& health) const {
  const Duration held_for = context_.now() - held_since_;
  if (holds_ == 0 || held_for < stall_after) return;
  health.problems.push_back({HealthProblem::Kind::handler, stream_.name, shard_id_of(row()),
                             cat("the application has held an event for ", to_text(held_for))});
}

void Holding::on_progress(const ShardProgress& progress) {
  progress_ = progress;
  if (checkpoint_timer_.pending() || !has_unstored_progress()) return;
  checkpoint_timer_.after(with_margin(context_.options.checkpoint_interval), [this] {
    if (has_unstored_progress()) writer_.request();
  });
}

void Holding::on_exhausted(bool at_shard_end) {
  (at_shard_end ? end_announced_ : bound_announced_) = true;
  announce(at_shard_end ? Kind::shard_end : Kind::bound);
}

void Holding::on_shard_end(const std::vector<Shard>& children) {
  ended_ = settled_ = true;
  children_ = children;
  if (!end_announced_) on_exhausted(true);
  if (has_unstored_progress()) writer_.request();  // The application may hold the end back for long.
  advance();
}

void Holding::on_bound() {
  if (!bound_announced_) on_exhausted(false);
  progress_ = context_.engine.progress(tenure_);
  writer_.request();
}

void Holding::on_drained() {
  settled_ = true;
  advance();
}

void Holding::renew() {
  if (!writer_.busy()) writer_.request();
}

// After a lapse an observer may have judged this worker dead, and may act on that at any later time. Only
// moving this row's own counter makes such a write fail.
void Holding::extend(Instant vouched) {
  if (!staying()) return;
  if (!lapsed()) return set_validity(validity_from(std::max(vouched, confirmed())));
  if (!std::exchange(lapse_reported_, true)) {
    ++context_.counters.lapses;
    log_.warning("the lease has lapsed; nothing is delivered until a write confirms it");
  }
  renew();
}

Instant Holding::validity_from(Instant vouched) const {
  const Instant among_weir = vouched + with_margin(context_.options.period);
  if (!context_.beside_kcl) return among_weir;
  return std::min(among_weir, confirmed() + with_margin(context_.options.kcl_failover));
}

void Holding::set_validity(Instant until) {
  valid_until_ = until;
  context_.engine.deliver_until(tenure_, opened_ ? valid_until_ : Instant::min());
}

void Holding::drain(Instant deadline) {
  if (phase_ != Phase::holding || deadline >= drain_deadline_) return;
  drain_deadline_ = deadline;
  drain_timer_.at(deadline, [this] {
    if (!settled_) log_.warning("batches were still out at the deadline; the next worker will repeat them");
    overdue_ = true;
    advance();
  });
  if (std::exchange(draining_, true)) return;
  if (!ended_) context_.engine.drain(tenure_);
  if (!end_announced_) announce(Kind::revoked);
}

void Holding::announce(Kind kind) {
  if (holds_++ == 0) held_since_ = context_.now();
  auto let_go = [this, loop = context_.loop, alive = alive_.token()](void*) {
    loop->post([this, alive] {
      if (alive.stop_requested()) return;
      --holds_;
      advance();
    });
  };
  host_.emit({kind, describe(), std::shared_ptr<void>{this, std::move(let_go)}});
}

void Holding::advance() {
  if (phase_ != Phase::holding) return;
  if (holds_ == 0 && !std::exchange(opened_, true)) set_validity(valid_until_);
  const bool quiet = settled_ && holds_ == 0;
  if (quiet && ended_ && !child_rows_) create_children();
  const bool ready = ended_ ? children_stored_ : quiet;
  if ((ready || overdue_) && host_.may_leave()) leave();
}

void Holding::create_children() {
  Lease parent = row();
  record_progress(parent);
  child_rows_.emplace(context_, stream_.keys, parent, children_, [this] {
    children_stored_ = true;
    advance();
  });
}

void Holding::leave() {
  phase_ = Phase::leaving;
  child_rows_.reset();
  checkpoint_timer_.cancel();
  drain_timer_.cancel();
  context_.engine.drop(tenure_);
  writer_.request();
}

void Holding::store(std::optional<PreparedCheckpoint> prepared, Callback<void> done) {
  // Past a missed deadline, acknowledgements no longer count.
  if (phase_ != Phase::holding && (prepared || !settled_)) return done(std::unexpected{loss()});
  if (!prepared && !has_unstored_progress()) return done({});
  if (prepared && compare_positions(prepared->position, progress_.position) < 0) {
    return done(fail(ErrorCode::invalid_argument,
                     "a prepared checkpoint cannot lie before what is acknowledged",
                     {.resource = row().key}));
  }
  if (prepared) to_prepare_ = std::move(prepared);
  waiters_.push_back(std::move(done));
  writer_.request();
}

void Holding::compose(Lease& row) {
  row.beside_kcl = context_.beside_kcl;
  if (to_prepare_) {
    const Position& position = to_prepare_->position;
    row.pending = {position.sequence_number, position.sub_sequence_number.value_or(0), to_prepare_->state};
  }
  record_progress(row);
  waiters_in_write_ = waiters_.size();
  departure_sent_ = phase_ == Phase::leaving;
  if (departure_sent_) record_departure(row);
}

void Holding::record_progress(Lease& row) const {
  if (is_beyond(progress_.position, row)) {
    set_position(row, progress_.position);
    row.owner_switches = 0;
  }
  row.read_through = std::max(row.read_through, progress_.read_through);
  const auto prepared = prepared_position_of(row);
  if (prepared && prepared->kind == Position::Kind::after_sequence && !is_beyond(*prepared, row))
    row.pending.reset();
}

void Holding::record_departure(Lease& row) const {
  if (children_stored_) {
    set_position(row, Position::shard_end());
    row.owner_switches = 0;
    row.pending.reset();
    row.children.clear();
    for (const Shard& child : children_) row.children.push_back(child.id);
  }
  if (children_stored_ || row.owner == context_.worker) row.owner.clear();
  row.checkpoint_owner.clear();
}

void Holding::on_written() {
  const auto served = waiters_.begin() + static_cast<std::ptrdiff_t>(std::exchange(waiters_in_write_, 0));
  std::vector<Callback<void>> stored{std::move_iterator{waiters_.begin()}, std::move_iterator{served}};
  waiters_.erase(waiters_.begin(), served);
  if (waiters_.empty()) to_prepare_.reset();
  if (departure_sent_) {
    finish(true);
  } else {
    set_validity(std::max(valid_until_, validity_from(confirmed())));
    lapse_reported_ = lapse_reported_ && lapsed();
    host_.on_confirmed(*this);
  }
  for (Callback<void>& done : stored) done({});
}

void Holding::on_refreshed() {
  if (row().owner != context_.worker) drain(context_.now() + context_.options.drain_timeout);
}

void Holding::on_gone(const std::optional<Lease>& now) {
  finish(departure_sent_ && writer_.in_doubt() && now && !is_beyond(progress_.position, *now));
}

void Holding::abandon() {
  if (phase_ != Phase::over) finish(false);
}

void Holding::finish(bool released) {
  phase_ = Phase::over;
  released_ = released;
  writer_.stop();
  child_rows_.reset();
  checkpoint_timer_.cancel();
  drain_timer_.cancel();
  alive_.advance();
  context_.engine.drop(tenure_);

  ++(released ? context_.counters.leases_released : context_.counters.leases_lost);
  if (released) {
    log_.info(children_stored_ ? "finished the shard" : "gave up the lease");
  } else {
    log_.warning("lost the lease; work since the last checkpoint will be repeated");
  }
  HeldShard last = describe();
  last.checkpoint = outcome().checkpoint;
  host_.emit({released ? Kind::released : Kind::lost, std::move(last)});
  host_.on_over(*this);
  const bool served = released && !to_prepare_;
  for (Callback<void>& done : std::exchange(waiters_, {}))
    done(served ? Result<void>{} : std::unexpected{loss()});
}

Error Holding::loss() const {
  return {ErrorCode::lease_lost, "this worker no longer holds the lease", {.resource = row().key}};
}

}  // namespace weir::group
