#include "group/view.hpp"

#include <algorithm>

namespace weir::group {
namespace {

ShardOwner::State state_of(const RowView& entry) {
  using enum ShardOwner::State;
  if (entry.state == RowState::finished || entry.state == RowState::recreated) return finished;
  if (entry.state != RowState::readable) return waiting;
  if (!entry.live) return unowned;
  return entry.row->checkpoint_owner.empty() ? held : moving;
}

}  // namespace

ShardOwner owner_of(const RowView& entry) {
  const Lease& row = *entry.row;
  return {.stream = entry.stream->name,
          .shard_id = shard_id_of(row),
          .state = state_of(entry),
          .worker = entry.live ? row.holder() : "",
          .next_worker = entry.live && !row.checkpoint_owner.empty() ? row.owner : "",
          .checkpoint = position_of(row).value_or(Position::latest()),
          .read_through = row.read_through};
}

void count_shards(const std::vector<ShardOwner>& owners, GroupStatistics& statistics) {
  using enum ShardOwner::State;
  for (const ShardOwner& owner : owners) {
    if (owner.state != waiting && owner.state != finished) ++statistics.readable_shards;
    if (owner.state == unowned) ++statistics.unowned_shards;
    if (owner.state == waiting) ++statistics.waiting_shards;
  }
}

bool is_read_through(const RowView& entry, Timestamp until) {
  if (entry.state == RowState::unsure) return false;
  return entry.state != RowState::readable || entry.row->read_through >= until;
}

bool shows_kcl(const LeaseScan& scan, KclPresence presence) {
  const bool remembers = presence == KclPresence::detect;
  return (remembers && scan.kcl_leader) || std::ranges::any_of(scan.leases, [&](const Lease& row) {
           if (is_finished(row)) return false;
           if (!row.owner.empty() && !is_weir_worker(row.owner)) return true;
           return remembers && (row.beside_kcl || row.group.empty());
         });
}

}  // namespace weir::group
