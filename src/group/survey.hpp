#pragma once

#include <functional>
#include <span>
#include <vector>

#include "group/context.hpp"
#include "reader/lineage.hpp"

namespace weir::group {

enum class RowState {
  readable,
  waiting,  // For a parent to finish.
  unsure,   // Another scan or a newer listing will tell.
  finished,
  recreated,  // Made from an old view after its shard was read and its row removed. It counts as finished.
};

// What one stream's rows and its listing imply together.
struct Survey {
  std::vector<RowState> states;         // One for each row.
  std::vector<Lease> missing;           // Rows to create.
  std::vector<const Lease*> removable;  // Finished rows that no longer guard anything.
  bool listing_is_behind = false;       // The rows tell of shards that it lacks.
  const Lease* childless = nullptr;     // A finished row whose children are not known.
  bool wants_scan = false;              // The next scan will settle an unsure row.
};

// `seen_before` is Liveness::seen_before. The work is linear in rows and shards.
Survey survey(const GroupStream& stream, std::span<const Lease> rows, const Lineage& listing,
              const std::function<bool(const Lease&)>& seen_before);

}  // namespace weir::group
