#pragma once

#include <vector>

#include "group/context.hpp"
#include "group/survey.hpp"

namespace weir::group {

// One row of this worker's streams, as the last scan showed it. It points into that scan.
struct RowView {
  const GroupStream* stream = nullptr;
  const Lease* row = nullptr;
  RowState state = RowState::unsure;
  bool live = false;  // It has a live holder.
};

using View = std::vector<RowView>;

ShardOwner owner_of(const RowView& entry);
// Sets the counts of readable, unowned and waiting shards.
void count_shards(const std::vector<ShardOwner>& owners, GroupStatistics& statistics);
// Whether all that arrived before `until` is checkpointed. A waiting shard's records come after its parent's.
bool is_read_through(const RowView& entry, Timestamp until);
// Whether the rows show that KCL has used the table, or is using it.
bool shows_kcl(const LeaseScan& scan, KclPresence presence);

}  // namespace weir::group
