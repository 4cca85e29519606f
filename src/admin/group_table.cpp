#include "admin/group_table.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir::admin {
namespace {

constexpr Duration watch_interval = 500ms;

std::vector<Lease> sorted_rows(const GroupTarget& target, std::stop_token stop) {
  std::vector<Lease> rows = store::BlockingStore{target.store, std::move(stop)}.scan().leases;
  std::ranges::sort(rows, {}, &Lease::key);
  return rows;
}

// Empty unless it is the ARN of a Kinesis stream.
std::string name_in_arn(std::string_view arn) {
  constexpr std::string_view marker = ":stream/";
  const std::size_t at = arn.find(marker);
  return std::string{at == std::string_view::npos ? "" : arn.substr(at + marker.size())};
}

// Some local servers take no ARNs, so the name is used wherever it means the same stream.
std::string shortest_name(const Client& client, std::string_view arn, std::stop_token stop) {
  std::string name = name_in_arn(arn);
  try {
    if (!name.empty() && client.describe_stream(name, std::move(stop)).arn == arn) return name;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
  }
  return std::string{arn};
}

}  // namespace

GroupTable::GroupTable(Client client, GroupTarget target, IfMissing if_missing, std::stop_token stop)
    : client_{std::move(client)}, target_{std::move(target)} {
  if (target_.group.empty()) throw Error{ErrorCode::invalid_argument, "the group needs a name"};
  if (!target_.store) target_.store = dynamodb_store(client_);
  try {
    store::BlockingStore{target_.store, stop}.open(target_.group, false);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found && if_missing == IfMissing::empty) return;
    throw;
  }
  rows_ = sorted_rows(target_, std::move(stop));
  for (const Lease& row : rows_) value_or_throw(group::check_row(row, target_.group));
}

std::vector<Lease> GroupTable::rows_of(const group::StreamKeys& keys) const {
  std::vector<Lease> own;
  std::ranges::copy_if(rows_, std::back_inserter(own), [&](const Lease& row) { return keys.owns(row); });
  return own;
}

bool GroupTable::of_unknown_group() const {
  return !rows_.empty() && name() != cat("dynamodb:", target_.group) &&
         std::ranges::all_of(rows_, [](const Lease& row) { return row.group.empty(); });
}

std::vector<std::string> GroupTable::stream_names(std::stop_token stop) const {
  if (!target_.streams.empty()) return target_.streams;
  std::map<std::string, const Lease*> by_prefix;
  for (const Lease& row : rows_) {
    const Lease*& best = by_prefix[row.stream_name];
    if (best == nullptr || best->stream_identity.empty()) best = &row;
  }
  std::set<std::string> names;
  for (const auto& [prefix, row] : by_prefix) {
    const std::string_view arn = group::arn_of_identity(row->stream_identity);
    names.insert(arn.empty() ? stream_of(*row) : shortest_name(client_, arn, stop));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::vector<GroupStream> GroupTable::load_streams(const std::vector<std::string>& names,
                                                  std::stop_token stop) const {
  if (names.empty()) {
    throw Error{ErrorCode::invalid_argument,
                "the table does not say which stream it belongs to; name the stream",
                {.resource = name()}};
  }
  std::vector<StreamInfo> infos;
  std::vector<Lease> rebound = rows_;
  for (const std::string& stream : names) {
    const StreamInfo& info = infos.emplace_back(client_.describe_stream(stream, stop));
    for (Lease& row : rebound) {
      if (group::arn_of_identity(row.stream_identity) == info.arn)
        row.stream_identity = group::identity_of(info);
    }
  }
  const auto keys = value_or_throw(group::match_streams(target_.group, infos, rebound));
  std::vector<GroupStream> streams;
  streams.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    streams.push_back({names[i], infos[i], keys[i], client_.list_shards(names[i], {}, stop)});
  }
  return streams;
}

void GroupTable::refuse_live_workers(std::stop_token stop) const {
  Duration silence{};
  for (const Lease& row : rows_) {
    if (row.holder().empty()) continue;
    const bool own_period = group::is_weir_worker(row.holder()) && row.period;
    silence = std::max<Duration>(silence, own_period ? *row.period : target_.kcl_failover);
  }
  const Instant end = std::chrono::steady_clock::now() + silence;
  for (bool over = silence == Duration{}; !over;) {
    if (!sleep_for(std::min(watch_interval, silence), stop)) throw Error{ErrorCode::cancelled, "stopped"};
    over = std::chrono::steady_clock::now() >= end;  // Only a scan that starts after the end proves silence.
    refuse_changes(stop);
  }
}

void GroupTable::refuse_changes(std::stop_token stop) const {
  const std::vector<Lease> now = sorted_rows(target_, std::move(stop));
  if (now == rows_) return;
  const auto changed = std::ranges::mismatch(now, rows_).in1;
  if (changed == now.end() || changed->holder().empty()) throw worker_has_run(name());
  throw Error{
      ErrorCode::conflict,
      cat("worker ", changed->holder(), " is alive; stop every worker of group ", target_.group, " first"),
      {.resource = name()}};
}

Error worker_has_run(const std::string& store_name) {
  return {ErrorCode::conflict,
          "a worker has changed the leases meanwhile; stop every worker of the group and try again",
          {.resource = store_name}};
}

std::string stream_of(const Lease& row) {
  const std::string_view arn = group::arn_of_identity(row.stream_identity);
  if (std::string name = name_in_arn(arn); !name.empty()) return name;
  if (!arn.empty()) return std::string{arn};
  const std::string_view after_account =
      std::string_view{row.stream_name}.substr(row.stream_name.find(':') + 1);
  return std::string{after_account.substr(0, after_account.rfind(':'))};
}

std::string position_text(const Lease& row) {
  const auto position = group::position_of(row);
  if (!position) return row.checkpoint;
  switch (position->kind) {
    case Position::Kind::oldest:
      return "oldest";
    case Position::Kind::at_time:
      return to_iso8601(position->time);
    case Position::Kind::shard_end:
      return "finished";
    default:
      return row.sub_sequence == 0 ? row.checkpoint : cat(row.checkpoint, "/", row.sub_sequence);
  }
}

void add_changes(GroupPlan& plan, const std::string& stream, const std::vector<Lease>& before,
                 const std::vector<Lease>& after) {
  std::map<std::string, GroupPlan::Change> by_shard;
  for (const Lease& row : before) by_shard[group::shard_id_of(row)].from = position_text(row);
  for (const Lease& row : after) by_shard[group::shard_id_of(row)].to = position_text(row);
  for (const auto& [shard_id, change] : by_shard)
    plan.changes.push_back({stream, shard_id, change.from, change.to});
}

}  // namespace weir::admin
