#include "admin/import_formats.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/wait.hpp"
#include "store/table.hpp"

namespace weir::admin {
namespace {

using Items = std::vector<Json>;
using Shards = std::map<std::string, ForeignShard>;

// Both lifion and NiFi call a worker dead when its heartbeat is this old.
constexpr std::chrono::seconds heartbeat_limit{40};

const std::string& text(const Json& item, std::string_view name) { return item[name]["S"].text(); }

std::string sequence(const Json& item, std::string_view name) {
  return is_decimal(text(item, name)) ? text(item, name) : "";
}

std::optional<Timestamp> epoch_milliseconds(const Json& item, std::string_view name) {
  return parse_number<double>(item[name]["N"].text()).and_then([](double ms) {
    return from_epoch_seconds(ms / 1e3);
  });
}

void note_claim(ForeignStream& stream, const std::string& worker, std::optional<Timestamp> time,
                std::chrono::seconds lasts = {}) {
  if (worker.empty() || !time || *time + lasts <= stream.alive_until) return;
  stream.last_worker = worker;
  stream.alive_until = *time + lasts;
}

// A shard that only one side knows has no position that is safe for both.
Shards earlier_of(const Shards& left, const Shards& right) {
  Shards both;
  for (const auto& [id, own] : left) {
    const auto other = right.find(id);
    if (other == right.end()) continue;
    const bool own_first =
        other->second.finished ||
        (!own.finished && std::is_lt(compare_sequence_numbers(own.sequence, other->second.sequence)));
    both[id] = own_first ? own : other->second;
  }
  return both;
}

// With automatic assignment off, each consumer reads every shard and has a map of its own.
Shards lifion_shards(const Json& item) {
  std::optional<Shards> safe;
  const auto add = [&](const Json& holder) {
    Shards shards;
    for (const auto& [id, state] : holder["shards"]["M"].members()) {
      shards[id] = {sequence(state["M"], "checkpoint"),
                    state["M"]["depleted"]["BOOL"].boolean().value_or(false)};
    }
    if (!shards.empty()) safe = safe ? earlier_of(*safe, shards) : shards;
  };
  add(item);
  for (const std::string_view kind : {"consumers", "enhancedConsumers"}) {
    for (const auto& [id, consumer] : item[kind]["M"].members()) add(consumer["M"]);
  }
  return safe.value_or(Shards{});
}

ForeignTable read_lifion(const Items& items, const ImportSource& source) {
  ForeignTable table{
      .writer = "lifion-kinesis",
      .warnings = {"with automatic checkpoints, lifion stores a position before it delivers the "
                   "records; if it was killed in mid-batch, reset the group to a time before that"}};
  std::set<std::string> groups;
  for (const Json& item : items) {
    groups.insert(text(item, "consumerGroup"));
    if (text(item, "consumerGroup") != source.group) continue;
    ForeignStream& stream = table.streams[text(item, "streamName")];
    stream.shards = lifion_shards(item);
    stream.created = parse_iso8601(text(item, "streamCreatedOn"));
    for (const auto& [id, consumer] : item["consumers"]["M"].members()) {
      note_claim(stream, id, parse_iso8601(text(consumer["M"], "heartbeat")), heartbeat_limit);
    }
  }
  if (groups.contains(source.group)) return table;
  std::string others;
  for (const std::string& group : groups) others += cat(others.empty() ? "; it has " : ", ", group);
  throw Error{ErrorCode::not_found,
              cat("lifion's table has no consumer group \"", source.group, "\"", others),
              {.resource = source.table}};
}

ForeignTable read_nifi(const Items& items) {
  constexpr std::string_view node_prefix = "__node__#";
  ForeignTable table{.writer = "NiFi"};
  for (const Json& item : items) {
    const std::string& id = text(item, "shardId");
    if (id == "__migration__") continue;
    ForeignStream& stream = table.streams[text(item, "streamName")];
    if (id.starts_with(node_prefix)) {
      note_claim(stream, id.substr(node_prefix.size()), epoch_milliseconds(item, "nodeHeartbeat"),
                 heartbeat_limit);
    } else {
      stream.shards[id] = {.sequence = sequence(item, "sequenceNumber")};
      note_claim(stream, text(item, "leaseOwner"), epoch_milliseconds(item, "leaseExpiry"));
    }
  }
  return table;
}

ForeignTable read_go_kcl(const Items& items) {
  ForeignTable table{.writer = "vmware-go-kcl"};
  for (const Json& item : items) {
    ForeignStream& stream = table.streams[""];
    stream.shards[text(item, "ShardID")] = {sequence(item, "Checkpoint"),
                                            text(item, "Checkpoint") == "SHARD_END"};
    note_claim(stream, text(item, "AssignedTo"), parse_iso8601(text(item, "LeaseTimeout")));
  }
  return table;
}

Items all_items(const store::Table& table, std::stop_token stop) {
  Items items;
  const auto keep = [&](const Json& page) {
    items.append_range(page["Items"].items());
    return Result<void>{};
  };
  value_or_throw(wait_for<void>([&](Callback<void> done) { table.scan(keep, stop, std::move(done)); }));
  return items;
}

}  // namespace

ForeignTable read_foreign_table(const Client& client, const ImportSource& source, std::stop_token stop) {
  constexpr std::string_view nifi_keys = "streamName + shardId";
  const auto named = [&](std::string name) {
    return store::Table{client.runtime(), std::move(name), store::Table::Attempts::until_deadline};
  };
  const ErrorContext context{.resource = source.table};
  if (source.table.empty()) throw Error{ErrorCode::invalid_argument, "name the table to import from"};

  const store::Table table = named(source.table);
  const auto found = value_or_throw(table.describe(stop));
  if (!found) {
    // While NiFi moves from KCL's layout to its own, the positions are only in this copy.
    const store::Table copy = named(cat(source.table, "_migration"));
    const auto copied = copy.describe(stop).value_or(std::nullopt);
    if (copied && copied->keys == nifi_keys) return read_nifi(all_items(copy, stop));
    throw Error{ErrorCode::not_found, "there is no such table to import from", context};
  }
  if (found->keys == "consumerGroup + streamName") return read_lifion(all_items(table, stop), source);
  if (found->keys == nifi_keys) return read_nifi(all_items(table, stop));
  if (found->keys == "ShardID") return read_go_kcl(all_items(table, stop));
  throw Error{
      ErrorCode::invalid_argument,
      found->keys == "leaseKey"
          ? cat("a table in KCL's layout needs no import; use it as the store, dynamodb:", source.table)
          : cat("its key is ", found->keys,
                ", so it is not a table of lifion-kinesis, NiFi or vmware-go-kcl"),
      context};
}

}  // namespace weir::admin
