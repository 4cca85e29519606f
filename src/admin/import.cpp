#include <algorithm>
#include <map>
#include <set>

#include "admin/import_formats.hpp"
#include "admin/probe.hpp"
#include "admin/takeover.hpp"
#include "aws/runtime.hpp"
#include "base/text.hpp"
#include "reader/lineage.hpp"

namespace weir::admin {
namespace {

// Works out the rows of one stream.
class StreamImport {
 public:
  StreamImport(const Client& client, const GroupStream& stream, std::vector<std::string>& warnings)
      : client_{client}, stream_{stream}, lineage_{stream.shards}, warnings_{warnings} {}

  std::vector<Lease> rows(const ForeignStream& source, std::stop_token stop) {
    for (const auto& [id, shard] : lineage_.shards()) {
      Lease& row = rows_[id] = stream_.keys.new_row(shard, {});
      const auto found = source.shards.find(id);
      if (found != source.shards.end()) group::set_position(row, resume_position(shard, found->second));
    }
    for (auto& [id, row] : rows_) {
      if (!group::has_progress(row)) settle_unread(row, stop);
    }
    std::vector<Lease> all;
    for (auto& [id, row] : rows_) {
      if (group::is_finished(row)) {
        for (const Shard* child : lineage_.children_of(id)) row.children.push_back(child->id);
      }
      all.push_back(row);
    }
    return all;
  }

 private:
  Position resume_position(const Shard& shard, const ForeignShard& stored) {
    if (stored.finished && shard.closed()) return Position::shard_end();
    if (stored.sequence.empty()) return Position::oldest();
    const auto from_start = compare_sequence_numbers(stored.sequence, shard.starting_sequence);
    // lifion starts a child at this number, before it has read any record.
    if (std::is_eq(from_start)) return Position::oldest();
    const bool past_end =
        shard.closed() && std::is_gt(compare_sequence_numbers(stored.sequence, shard.ending_sequence));
    // None of the formats says how much of an aggregate is done, so only its first member counts as done.
    if (std::is_gt(from_start) && !past_end) return Position::after(stored.sequence, 0);
    warnings_.push_back(cat(stored.sequence, " is not a position in ", shard.id, " of stream ", stream_.name,
                            ", so that shard is read from its oldest record"));
    return Position::oldest();
  }

  // No position does not show that a parent was read, and its records must come before its descendants'.
  void settle_unread(Lease& row, std::stop_token stop) {
    const std::string& id = group::shard_id_of(row);
    const std::vector<Lease*> ahead = descendants_with_progress(id);
    if (ahead.empty()) return;
    if (find_unread(client_, stream_.name, id, Position::oldest(), std::move(stop)).at_end) {
      group::set_position(row, Position::shard_end());
      return;
    }
    for (Lease* descendant : ahead) group::set_position(*descendant, Position::oldest());
    warnings_.push_back(
        cat(id, " of stream ", stream_.name,
            " has records but no position, so it and its descendants are read from the start"));
  }

  std::vector<Lease*> descendants_with_progress(const std::string& id) {
    std::vector<Lease*> found;
    std::set<std::string> seen;
    for (auto open = lineage_.children_of(id); !open.empty();) {
      const std::string& next = open.back()->id;
      open.pop_back();
      if (!seen.insert(next).second) continue;
      if (group::has_progress(rows_.at(next))) found.push_back(&rows_.at(next));
      open.append_range(lineage_.children_of(next));
    }
    return found;
  }

  const Client& client_;
  const GroupStream& stream_;
  Lineage lineage_;
  std::vector<std::string>& warnings_;
  std::map<std::string, Lease> rows_;
};

std::vector<std::string> streams_to_import(const GroupTarget& target, const ForeignTable& foreign,
                                           const ErrorContext& context) {
  std::vector<std::string> names;
  for (const auto& [name, stream] : foreign.streams) {
    if (!stream.shards.empty()) names.push_back(name);
  }
  if (names.empty())
    throw Error{ErrorCode::not_found, cat("this ", foreign.writer, " table has no positions"), context};
  if (foreign.streams.contains("") && target.streams.size() != 1) {
    throw Error{ErrorCode::invalid_argument,
                cat(foreign.writer, " does not record which stream it reads; name that one stream"), context};
  }
  return target.streams.empty() ? names : target.streams;
}

const ForeignStream& positions_in(const ForeignTable& foreign, const GroupStream& stream,
                                  const ErrorContext& context) {
  for (const std::string& name : {stream.info.name, stream.info.arn, std::string{}}) {
    const auto found = foreign.streams.find(name);
    if (found == foreign.streams.end()) continue;
    const auto& created = found->second.created;
    if (!created || std::chrono::abs(*created - stream.info.created) <= 1s) return found->second;
    throw Error{ErrorCode::conflict,
                cat("the positions belong to an earlier stream named ", stream.name, ", since deleted"),
                context};
  }
  throw Error{ErrorCode::not_found, cat("the table has no positions in stream ", stream.name), context};
}

// Their own rule, but on DynamoDB's clock, so that ours may be wrong.
void refuse_live_writers(const Client& client, const ForeignStream& source, const ErrorContext& context) {
  const Timestamp now = best_guess(client.runtime()->service_time(aws::Service::dynamodb));
  if (source.alive_until <= now) return;
  throw Error{ErrorCode::conflict,
              cat("worker ", source.last_worker,
                  " is alive, or was a moment ago; stop the old workers, and try again in ",
                  to_text(std::chrono::ceil<std::chrono::seconds>(source.alive_until - now))),
              context};
}

// Rows that an interrupted import left behind are no obstacle.
void refuse_own_positions(const GroupTable& table, const std::vector<Lease>& before,
                          const std::vector<Lease>& after) {
  std::set<std::pair<std::string, std::string>> imported;
  for (const Lease& row : after) imported.emplace(row.key, position_text(row));
  for (const Lease& row : before) {
    if (!group::has_progress(row) || imported.contains({row.key, position_text(row)})) continue;
    throw Error{ErrorCode::conflict,
                cat("group ", table.target().group, " already has positions of its own; delete it first, or ",
                    "import into another group"),
                {.resource = table.name()}};
  }
}

}  // namespace
}  // namespace weir::admin

weir::GroupPlan weir::plan_import(const Client& client, GroupTarget target, const ImportSource& source,
                                  std::stop_token stop) {
  using namespace admin;
  const ImportSource from{source.table, source.group.empty() ? target.group : source.group};
  const ErrorContext context{.resource = from.table};
  const ForeignTable foreign = read_foreign_table(client, from, stop);
  GroupTable table{client, std::move(target), GroupTable::IfMissing::empty, stop};
  table.refuse_live_workers(stop);

  GroupPlan plan{.summary = cat("Start group ", table.target().group, " in ", table.name(),
                                " at the positions of ", foreign.writer, " in table ", from.table, "."),
                 .warnings = foreign.warnings};
  std::vector<Lease> old_rows;
  std::vector<Lease> new_rows;
  const auto streams = table.load_streams(streams_to_import(table.target(), foreign, context), stop);
  for (const GroupStream& stream : streams) {
    const ForeignStream& positions = positions_in(foreign, stream, context);
    refuse_live_writers(client, positions, context);
    const auto before = table.rows_of(stream.keys);
    const auto after = StreamImport{client, stream, plan.warnings}.rows(positions, stop);
    refuse_own_positions(table, before, after);
    add_changes(plan, stream.name, before, after);
    old_rows.append_range(before);
    new_rows.append_range(after);
  }

  plan.apply = [=, table = std::move(table)](std::stop_token cancel) {
    const ForeignTable now = read_foreign_table(table.client(), from, cancel);
    for (const GroupStream& stream : streams) {
      if (positions_in(now, stream, context) == positions_in(foreign, stream, context)) continue;
      throw Error{ErrorCode::conflict, "an old worker has written meanwhile; stop them all and try again",
                  context};
    }
    store::BlockingStore{table.target().store, cancel}.open(table.target().group, true);
    table.refuse_changes(cancel);
    Takeover{table, old_rows}.replace_with(new_rows);
    return std::vector<std::string>{};
  };
  return plan;
}
