#include "weir/multilang.hpp"

#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/metrics.hpp"
#include "cli/session.hpp"
#include "cli/stop_report.hpp"
#include "cli/store_flags.hpp"

namespace weir::cli {
namespace {

struct MultilangFlags {
  ClientOptions aws;
  MetricsFlags metrics;
  StoreFlags store;
  std::string file;
};

ClientOptions laid_over(ClientOptions file, const ClientOptions& flags) {
  const auto take = [](std::string& setting, const std::string& flag) {
    if (!flag.empty()) setting = flag;
  };
  // --endpoint is for all services, so none of the file's own may stay.
  if (!flags.endpoint.empty()) file.kinesis.endpoint = file.dynamodb.endpoint = file.sts.endpoint = "";
  if (!flags.profile.empty()) file.credentials.reset();
  take(file.region, flags.region);
  take(file.profile, flags.profile);
  take(file.role_arn, flags.role_arn);
  take(file.proxy, flags.proxy);
  take(file.ca_bundle, flags.ca_bundle);
  take(file.endpoint, flags.endpoint);
  take(file.dynamodb.endpoint, flags.dynamodb.endpoint);
  take(file.dynamodb.role_arn, flags.dynamodb.role_arn);
  take(file.s3.endpoint, flags.s3.endpoint);
  return file;
}

int multilang(const MultilangFlags& flags, Session& session) {
  auto [file_options, options] = read_multilang_properties(flags.file);
  Metrics metrics{flags.metrics, session};
  const Client client = connect(laid_over(file_options, flags.aws), session);
  if (!flags.store.table.empty() || !flags.store.sqlite_path.empty())
    options.consumer.store = open_store(flags.store, client);
  MultiLangHost host{client, options, session.stop()};
  const auto watched = metrics.watch(metrics_of(host.consumer(), {{"group", options.consumer.group}}));
  return exit_status_of(host.run(session.stop()), session);
}

}  // namespace

Command multilang_command() {
  Command command{"multilang", "Run record processors written for KCL's MultiLang daemon, with no JVM"};
  command.examples = {
      "weir multilang app.properties",
      "weir multilang app.properties --endpoint http://127.0.0.1:4567 --store sqlite:weir.db"};
  MultilangFlags& flags = command.runs(multilang);
  command.argument("FILE", "The daemon's .properties file. Options override it", into(flags.file));
  add_store_flags(command, flags.store, flags.aws);
  add_metrics_flags(command, flags.metrics);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace weir::cli
