#include "group/acquirer.hpp"

#include <algorithm>

namespace weir::group {
namespace {

constexpr Duration kcl_handover_limit = 30s;
constexpr int kcl_patience_in_failovers = 3;  // KCL looks for free leases every two.
constexpr int shedding_pause_in_failovers = 12;

std::size_t digest_of_owners(const std::vector<Slot>& slots) {
  std::size_t digest = 0;
  for (const Slot& slot : slots) digest = digest * 31 + std::hash<std::string_view>{}(slot.owner);
  return digest;
}

}  // namespace

Acquirer::Acquirer(Context& context, Holdings& holdings, const Liveness& liveness,
                   std::function<void()> on_idle)
    : context_{context}, holdings_{holdings}, liveness_{liveness}, on_idle_{std::move(on_idle)} {}

void Acquirer::balance(const View& view, bool kcl3, Duration patience) {
  spares_.clear();
  take_up_named_rows(view);

  Fleet fleet{.self = context_.worker, .max_shards = context_.options.max_shards.value_or(SIZE_MAX)};
  if (const auto leader = liveness_.live_kcl_leader(); !leader.empty()) fleet.others.insert(leader);
  for (const RowView& entry : view) {
    if (entry.live) fleet.others.insert(entry.row->holder());
  }
  fleet.beside_kcl = !std::ranges::all_of(fleet.others, is_weir_worker);
  if (fleet.beside_kcl) patience += context_.options.kcl_failover * kcl_patience_in_failovers;
  std::vector<const RowView*> readable;
  for (const RowView& entry : view) {
    if (entry.state != RowState::readable) continue;
    readable.push_back(&entry);
    fleet.slots.push_back(slot_of(entry, patience));
  }

  const std::size_t owners = digest_of_owners(fleet.slots);
  fleet.at_rest = std::exchange(last_owners_, owners) == owners;

  const Plan plan = group::balance(fleet, context_.loop->random());
  workers_ = plan.workers;
  for (std::size_t rank = 0; plan.take > 0 && rank < plan.free.size(); ++rank) {
    const RowView& entry = *readable[plan.free[rank]];
    rank < plan.take ? take(*entry.stream, *entry.row) : spares_.push_back({entry.stream, *entry.row});
  }
  for (const std::size_t index : plan.ask) {
    // KCL 2 knows nothing of handovers, and would leave one half done.
    const RowView& entry = *readable[index];
    fleet.beside_kcl && !kcl3 ? take(*entry.stream, *entry.row) : ask(*entry.row);
  }
  if (fleet.beside_kcl && kcl3) shed(plan.surplus);
}

void Acquirer::close() {
  closed_ = true;
  spares_.clear();
}

bool Acquirer::withdraw(const std::vector<Lease>& rows) {
  bool any = false;
  for (const Lease& row : rows) {
    if (row.owner != context_.worker && row.holder() != context_.worker) continue;
    any = true;
    if (in_hand(row)) continue;
    row.holder() == context_.worker ? release(row) : set_owners(row, row.checkpoint_owner, {});
  }
  return any;
}

bool Acquirer::in_hand(const Lease& row) const {
  return busy_keys_.contains(row.key) || holdings_.find(row.key) != nullptr;
}

void Acquirer::take_up_named_rows(const View& view) {
  for (const auto& [stream, row, state, live] : view) {
    if (row->holder() != context_.worker || in_hand(*row) || state == RowState::unsure) continue;
    const bool has_room =
        holdings_.size() + takes_under_way_ < context_.options.max_shards.value_or(SIZE_MAX);
    state == RowState::readable && row->owner == context_.worker&& has_room ? take(*stream, *row)
                                                                            : release(*row);
  }
}

Slot Acquirer::slot_of(const RowView& entry, Duration patience) const {
  const Lease& row = *entry.row;
  // The scan may be older than this worker's own writes.
  if (const Holding* holding = holdings_.find(row.key)) return {.owner = holding->row().owner};
  if (busy_keys_.contains(row.key)) return {.owner = context_.worker};
  const bool ignores_request = !is_weir_worker(row.holder()) &&
                               liveness_.asked_for(row) > kcl_handover_limit + context_.options.kcl_failover;
  if (entry.live && !ignores_request && !row.owner.empty()) {
    return {.owner = row.owner, .movable = row.checkpoint_owner.empty()};
  }
  if (entry.live && !ignores_request) return {.owner = row.holder()};
  return {.neglected = ignores_request || liveness_.idle_for(row) >= patience};
}

// KCL 3 workers never take a lease that is being renewed. Their leader only hands out free ones.
void Acquirer::shed(std::size_t surplus) {
  if (surplus == 0 || context_.now() < next_shedding_) return;
  next_shedding_ = context_.now() + context_.options.kcl_failover * shedding_pause_in_failovers;
  holdings_.drain(context_.now() + context_.options.drain_timeout, surplus);
}

void Acquirer::take(const GroupStream& stream, const Lease& row) {
  Lease taken = row;
  ++taken.counter;
  if (!row.holder().empty() && row.holder() != context_.worker) ++taken.owner_switches;
  taken.owner = context_.worker;
  taken.checkpoint_owner.clear();
  taken.group = stream.keys.group;
  taken.stream_identity = stream.keys.identity;
  taken.period = context_.options.period;
  taken.beside_kcl = context_.beside_kcl;
  if (!position_of(row)) set_position(taken, stream.start);

  ++takes_under_way_;
  LeaseWrite write = LeaseWrite::change(row, taken);
  send(std::move(write), [this, &stream, taken = std::move(taken)](const Result<Instant>& written) mutable {
    --takes_under_way_;
    if (!written) {
      if (lost_condition(written.error())) take_spare();
    } else if (closed_) {
      release(taken);
    } else {
      holdings_.add(stream, std::move(taken), *written);
    }
  });
}

void Acquirer::take_spare() {
  if (spares_.empty()) return;
  const Candidate spare = std::move(spares_.front());
  spares_.pop_front();
  take(*spare.stream, spare.row);
}

void Acquirer::ask(const Lease& row) { set_owners(row, context_.worker, row.owner); }

void Acquirer::release(const Lease& row) {
  Lease released = row;
  ++released.counter;
  if (row.owner == context_.worker || is_finished(row)) released.owner.clear();
  released.checkpoint_owner.clear();
  send(LeaseWrite::change(row, std::move(released)));
}

// The counter is the holder's, so it is neither tested nor moved.
void Acquirer::set_owners(const Lease& row, std::string owner, std::string checkpoint_owner) {
  send({.lease = {.key = row.key, .owner = std::move(owner), .checkpoint_owner = std::move(checkpoint_owner)},
        .condition = LeaseCondition{row.owner, row.checkpoint_owner},
        .fields = {LeaseField::owner, LeaseField::checkpoint_owner}});
}

void Acquirer::send(LeaseWrite write, Callback<Instant> done) {
  has_written_ = true;
  busy_keys_.insert(write.lease.key);
  auto then = [this, key = write.lease.key, done = std::move(done)](const Result<Instant>& written) mutable {
    busy_keys_.erase(key);
    if (done) done(written);
    if (!busy()) on_idle_();
  };
  context_.table.write(std::move(write), alive_.token(), std::move(then));
}

}  // namespace weir::group
