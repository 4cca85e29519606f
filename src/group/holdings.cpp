#include "group/holdings.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::group {
namespace {

constexpr int beats_per_period = 4;
constexpr int ticks_per_period = 8;
constexpr Duration idle_checkpoint_interval = 1h;
constexpr std::size_t remembered_tenures = 4096;

}  // namespace

Holdings::Holdings(Context& context, Hooks hooks)
    : context_{context}, hooks_{std::move(hooks)}, timer_{*context.loop} {}

Holding& Holdings::add(const GroupStream& stream, Lease row, Instant confirmed) {
  auto& slot = by_key_[row.key];
  slot = std::make_unique<Holding>(context_, static_cast<Host&>(*this), stream, std::move(row), confirmed);
  Holding& holding = *slot;
  by_tenure_.emplace(holding.tenure(), &holding);
  if (!timer_.pending()) timer_.after(tick_interval(), [this] { tick(); });
  voucher_ = holding.tenure();
  holding.begin();
  return holding;
}

const Holding* Holdings::find(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : found->second.get();
}

Holding* Holdings::find(Tenure tenure) const {
  const auto found = by_tenure_.find(tenure);
  return found == by_tenure_.end() ? nullptr : found->second;
}

bool Holdings::any_lapsed() const {
  return std::ranges::any_of(by_key_, [](const auto& entry) { return entry.second->lapsed(); });
}

void Holdings::report(Duration stall_after, Health& health) const {
  for (const auto& [key, holding] : by_key_) holding->report(stall_after, health);
}

std::vector<Holding*> Holdings::all() const {
  std::vector<Holding*> holdings;
  holdings.reserve(by_key_.size());
  for (const auto& [key, holding] : by_key_) holdings.push_back(holding.get());
  return holdings;
}

void Holdings::observe(std::span<const Lease> rows, Instant started) {
  for (const auto& [key, holding] : by_key_) {
    const auto row = std::ranges::lower_bound(rows, scan_order(holding->row()), {}, scan_order);
    holding->observe(row != rows.end() && row->key == key ? &*row : nullptr, started);
  }
}

void Holdings::drain(Instant deadline, std::size_t count) {
  for (Holding* holding : all()) {
    if (count-- == 0) break;
    holding->drain(deadline);
  }
}

void Holdings::abandon() {
  for (Holding* holding : all()) holding->abandon();
  timer_.cancel();
}

void Holdings::checkpoint_all(Callback<void> done) {
  struct Join {
    std::size_t remaining = 0;
    Callback<void> done;
    Result<void> result;
  };
  if (by_key_.empty()) return done({});
  const auto join = std::make_shared<Join>(size(), std::move(done));
  for (Holding* holding : all()) {
    holding->store(std::nullopt, [join](Result<void> stored) {
      if (!stored) join->result = std::move(stored);
      if (--join->remaining == 0) join->done(join->result);
    });
  }
}

void Holdings::store(Tenure tenure, std::optional<PreparedCheckpoint> prepared, Callback<void> done) {
  if (Holding* holding = find(tenure)) return holding->store(std::move(prepared), std::move(done));
  // A handover can finish between an acknowledgement and the checkpoint that follows it.
  if (!prepared && std::ranges::contains(ended_clean_, tenure)) return done({});
  done(fail(ErrorCode::lease_lost, "this worker no longer holds the lease"));
}

void Holdings::on_confirmed(Holding& holding) {
  if (holding.confirmed() >= last_spread_ + tick_interval()) spread_validity();
  if (holding.staying()) voucher_ = holding.tenure();
  if (holding.staying() && std::exchange(departures_wait_, false)) {
    for (Holding* other : all()) other->advance();
  }
  hooks_.on_confirmed(holding);
}

// An observer may never see the last writes to a row that is then given up, so those stop counting.
bool Holdings::may_leave() {
  const Holding* voucher = find(voucher_);
  if (voucher_ != 0 && (voucher == nullptr || !voucher->staying())) voucher = choose_voucher();
  if (voucher == nullptr || context_.now() - voucher->confirmed() <= Duration{context_.options.period} / 2)
    return true;
  if (!std::exchange(departures_wait_, true)) beat();
  return false;
}

const Holding* Holdings::choose_voucher() {
  const Holding* latest = nullptr;
  for (const auto& [key, holding] : by_key_) {
    if (holding->staying() && (latest == nullptr || holding->confirmed() > latest->confirmed()))
      latest = holding.get();
  }
  voucher_ = latest != nullptr ? latest->tenure() : 0;
  return latest;
}

void Holdings::on_over(Holding& holding) {
  if (const auto outcome = holding.outcome(); outcome.drained && outcome.released) {
    ended_clean_.push_back(holding.tenure());
    if (ended_clean_.size() > remembered_tenures) ended_clean_.pop_front();
  }
  by_tenure_.erase(holding.tenure());
  retired_.push_back(std::move(by_key_.extract(holding.row().key).mapped()));
  hooks_.on_over(holding);
}

Duration Holdings::tick_interval() const {
  const LeaseOptions& options = context_.options;
  return Duration{context_.beside_kcl ? std::min(options.period, options.kcl_failover) : options.period} /
         ticks_per_period;
}

void Holdings::tick() {
  retired_.clear();
  if (by_key_.empty()) return;
  timer_.after(tick_interval(), [this] { tick(); });
  spread_validity();

  const Instant now = context_.now();
  const Duration renewal = context_.beside_kcl ? Duration{context_.options.kcl_failover} / 3 - tick_interval()
                                               : idle_checkpoint_interval;
  for (const auto& [key, holding] : by_key_) {
    if (now - holding->confirmed() >= renewal) holding->renew();
  }
  if (now - last_beat_ >= Duration{context_.options.period} / beats_per_period) beat();
  if (std::exchange(departures_wait_, false)) {
    for (Holding* holding : all()) holding->advance();
  }
}

void Holdings::beat() {
  const Instant now = context_.now();
  Holding* chosen = nullptr;
  const auto rank = [](const Holding& holding) { return std::pair{!holding.staying(), holding.confirmed()}; };
  for (const auto& [key, holding] : by_key_) {
    if (!holding->writing() && (chosen == nullptr || rank(*holding) < rank(*chosen))) chosen = holding.get();
  }
  if (chosen == nullptr || now - chosen->confirmed() < Duration{context_.options.period} / beats_per_period)
    return;
  last_beat_ = now;
  chosen->renew();
}

void Holdings::spread_validity() {
  Instant vouched;
  for (const auto& [key, holding] : by_key_) {
    if (holding->vouches()) vouched = std::max(vouched, holding->confirmed());
  }
  last_spread_ = vouched;
  for (const auto& [key, holding] : by_key_) holding->extend(vouched);
}

}  // namespace weir::group
