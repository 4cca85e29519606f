#include "group/liveness.hpp"

#include <algorithm>

#include "group/rows.hpp"

namespace weir::group {
namespace {

// A scan is not a snapshot. It can read one row just before its holder renews it, and another just after the
// holder has let that one go, and so miss both signs of life. A second scan cannot miss that renewal.
constexpr int scans_for_verdict = 2;
constexpr Duration kcl_leader_lease = 120s;

}  // namespace

void Liveness::observe(const LeaseScan& scan, Instant started, Instant ended) {
  ++scans_;
  started_ = started;
  for (const Lease& lease : scan.leases) observe_row(lease, ended);
  const auto is_gone = [this](const auto& entry) { return entry.second.last_scan != scans_; };
  std::erase_if(rows_, is_gone);
  std::erase_if(workers_, is_gone);
  for (auto& [id, worker] : workers_) judge(worker, ended);
  observe_leader(scan.kcl_leader, ended);
}

void Liveness::observe_row(const Lease& lease, Instant ended) {
  const auto [entry, is_new] = rows_.try_emplace(lease.key);
  Row& row = entry->second;
  if (is_new) row.first_scan = scans_;
  row.last_scan = scans_;
  if (lease.checkpoint_owner != row.holder) row.asked.reset();
  if (!lease.checkpoint_owner.empty() && !row.asked) row.asked = ended;

  const bool moved = is_new || row.counter != lease.counter || row.holder != lease.holder();
  if (moved) {
    row.holder = lease.holder();
    row.counter = lease.counter;
    row.moved = ended;
  }
  if (!is_weir_worker(row.holder)) return;
  Worker& worker = workers_[row.holder];
  if (moved) worker = {.moved = ended, .period = worker.period};
  // A row that was handed over has the last holder's period until the new one writes it.
  const Duration period = lease.period ? Duration{*lease.period} : kcl_failover_;
  worker.period = worker.last_scan == scans_ || moved ? std::max(worker.period, period) : period;
  worker.last_scan = scans_;
}

void Liveness::judge(Worker& worker, Instant ended) const {
  if (worker.dead_since || since(worker.moved) < worker.period) return;
  if (++worker.overdue_scans == scans_for_verdict) worker.dead_since = ended;
}

void Liveness::observe_leader(const std::optional<LeaseScan::KclLeader>& leader, Instant ended) {
  if (!leader) {
    leader_moved_.reset();
  } else if (scans_ > 1 && (!leader_ || leader_->version != leader->version)) {
    leader_moved_ = ended;
  }
  leader_ = leader;
}

bool Liveness::has_live_holder(const Lease& row) const {
  if (row.holder().empty()) return false;
  if (is_weir_worker(row.holder())) return !workers_.at(row.holder()).dead_since;
  return since(rows_.at(row.key).moved) < kcl_failover_;
}

Duration Liveness::idle_for(const Lease& row) const {
  const Instant moved = rows_.at(row.key).moved;
  if (row.holder().empty() || has_live_holder(row)) return since(moved);
  return since(is_weir_worker(row.holder()) ? *workers_.at(row.holder()).dead_since : moved + kcl_failover_);
}

Duration Liveness::asked_for(const Lease& row) const {
  return since(rows_.at(row.key).asked.value_or(started_));
}

bool Liveness::seen_before(const Lease& row) const { return rows_.at(row.key).first_scan < scans_; }

std::optional<Instant> Liveness::next_verdict() const {
  std::optional<Instant> earliest;
  for (const auto& [id, worker] : workers_) {
    if (worker.dead_since || worker.moved >= started_) continue;
    earliest = std::min(earliest.value_or(Instant::max()), worker.moved + worker.period);
  }
  return earliest;
}

std::string_view Liveness::live_kcl_leader() const {
  return leader_moved_ && since(*leader_moved_) < kcl_leader_lease ? leader_->worker : std::string_view{};
}

}  // namespace weir::group
