#include "base/text.hpp"
#include "base/wait.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::cli {
namespace {

LocalStream parse_stream(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return {.name = text};
  return {.name = text.substr(0, colon), .shards = parse_positive(text.substr(colon + 1))};
}

std::string commands_to_paste(const LocalKinesisOptions& options, const std::string& url) {
  const std::string stream = options.streams.empty() ? "orders" : options.streams.front().name;
  std::string text = cat("Local Kinesis is ready. It keeps up to ", size_text(options.max_stored_bytes),
                         " of records in memory, and loses them when it stops.\nIn another terminal:\n\n",
                         "  export AWS_ENDPOINT_URL=", url, "\n");
  if (!options.tls_certificate_file.empty())
    text += cat("  export AWS_CA_BUNDLE=", options.tls_certificate_file, "\n");
  if (options.streams.empty()) text += cat("  weir stream create ", stream, " --shards 2\n");
  return cat(text, "  echo hello | weir produce ", stream, "\n  weir tail ", stream,
             " --from oldest --until now\n  weir consume ", stream,
             " --group trial --store sqlite:weir.db\n");
}

int serve(const LocalKinesisOptions& options, Session& session) {
  if (options.tls_certificate_file.empty() != options.tls_key_file.empty())
    throw UsageError{"--tls-cert and --tls-key go together"};
  const LocalKinesis server{options};
  print(cat(server.endpoint(), "\n"));
  session.note(commands_to_paste(options, server.endpoint()));
  while (sleep_for(24h, session.stop())) {
  }
  return exit_done;
}

}  // namespace

Command serve_command() {
  Command command{"serve", "Run a local Kinesis, in memory. The first line of stdout is its URL"};
  command.examples = {"weir serve --stream orders:4", "weir serve --port 0 --quotas --reply-delay 20ms"};
  LocalKinesisOptions& options = command.runs(serve);
  options.port = 4567;
  command.option("--host", "H", "The address to listen on (default 127.0.0.1)", into(options.host));
  command.option("--port", "N", "0 takes any free port (default 4567)", into(options.port, parse_port));
  command
      .option("--stream", "NAME:SHARDS", "A stream that exists from the start; may be repeated",
              [&options](const std::string& text) { options.streams.push_back(parse_stream(text)); })
      .repeated();
  command.flag("--quotas", "Throttle at the service's rates", options.quotas);
  command.option("--tls-cert", "FILE", "A PEM certificate; the port then takes TLS too",
                 into(options.tls_certificate_file));
  command.option("--tls-key", "FILE", "The certificate's key", into(options.tls_key_file));
  command.option("--max-bytes", "SIZE", "Refuse writes once this much is stored (default 4GiB)",
                 into(options.max_stored_bytes, parse_size));
  command.option("--reply-delay", "D", "Added to every call, as distance would",
                 into(options.reply_delay, parse_duration));
  command.option("--transition-time", "D",
                 "How long streams and consumers stay CREATING, UPDATING or DELETING",
                 into(options.transition_time, parse_duration));
  command.option("--heartbeat", "D", "Between the events of an idle subscription (default 5s)",
                 into(options.heartbeat, parse_duration));
  command.option("--max-http2-streams", "N", "On one connection (default 100)",
                 into(options.max_http2_streams, parse_positive));
  return command;
}

}  // namespace weir::cli
