#pragma once

#include "cli/session.hpp"
#include "weir/group.hpp"

namespace weir::cli {

// Names each shard that the next worker cannot simply carry on with.
inline int exit_status_of(const StopReport& report, Session& session) {
  for (const StopReport::Shard& shard : report.shards) {
    if (shard.drained && shard.checkpointed && shard.released) continue;
    const std::string_view problem =
        !shard.checkpointed ? "the last checkpoint was not stored, so some records will come again"
        : !shard.drained    ? "work was not finished in time, so some records will come again"
                            : "the lease was not released, and will expire";
    session.log({LogLevel::error, problem, shard.stream, shard.shard_id});
  }
  return report.clean() ? exit_done : exit_failed;
}

}  // namespace weir::cli
