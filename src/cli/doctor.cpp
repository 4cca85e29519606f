#include <algorithm>

#include "aws/runtime.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/iam_policy.hpp"
#include "cli/session.hpp"
#include "cli/store_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "store/blocking_store.hpp"
#include "weir/identity.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {
namespace {

struct DoctorFlags {
  ClientOptions aws;
  StoreFlags store;
  std::string stream;
  std::string group;
  bool fan_out = false;
  bool json = false;
};

// Thrown by a check that cannot tell.
struct Unknown : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// None of its checks changes anything, on any server.
class Doctor {
 public:
  Doctor(const DoctorFlags& flags, Session& session)
      : flags_{flags}, session_{session}, stop_{session.stop()} {}

  int run() {
    if (check_setup()) {
      if (check_reading() && wants_to_write()) check("kinesis:PutRecords", [&] { return try_writing(); });
      if (!flags_.group.empty()) check_store();
    }
    const bool has_table = !flags_.group.empty() && flags_.store.sqlite_path.empty();
    const Json policy = iam_policy({.stream = info_,
                                    .write = wants_to_write(),
                                    .fan_out = flags_.fan_out,
                                    .table = has_table ? table() : ""});
    if (flags_.json) {
      print(cat(Json::object({{"ok", !failed_}, {"checks", checks_}, {"policy", policy}}).dump(), "\n"));
    } else {
      print_policy(policy);
    }
    return failed_ ? exit_failed : exit_done;
  }

 private:
  bool wants_to_write() const { return flags_.group.empty() && !info_.dynamodb; }
  const std::string& table() const { return flags_.store.table.empty() ? flags_.group : flags_.store.table; }

  // Returns whether it passed. `body` returns what it found.
  bool check(std::string_view name, const std::function<std::string()>& body) {
    try {
      report("ok", Style::green, name, body());
      return true;
    } catch (const Unknown& unknown) {
      report("unknown", Style::yellow, name, unknown.what());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled)
        throw std::runtime_error{"stopped before the checks were done"};
      report("failed", Style::red, name, error.what());
      failed_ = true;
      denied_ = error.code() == ErrorCode::access_denied;
    }
    return false;
  }

  void report(std::string_view result, Style style, std::string_view name, std::string_view detail) {
    checks_.push(Json::object({{"check", name}, {"result", result}, {"detail", detail}}));
    const auto gap = [](std::string_view text, std::size_t width) {
      return std::string(width - std::min(text.size(), width - 1), ' ');
    };
    if (!flags_.json)
      print(cat(styled(style, result), gap(result, 9), name, gap(name, 32), printable(detail), "\n"));
  }

  bool check_setup() {
    guess_stream("*", "*");
    ClientSetup setup;
    const bool found = check("credentials", [&] {
      client_ = connect(flags_.aws, session_);
      setup = describe_setup(*client_, stop_);
      return cat("from ", setup.credential_source, ", for ", setup.region, " at ", setup.kinesis_endpoint);
    });
    if (!found) return false;
    guess_stream(setup.region, "*");
    if (setup.local) return true;
    check("identity", [&] {
      try {
        const CallerIdentity identity = caller_identity(*client_, stop_);
        guess_stream(setup.region, identity.account);
        return identity.arn;
      } catch (const Error& error) {
        if (error.retryable()) throw Unknown{error.what()};  // A private network often has no way to STS.
        throw;
      }
    });
    return true;
  }

  // For the policy, in case the stream cannot be described.
  void guess_stream(std::string_view region, std::string_view account) {
    const std::string& stream = flags_.stream;
    const bool is_arn = stream.starts_with("arn:");
    const std::string path = stream.substr(stream.find(is_arn ? '/' : ':') + 1);
    info_ = {.name = path.substr(0, path.find('/')),
             .arn = is_arn ? stream : cat("arn:aws:kinesis:", region, ":", account, ":stream/", path),
             .dynamodb = stream.starts_with("dynamodb:") || stream.contains(":dynamodb:")};
  }

  // Returns false if further calls on the stream are pointless.
  bool check_reading() {
    const bool dynamodb = info_.dynamodb;
    const std::string_view service = dynamodb ? "dynamodb:" : "kinesis:";
    const bool described = check(cat(service, dynamodb ? "DescribeStream" : "DescribeStreamSummary"), [&] {
      info_ = client_->describe_stream(flags_.stream, stop_);
      return cat(info_.arn, " is ", to_string(info_.status));
    });
    if (!described && !denied_) return false;
    check(dynamodb ? "shards" : "kinesis:ListShards", [&] {
      const auto shards = client_->list_shards(flags_.stream, {}, stop_);
      if (!shards.empty()) shard_id_ = shards.back().id;
      return counted(shards.size(), "shard");
    });
    std::string iterator;
    check(cat(service, "GetShardIterator"), [&] {
      iterator = client_->get_iterator(flags_.stream, shard_id_, Position::oldest(), stop_);
      return shard_id_;
    });
    check(cat(service, "GetRecords"), [&] {
      if (iterator.empty()) throw Unknown{"it needs an iterator"};
      client_->get_records(flags_.stream, iterator, 1, {}, stop_);
      return "allowed";
    });
    return true;
  }

  // For a call that is meant to be refused, in a way that only a caller with the permission sees. Returns
  // the service's name for the refusal, and throws any other kind of failure.
  std::string refusal_of(aws::Service service, const std::string& operation, const std::string& resource,
                         const Json& body) {
    const auto reply = wait_for<Json>([&](Callback<Json> done) {
      client_->runtime()->call(service, operation, resource, body, stop_, std::move(done));
    });
    if (reply) return {};
    const Error& error = reply.error();
    const bool expected = error.code() == ErrorCode::invalid_argument ||
                          error.code() == ErrorCode::condition_failed ||
                          error.context().service_code == "DryRunOperation";
    if (!expected) throw Error{error};
    return error.context().service_code;
  }

  // A server that does not know DryRun would store the record, so that is first tried on a harmless call.
  std::string try_writing() {
    const Json request = Json::object(
        {{flags_.stream.starts_with("arn:") ? "StreamARN" : "StreamName", flags_.stream}, {"DryRun", true}});
    const auto is_dry = [&](const std::string& operation, const Json& body) {
      return refusal_of(aws::Service::kinesis, operation, flags_.stream, body) == "DryRunOperation";
    };
    Json records = Json::array();  // With none, a denial still shows.
    try {
      if (is_dry("GetShardIterator",
                 Json{request}.set("ShardId", shard_id_).set("ShardIteratorType", "LATEST"))) {
        records.push(Json::object({{"PartitionKey", "doctor"}, {"Data", Json::Blob{"doctor"}}}));
        sleep_for(1s, stop_);  // A stream allows one dry run a second.
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
    }
    if (!is_dry("PutRecords", Json{request}.set("Records", records)))
      throw Unknown{"a dry run was not possible here"};
    return "allowed, by a dry run";
  }

  void check_store() {
    const store::BlockingStore store{open_store(flags_.store, *client_), stop_};
    const bool sqlite = !flags_.store.sqlite_path.empty();
    const bool opened = check(sqlite ? "lease store" : "dynamodb:DescribeTable", [&] {
      try {
        store.open(flags_.group, false);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;
        throw Unknown{cat("the group does not exist yet; its first worker creates it",
                          sqlite ? "" : ", which needs dynamodb:CreateTable")};
      }
      return sqlite ? flags_.store.sqlite_path : table();
    });
    if (!opened && (sqlite || !denied_)) return;
    if (opened)
      check(sqlite ? "leases" : "dynamodb:Scan",
            [&] { return counted(store.scan().leases.size(), "lease"); });
    if (!sqlite) check_items();
  }

  void check_items() {
    const Json key = Json::object({{"leaseKey", Json::object({{"S", "doctor"}})}});
    for (const std::string operation : {"GetItem", "PutItem", "UpdateItem", "DeleteItem"}) {
      Json body = Json::object({{"TableName", table()}, {operation == "PutItem" ? "Item" : "Key", key}});
      if (operation != "GetItem")
        body.set("ConditionExpression", "attribute_exists(leaseKey) AND attribute_not_exists(leaseKey)");
      if (operation == "UpdateItem") body.set("UpdateExpression", "REMOVE leaseOwner");
      check(cat("dynamodb:", operation), [&] {
        const std::string refusal = refusal_of(aws::Service::dynamodb, operation, table(), body);
        if (!refusal.empty() && refusal != "ConditionalCheckFailed")
          throw Unknown{cat("refused with ", refusal)};
        return "allowed";
      });
    }
  }

  void print_policy(const Json& policy) const {
    std::vector<std::string> statements;
    for (const Json& statement : policy["Statement"].items()) statements.push_back(statement.dump());
    print(cat("\nThe IAM policy to ",
              flags_.group.empty() ? wants_to_write() ? "read and write" : "read" : "consume as this group",
              ":\n{\"Version\":", policy["Version"].dump(), ",\"Statement\":[\n  ", join(statements, ",\n  "),
              "\n]}\n"));
  }

  const DoctorFlags& flags_;
  Session& session_;
  std::stop_token stop_;
  std::optional<Client> client_;
  StreamInfo info_;
  std::string shard_id_ = "shardId-000000000000";
  Json checks_ = Json::array();
  bool failed_ = false;
  bool denied_ = false;  // Whether the last failure was for want of a permission.
};

int doctor(const DoctorFlags& flags, Session& session) { return Doctor{flags, session}.run(); }

}  // namespace

Command doctor_command() {
  Command command{"doctor",
                  "Check credentials, reachability and permissions, and print the IAM policy needed"};
  command.examples = {"weir doctor orders", "weir doctor orders --group billing --json | jq .policy"};
  DoctorFlags& flags = command.runs(doctor);
  command.argument("STREAM", "A name, an ARN or dynamodb:TABLE", into(flags.stream));
  command.option("--group", "G", "Check for a worker of this group, which needs its table and does not write",
                 into(flags.group));
  add_store_flags(command, flags.store, flags.aws);
  command.flag("--fan-out", "Add enhanced fan-out to the policy", flags.fan_out);
  command.flag("--json", "Print JSON", flags.json);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace weir::cli
