#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "admin/group_table.hpp"
#include "admin/probe.hpp"
#include "base/text.hpp"
#include "reader/lineage.hpp"

namespace weir::admin {
namespace {

constexpr std::size_t probe_threads = 8;

using RowsById = std::map<std::string, Lease>;

RowsById by_shard(const std::vector<Lease>& rows) {
  RowsById found;
  for (const Lease& row : rows) found.emplace(group::shard_id_of(row), row);
  return found;
}

// A child gets its row only when its parents end, but its records already count as lag.
void add_future_rows(RowsById& rows, const GroupStream& stream) {
  const Lineage lineage{stream.shards};
  std::vector<const Lease*> parents;
  for (const auto& [id, row] : rows) parents.push_back(&row);
  while (!parents.empty()) {
    const Lease& parent = *parents.back();
    parents.pop_back();
    for (const Shard* child : lineage.children_of(group::shard_id_of(parent))) {
      const auto [row, added] = rows.emplace(child->id, stream.keys.new_row(*child, parent.start_time));
      if (added) parents.push_back(&row->second);
    }
  }
}

ShardOwner::State state_of(const Lease& row, const RowsById& rows) {
  using enum ShardOwner::State;
  const auto unfinished = [&](const std::string& id) {
    return rows.contains(id) && !group::is_finished(rows.at(id));
  };
  if (group::is_finished(row)) return finished;
  if (std::ranges::any_of(row.parents, unfinished)) return waiting;
  if (!row.checkpoint_owner.empty()) return moving;
  return row.owner.empty() ? unowned : held;
}

std::vector<GroupDescription::Shard> describe_rows(const std::string& stream, const RowsById& rows) {
  std::vector<GroupDescription::Shard> shards;
  for (const auto& [id, row] : rows) {
    shards.push_back({.lease = {.stream = stream,
                                .shard_id = id,
                                .state = state_of(row, rows),
                                .worker = row.holder(),
                                .next_worker = row.checkpoint_owner.empty() ? "" : row.owner,
                                .checkpoint = group::position_of(row).value_or(Position::latest()),
                                .read_through = row.read_through},
                      .position = position_text(row)});
  }
  return shards;
}

// Returns one of the errors, if there were any.
std::optional<Error> measure_lag(const Client& client, const std::string& stream,
                                 std::span<GroupDescription::Shard> shards, std::stop_token stop) {
  std::atomic<std::size_t> next = 0;
  const auto measure_some = [&] {
    std::optional<Error> failure;
    for (std::size_t i = next++; i < shards.size(); i = next++) {
      const ShardOwner& lease = shards[i].lease;
      try {
        if (lease.state == ShardOwner::State::finished) {
          shards[i].lag = 0ms;
        } else if (lease.checkpoint.kind != Position::Kind::latest) {
          shards[i].lag = find_unread(client, stream, lease.shard_id, lease.checkpoint, stop).lag;
        }
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
        failure = error;
      }
    }
    return failure;
  };
  std::vector<std::future<std::optional<Error>>> threads(std::min(probe_threads, shards.size()));
  for (auto& thread : threads) thread = std::async(std::launch::async, measure_some);
  std::optional<Error> failure;
  for (auto& thread : threads) failure = failure.or_else([&] { return thread.get(); });
  return failure;
}

void describe_stream(const GroupTable& table, const GroupStream& stream, GroupDescription& out,
                     std::stop_token stop) {
  RowsById rows = by_shard(table.rows_of(stream.keys));
  const bool outdated = std::ranges::any_of(rows, [&](const auto& entry) {
    return !entry.second.stream_identity.empty() && entry.second.stream_identity != stream.keys.identity;
  });
  if (!outdated) add_future_rows(rows, stream);
  auto shards = describe_rows(stream.name, rows);
  const std::string& address = stream.info.dynamodb ? stream.info.arn : stream.name;
  if (outdated) {
    out.warnings.push_back(
        cat("stream ", stream.name, " was deleted and made again; reset the group to read it"));
  } else if (const auto failure = measure_lag(table.client(), address, shards, std::move(stop))) {
    out.warnings.push_back(cat("some lag is not known: ", failure->what()));
  }
  out.shards.append_range(std::move(shards));
}

GroupDescription describe_without_streams(const GroupTable& table, const Error& why) {
  std::map<std::string, std::vector<Lease>> by_prefix;
  for (const Lease& row : table.rows()) by_prefix[row.stream_name].push_back(row);
  GroupDescription out{.warnings = {cat("the lag is not known: ", why.what())}};
  for (const auto& [prefix, rows] : by_prefix) {
    out.shards.append_range(describe_rows(stream_of(rows.front()), by_shard(rows)));
  }
  return out;
}

}  // namespace
}  // namespace weir::admin

weir::GroupDescription weir::describe_group(const Client& client, GroupTarget target, std::stop_token stop) {
  const admin::GroupTable table{client, std::move(target), admin::GroupTable::IfMissing::fail, stop};
  std::vector<admin::GroupStream> streams;
  try {
    if (!table.rows().empty()) streams = table.load_streams(table.stream_names(stop), stop);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled || !table.target().streams.empty()) throw;
    return admin::describe_without_streams(table, error);
  }
  GroupDescription description;
  for (const admin::GroupStream& stream : streams) admin::describe_stream(table, stream, description, stop);
  return description;
}
