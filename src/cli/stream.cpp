#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "cli/shard_tree.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"

namespace weir::cli {
namespace {

struct StreamFlags {
  ClientOptions aws;
  std::string stream;
  StreamSettings settings{.shards = std::nullopt};
  bool on_demand = false;
  bool if_missing = false;
  bool json = false;
  bool open_only = false;
  bool with_consumers = false;
  std::string shard;
  std::string adjacent_shard;
  std::optional<HashKey> split_at;
};

void note_active(const Client& client, const std::string& stream, Session& session) {
  const StreamInfo info = client.describe_stream(stream, session.stop());
  session.note(cat("Stream ", info.name, " is ", to_string(info.status), " with ",
                   counted(info.open_shards, "open shard"), "."));
}

int create(const StreamFlags& flags, Session& session) {
  StreamSettings settings = flags.settings;
  const bool on_demand = flags.on_demand || settings.service_placement;
  if (on_demand && settings.shards) throw UsageError{"an on-demand stream chooses its own --shards"};
  if (!on_demand) settings.shards = settings.shards.value_or(1);
  const Client client = connect(flags.aws, session);
  if (flags.if_missing) {
    client.ensure_stream(flags.stream, settings, session.stop());
  } else {
    client.create_stream(flags.stream, settings, session.stop());
  }
  note_active(client, flags.stream, session);
  return exit_done;
}

int list(const StreamFlags& flags, Session& session) {
  const auto names = connect(flags.aws, session).list_streams(session.stop());
  if (flags.json) {
    print(cat(Json{Json::Array(names.begin(), names.end())}.dump(), "\n"));
  } else if (names.empty()) {
    session.note("There are no streams. Make one with: weir stream create NAME");
  } else {
    print(cat(join(names, "\n"), "\n"));
  }
  return exit_done;
}

Json describe_kinesis(const std::string& stream, const StreamInfo& info, const Client& client,
                      Session& session) {
  Json facts = Json::object({{"open_shards", info.open_shards},
                             {"mode", info.on_demand ? "on-demand" : "provisioned"},
                             {"service_placement", info.service_placement},
                             {"max_record_bytes", info.max_record_bytes},
                             {"consumers", info.consumers},
                             {"kms_key", info.kms_key.empty() ? Json{} : Json{info.kms_key}}});
  try {
    const auto tags = client.list_tags(stream, session.stop());
    facts.set("tags", Json::Object(tags.begin(), tags.end()));
  } catch (const Error& error) {
    // Tags have a permission of their own, which readers of a stream often lack.
    if (error.code() == ErrorCode::cancelled) throw;
    session.warn(error.what());
  }
  return facts;
}

int show_stream(const StreamFlags& flags, Session& session) {
  const Client client = connect(flags.aws, session);
  const StreamInfo info = client.describe_stream(flags.stream, session.stop());
  Json facts = Json::object({{"name", info.name},
                             {"arn", info.arn},
                             {"status", to_string(info.status)},
                             {"created", to_iso8601(info.created)},
                             {"retention_hours", info.retention.count()}});
  if (!info.dynamodb) {
    const Json more = describe_kinesis(flags.stream, info, client, session);
    for (const auto& [name, value] : more.members()) facts.set(name, value);
  }
  Table table;
  for (auto [name, value] : facts.members()) {
    std::ranges::replace(name, '_', ' ');
    const bool none = value.is_null() || value == Json::object();
    table.add({name, value.is_string() ? value.text() : none ? "none" : value.dump()});
  }
  print(flags.json ? cat(facts.dump(), "\n") : table.text());
  return exit_done;
}

Json to_json(const Shard& shard) {
  Json json = Json::object({{"shard_id", shard.id},
                            {"parents", Json::Array(shard.parents.begin(), shard.parents.end())},
                            {"open", !shard.closed()},
                            {"starting_sequence_number", shard.starting_sequence}});
  if (shard.closed()) json.set("ending_sequence_number", shard.ending_sequence);
  if (!shard.range) return json;
  return json.set("starting_hash_key", shard.range->first.to_string())
      .set("ending_hash_key", shard.range->last.to_string())
      .set("share", share_of(*shard.range));
}

int shards(const StreamFlags& flags, Session& session) {
  const auto listing =
      connect(flags.aws, session).list_shards(flags.stream, {.open_only = flags.open_only}, session.stop());
  if (flags.json) {
    Json json = Json::array();
    for (const Shard& shard : listing) json.push(to_json(shard));
    print(cat(json.dump(), "\n"));
    return exit_done;
  }
  Table table{{"SHARD", "STATE", "SHARE", "HASH RANGE", "PARENTS"}};
  for (const auto& [label, shard] : draw_lineage(listing)) {
    const auto& range = shard->range;
    const auto place = [](HashKey key) { return percent_text(share_of({.last = key})); };
    table.add({label, shard->closed() ? "closed" : "open", range ? percent_text(share_of(*range)) : "-",
               range ? cat(place(range->first), " to ", place(range->last)) : "-",
               join(shard->parents, " + ")});
  }
  print(table.text());
  return exit_done;
}

int split(const StreamFlags& flags, Session& session) {
  const Client client = connect(flags.aws, session);
  client.split_shard(flags.stream, flags.shard, flags.split_at, session.stop());
  note_active(client, flags.stream, session);
  return exit_done;
}

int merge(const StreamFlags& flags, Session& session) {
  const Client client = connect(flags.aws, session);
  client.merge_shards(flags.stream, flags.shard, flags.adjacent_shard, session.stop());
  note_active(client, flags.stream, session);
  return exit_done;
}

int scale(const StreamFlags& flags, Session& session) {
  const Client client = connect(flags.aws, session);
  client.scale_stream(flags.stream, *flags.settings.shards, session.stop());
  note_active(client, flags.stream, session);
  return exit_done;
}

int remove_stream(const StreamFlags& flags, Session& session) {
  connect(flags.aws, session).delete_stream(flags.stream, flags.with_consumers, session.stop());
  session.note(cat("Deleted stream ", flags.stream, "."));
  return exit_done;
}

HashKey parse_hash_key(const std::string& text) {
  if (const auto key = HashKey::parse(text)) return *key;
  throw UsageError{"a hash key is a decimal number below 2^128"};
}

std::chrono::hours parse_retention(const std::string& text) {
  const auto retention = parse_duration(text);
  if (retention < 24h || retention % 1h != 0ms)
    throw UsageError{"retention is a whole number of hours, from 24h"};
  return std::chrono::floor<std::chrono::hours>(retention);
}

void declare_create(Command& command, StreamFlags& flags) {
  StreamSettings& settings = flags.settings;
  command.option("--shards", "N", "How many (default 1)", into(settings.shards, parse_positive));
  command.flag("--on-demand", "Let the service scale the stream", flags.on_demand);
  command.flag("--service-placement",
               "Let the service place records, whatever their keys; implies --on-demand",
               settings.service_placement);
  command.option("--retention", "D", "How long records are kept (default 24h)",
                 into(settings.retention, parse_retention));
  command.option("--max-record-size", "SIZE", "From 1MiB to 10MiB",
                 into(settings.max_record_bytes, parse_size));
  command.option("--kms-key", "KEY", "Encrypt with this key; alias/aws/kinesis is AWS's own",
                 into(settings.kms_key));
  const auto add_tag = [&settings](const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) throw UsageError{"use KEY=VALUE"};
    settings.tags[text.substr(0, equals)] = text.substr(equals + 1);
  };
  command.option("--tag", "KEY=VALUE", "May be repeated", add_tag).repeated();
  command.flag("--if-missing", "Succeed if the stream exists", flags.if_missing);
}

void declare_json(Command& command, StreamFlags& flags) { command.flag("--json", "Print JSON", flags.json); }

void declare_shards(Command& command, StreamFlags& flags) {
  command.flag("--open", "Leave out closed shards", flags.open_only);
  declare_json(command, flags);
}

void declare_split(Command& command, StreamFlags& flags) {
  command.argument("SHARD", "Its id, or the number at the end of the id", into(flags.shard, parse_shard_id));
  command.option("--at", "HASH_KEY", "The second child's first key (default: the middle)",
                 into(flags.split_at, parse_hash_key));
}

void declare_merge(Command& command, StreamFlags& flags) {
  command.argument("SHARD", "Its id, or the number at the end of the id", into(flags.shard, parse_shard_id));
  command.argument("ADJACENT", "The shard next to it in the hash space",
                   into(flags.adjacent_shard, parse_shard_id));
}

void declare_scale(Command& command, StreamFlags& flags) {
  command.argument("N", "From half to twice the open shards", into(flags.settings.shards, parse_positive));
}

void declare_delete(Command& command, StreamFlags& flags) {
  command.flag("--force", "Also remove its fan-out consumers", flags.with_consumers);
}

Command stream_subcommand(const std::string& name, std::string summary, std::string_view example,
                          int (*body)(const StreamFlags&, Session&),
                          void (*declare)(Command&, StreamFlags&)) {
  Command command{name, std::move(summary)};
  command.examples = {cat("weir stream ", name, " ", example)};
  StreamFlags& flags = command.runs(body);
  if (body != list) command.argument("NAME", "The stream", into(flags.stream));
  declare(command, flags);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace

Command stream_command() {
  Command command{"stream", "Create, inspect, reshard and delete streams"};
  command.examples = {"weir stream create orders --shards 4", "weir stream shards orders"};
  command.subcommands = {
      stream_subcommand("create", "Create a stream and wait until it is active",
                        "orders --shards 4 --retention 7d", create, declare_create),
      stream_subcommand("list", "List the streams", "--region eu-west-1", list, declare_json),
      stream_subcommand("describe", "Show a stream's settings", "orders --json", show_stream, declare_json),
      stream_subcommand("shards", "Draw the shards' lineage, with each one's share of the hash space",
                        "orders", shards, declare_shards),
      stream_subcommand("split", "Split a shard in two", "orders shardId-000000000000", split, declare_split),
      stream_subcommand("merge", "Merge two adjacent shards", "orders 1 2", merge, declare_merge),
      stream_subcommand("scale", "Change to N shards of equal share", "orders 8", scale, declare_scale),
      stream_subcommand("delete", "Delete a stream and its records", "orders", remove_stream,
                        declare_delete)};
  return command;
}

}  // namespace weir::cli
