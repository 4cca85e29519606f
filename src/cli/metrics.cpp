#include "cli/metrics.hpp"

#include "base/text.hpp"
#include "cli/values.hpp"

namespace weir::cli {

void add_metrics_flags(Command& command, MetricsFlags& flags) {
  MonitorOptions& monitor = flags.monitor;
  command.section = "Metrics";
  command.option("--metrics-port", "N",
                 "Serve Prometheus's /metrics, /healthz and /readyz; 0 takes any free port",
                 into(monitor.port, parse_port));
  command.option("--metrics-host", "H", "The address to serve them on (default 127.0.0.1)",
                 into(monitor.host));
  command.option("--statsd", "HOST[:PORT]", "Send metrics over UDP, with Datadog tags", into(monitor.statsd));
  command.flag("--cloudwatch-emf", "Write CloudWatch embedded-metric lines to stderr", flags.cloudwatch);
  command.option("--cloudwatch-namespace", "NAME", "For those lines (default weir)",
                 into(monitor.cloudwatch_namespace));
  command.flag("--metrics-log", "Write metrics to stderr as JSON lines", flags.log);
  command.option("--metrics-interval", "D", "Between sends of the last three kinds (default 10s)",
                 into(monitor.interval, parse_duration));
  command.flag("--metrics-per-shard", "Send each shard's series too", monitor.send_shards);
}

Metrics::Metrics(const MetricsFlags& flags, Session& session) {
  MonitorOptions options = flags.monitor;
  if (!options.port && options.statsd.empty() && !flags.cloudwatch && !flags.log) return;
  const LineWriter to_stderr = [&session](std::string_view line) { session.write_line(line); };
  if (flags.cloudwatch) options.cloudwatch = to_stderr;
  if (flags.log) options.json = to_stderr;
  options.log = session.log_callback();
  monitor_.emplace(options);
  if (options.port)
    session.note(cat("Metrics are at http://", options.host, ":", monitor_->port(), "/metrics"));
}

}  // namespace weir::cli
