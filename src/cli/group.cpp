#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/wait.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "cli/store_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "weir/group_admin.hpp"

namespace weir::cli {
namespace {

struct GroupFlags {
  ClientOptions aws;
  StoreFlags store;
  GroupTarget target;
  bool json = false;
  bool watch = false;
  std::chrono::milliseconds interval = 2s;
  Position to;
  ImportSource source;
  bool yes = false;
  bool dry_run = false;
};

GroupTarget target_of(const GroupFlags& flags, const Client& client) {
  GroupTarget target = flags.target;
  target.store = open_store(flags.store, client);
  return target;
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }
Json or_null(const std::string& text) { return text.empty() ? Json{} : Json{text}; }

std::string as_json(const std::string& group, const GroupDescription& description) {
  Json shards = Json::array();
  for (const auto& [lease, position, lag] : description.shards) {
    shards.push(
        Json::object({{"stream", lease.stream},
                      {"shard_id", lease.shard_id},
                      {"state", to_string(lease.state)},
                      {"owner", or_null(lease.worker)},
                      {"next_owner", or_null(lease.next_worker)},
                      {"position", position},
                      {"read_through", or_null(lease.read_through ? to_iso8601(*lease.read_through) : "")},
                      {"lag_ms", lag ? Json{lag->count()} : Json{}}}));
  }
  return cat(Json::object({{"group", group}, {"shards", shards}}).dump(), "\n");
}

std::string as_table(const GroupDescription& description) {
  Table table{{"STREAM", "SHARD", "STATE", "OWNER", "LAG", "POSITION"}};
  for (const auto& [lease, position, lag] : description.shards) {
    table.add({or_dash(lease.stream), lease.shard_id, std::string{to_string(lease.state)},
               cat(or_dash(lease.worker), lease.next_worker.empty() ? "" : " -> ", lease.next_worker),
               lag ? to_text(*lag) : "-", position});
  }
  return table.text();
}

int show_group(const GroupFlags& flags, Session& session) {
  const Client client = connect(flags.aws, session);
  const GroupTarget target = target_of(flags, client);
  LiveText screen;
  std::vector<std::string> warned;
  do {
    const GroupDescription description = describe_group(client, target, session.stop());
    if (std::exchange(warned, description.warnings) != description.warnings) {
      for (const std::string& warning : description.warnings) session.warn(warning);
      screen = {};
    }
    if (flags.json) {
      print(as_json(target.group, description));
    } else {
      screen.show(cat(flags.watch ? cat("Group ", target.group, " at ", to_iso8601(wall_clock()), "\n") : "",
                      as_table(description)));
    }
  } while (flags.watch && sleep_for(flags.interval, session.stop()));
  return exit_done;
}

int carry_out(const GroupPlan& plan, const GroupFlags& flags, Session& session) {
  Table table{{"STREAM", "SHARD", "FROM", "TO"}};
  for (const auto& change : plan.changes)
    table.add({or_dash(change.stream), change.shard_id, or_dash(change.from), or_dash(change.to)});
  print(cat(plan.summary, "\n", plan.changes.empty() ? "" : table.text()));
  for (const std::string& warning : plan.warnings) session.warn(warning);
  if (flags.dry_run) return exit_done;
  if (!flags.yes && !session.confirm("Go ahead?")) {
    session.note("Nothing was changed.");
    return exit_failed;
  }
  for (const std::string& warning : plan.apply(session.stop())) session.warn(warning);
  session.note("Done.");
  return exit_done;
}

template <class MakePlan>
int plan_and_carry_out(const GroupFlags& flags, Session& session, MakePlan make_plan) {
  const Client client = connect(flags.aws, session);
  try {
    std::optional<Progress> waiting{std::in_place, session,
                                    [] { return "Checking that no worker is alive..."; }};
    const GroupPlan plan = make_plan(client, target_of(flags, client));
    waiting.reset();
    return carry_out(plan, flags, session);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) throw;
    throw std::runtime_error{"stopped before any position was changed"};
  }
}

int reset(const GroupFlags& flags, Session& session) {
  return plan_and_carry_out(flags, session, [&](const Client& client, const GroupTarget& target) {
    return plan_reset(client, target, flags.to, session.stop());
  });
}

int adopt(const GroupFlags& flags, Session& session) {
  return plan_and_carry_out(flags, session, [&](const Client& client, const GroupTarget& target) {
    return plan_import(client, target, flags.source, session.stop());
  });
}

int remove_group(const GroupFlags& flags, Session& session) {
  return plan_and_carry_out(flags, session, [&](const Client& client, const GroupTarget& target) {
    return plan_delete(client, target, session.stop());
  });
}

void declare_describe(Command& command, GroupFlags& flags) {
  command.flag("--json", "Print JSON", flags.json);
  command.flag("--watch", "Keep it up to date", flags.watch);
  command.option("--interval", "D", "For --watch (default 2s)", into(flags.interval, parse_duration));
}

void declare_change(Command& command, GroupFlags& flags) {
  command.flag("-y,--yes", "Do not ask", flags.yes);
  command.flag("--dry-run", "Only show the plan", flags.dry_run);
  command.option("--kcl-failover", "D",
                 "How long a KCL worker must be silent to count as stopped (default 10s)",
                 into(flags.target.kcl_failover, parse_duration));
}

void declare_reset(Command& command, GroupFlags& flags) {
  command.option("--to", "oldest|latest|TIME", "The new position (required)", into(flags.to, parse_position))
      .required();
  declare_change(command, flags);
}

void declare_import(Command& command, GroupFlags& flags) {
  command
      .option("--from-table", "T", "The other client's table, which is only read (required)",
              into(flags.source.table))
      .required();
  command.option("--from-group", "NAME", "lifion's consumerGroup, if it is not G", into(flags.source.group));
  declare_change(command, flags);
}

Command group_subcommand(const std::string& name, std::string summary, std::string_view example,
                         int (*body)(const GroupFlags&, Session&), void (*declare)(Command&, GroupFlags&)) {
  Command command{name, std::move(summary)};
  command.examples = {cat("weir group ", name, " ", example)};
  GroupFlags& flags = command.runs(body);
  command.argument("G", "The group", into(flags.target.group));
  add_store_flags(command, flags.store, flags.aws);
  command
      .option("--stream", "STREAM", "By default, all that the group reads; may be repeated",
              into(flags.target.streams))
      .repeated();
  declare(command, flags);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace

Command group_command() {
  Command command{"group", "Inspect, rewind, import and delete consumer groups"};
  command.examples = {"weir group describe billing --watch", "weir group reset billing --to 2h"};
  command.subcommands = {
      group_subcommand("describe", "Show each shard's owner, position and lag", "billing --watch", show_group,
                       declare_describe),
      group_subcommand("reset", "Rewind or skip, once the workers are stopped",
                       "billing --to 2027-01-02T10:00:00Z", reset, declare_reset),
      group_subcommand("import", "Start a group at the positions of lifion, NiFi or vmware-go-kcl",
                       "billing --stream orders --from-table lifion-kinesis-state", adopt, declare_import),
      group_subcommand("delete", "Remove the positions, the table and the fan-out consumer", "billing --yes",
                       remove_group, declare_change)};
  return command;
}

}  // namespace weir::cli
