#include <algorithm>

#include "admin/probe.hpp"
#include "admin/takeover.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir::admin {
namespace {

// Empty for the oldest record.
std::optional<Timestamp> start_time(const Position& to, const GroupStream& stream, TimeBounds clock,
                                    GroupPlan& plan) {
  if (to.kind == Position::Kind::oldest) return std::nullopt;
  if (to.kind == Position::Kind::latest) return clock.latest;
  if (to.time > clock.latest) {
    throw Error{ErrorCode::invalid_argument,
                cat(to_iso8601(to.time), " is in the future; reset to latest instead")};
  }
  const Timestamp horizon = best_guess(clock) - stream.info.retention;
  if (to.time >= horizon) return to.time;
  plan.warnings.push_back(cat(to_iso8601(to.time), " is before the retention of stream ", stream.name,
                              ", which keeps nothing older than ", to_iso8601(horizon),
                              "; the group starts at the oldest record"));
  return std::nullopt;
}

std::string target_text(const Position& to) {
  if (to.kind == Position::Kind::at_time) return to_iso8601(to.time);
  if (to.kind == Position::Kind::oldest) return "the oldest record";
  if (to.kind == Position::Kind::latest) return "now, which skips all that is unread";
  throw Error{ErrorCode::invalid_argument, "a group can be reset to oldest, latest or a time"};
}

}  // namespace
}  // namespace weir::admin

weir::GroupPlan weir::plan_reset(const Client& client, GroupTarget target, const Position& to,
                                 std::stop_token stop) {
  using namespace admin;
  GroupPlan plan{.summary = cat("Move group ", target.group, " to ", target_text(to), ".")};
  GroupTable table{client, std::move(target), GroupTable::IfMissing::fail, stop};
  table.refuse_live_workers(stop);
  if (table.of_unknown_group()) {
    plan.warnings.push_back(cat(table.name(), " does not say which group it belongs to; it will belong to ",
                                table.target().group));
  }

  std::vector<Lease> old_rows;
  std::vector<Lease> new_rows;
  Instant start_passed = std::chrono::steady_clock::now();
  for (const GroupStream& stream : table.load_streams(table.stream_names(stop), stop)) {
    const TimeBounds clock = stream_clock(client, stream.name);
    const auto time = start_time(to, stream, clock, plan);
    if (time)
      start_passed = std::max(start_passed, std::chrono::steady_clock::now() + (*time - clock.earliest));
    const auto before = table.rows_of(stream.keys);
    const auto after = group::first_rows(stream.keys, stream.shards, time);
    add_changes(plan, stream.name, before, after);
    old_rows.append_range(before);
    new_rows.append_range(after);
  }

  plan.apply = [table = std::move(table), old_rows, new_rows, start_passed](std::stop_token cancel) {
    // The service's clock is known only to a second. Once it has surely passed the new start, nothing that is
    // written after the reset can be skipped.
    sleep_for(start_passed - std::chrono::steady_clock::now(), cancel);
    table.refuse_changes(cancel);
    Takeover{table, old_rows}.replace_with(new_rows);
    return std::vector<std::string>{};
  };
  return plan;
}
