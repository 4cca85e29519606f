#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/dead_letters.hpp"
#include "cli/exec.hpp"
#include "cli/metrics.hpp"
#include "cli/printer.hpp"
#include "cli/reading.hpp"
#include "cli/stop_report.hpp"
#include "cli/store_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "weir/consumer.hpp"
#include "weir/sink.hpp"

namespace weir::cli {
namespace {

using std::chrono::milliseconds;

struct ConsumeFlags {
  ClientOptions aws;
  MetricsFlags metrics;
  ReadingFlags reading;
  StoreFlags store;
  ConsumerOptions consumer;
  std::string to;
  bool file_per_record = false;
  std::string exec;
  std::optional<milliseconds> exec_timeout;
  std::optional<std::size_t> batch_size;
  std::optional<std::size_t> batch_records;
  std::optional<milliseconds> batch_wait;
  std::optional<std::size_t> parallel;
  std::string on_error;
  std::string dead_letter;
  std::optional<int> attempts;
};

void check(const ConsumeFlags& flags) {
  const bool to = !flags.to.empty(), exec = !flags.exec.empty();
  if (to && exec) throw UsageError{"use --to or --exec, not both"};
  if (flags.file_per_record && !to) throw UsageError{"--file-per-record needs --to"};
  if (flags.batch_records && to)
    throw UsageError{"files are bounded by --batch-size and --batch-wait, not --batch-records"};
  if (flags.exec_timeout && !exec) throw UsageError{"--exec-timeout needs --exec"};
  if (flags.parallel && !to && !exec) throw UsageError{"--parallel needs --to or --exec"};
  if (flags.attempts && (!exec || flags.dead_letter.empty()))
    throw UsageError{"--attempts needs --exec and --dead-letter"};
  if (exec && flags.on_error == "stop" && !flags.dead_letter.empty())
    throw UsageError{"use --on-error stop or --dead-letter, not both"};
  if (to && (flags.dead_letter.starts_with("kinesis:") || flags.dead_letter.starts_with("arn:")))
    throw UsageError{"with --to, --dead-letter takes a directory or s3://BUCKET/PREFIX"};
  check_bound(flags.reading.options, flags.reading.from.value_or(Position::oldest()));
}

ConsumerOptions consumer_options(const ConsumeFlags& flags, const Client& client) {
  ConsumerOptions options = flags.consumer;
  options.streams = flags.reading.streams;
  options.store = open_store(flags.store, client);
  options.start = flags.reading.from;
  options.reading = flags.reading.options;
  if (!flags.to.empty()) return options;  // The sink gathers batches itself.
  BatchOptions& batch = options.reading.batch;
  batch.max_bytes = flags.batch_size.value_or(batch.max_bytes);
  batch.max_records = flags.batch_records.value_or(batch.max_records);
  batch.max_wait = flags.batch_wait.value_or(batch.max_wait);
  return options;
}

MetricsSource metrics_of_sink(const FileSink& sink, const MetricLabels& labels) {
  return [&sink, labels](MetricsSnapshot& snapshot) {
    metrics_of(sink.consumer(), labels)(snapshot);
    const auto add = [&](std::string_view name, std::string help, std::uint64_t value) {
      snapshot.metrics.push_back({cat("weir_sink_", name, "_total"), std::move(help), Metric::Kind::counter,
                                  labels, static_cast<double>(value)});
    };
    const SinkCounters written = sink.counters();
    add("files", "Files written.", written.files);
    add("records", "Records written.", written.records);
    add("failed_records", "Records that could not be parsed or decoded.", written.failed_records);
    add("bytes", "Bytes written.", written.bytes);
  };
}

int drain(const ConsumeFlags& flags, const Client& client, Metrics& metrics, Session& session) {
  FileSinkOptions options{.to = flags.to,
                          .failures_to = flags.dead_letter,
                          .format = flags.reading.format,
                          .file_per_record = flags.file_per_record,
                          .max_buffered_bytes = flags.reading.options.max_buffer_bytes,
                          .retry = flags.on_error != "stop"};
  options.max_file_bytes = flags.batch_size.value_or(options.max_file_bytes);
  options.max_wait = flags.batch_wait.value_or(options.max_wait);
  options.threads = flags.parallel.value_or(options.threads);
  FileSink sink{client, consumer_options(flags, client), options, session.stop()};
  const auto watched = metrics.watch(metrics_of_sink(sink, {{"group", flags.consumer.group}}));
  StopReport report;
  {
    const auto progress =
        read_progress(session, flags.reading.options, [&] { return sink.consumer().statistics().reading; });
    report = sink.run(session.stop());
  }
  const SinkCounters written = sink.counters();
  session.note(cat(
      "Wrote ", counted(written.records, "record"), " (", size_text(written.bytes), ") in ",
      counted(written.files, "file"), " to ", flags.to,
      written.failed_records == 0 ? "." : cat("; ", with_commas(written.failed_records), " more failed.")));
  return exit_status_of(report, session);
}

// What is in a broken pipe was never read, and closing the consumer would checkpoint it. The leases expire.
[[noreturn]] void exit_without_checkpoint(Session& session) {
  session.error(
      "stdout was closed (broken pipe); what came after the last checkpoint will come again. Use --count to "
      "take a few records");
  std::_Exit(exit_failed);
}

void print_batch(Batch& batch, Printer& printer, const std::stop_token& stop) {
  printer.begin(batch);
  for (std::size_t done = 0; done < batch.size() && !stop.stop_requested();) {
    while (done < batch.size() && !printer.full()) printer.add(batch[done++]);
    printer.flush();
    batch.ack_first(done);
  }
}

void print_batches(Consumer& consumer, const ConsumeFlags& flags, DeadLetters* dead_letters,
                   Session& session) {
  Printer printer{flags.reading.format, session,
                  [&](const Batch& batch, const Record& record, std::string_view reason) {
                    if (dead_letters != nullptr) return dead_letters->add(batch, record, reason);
                    throw std::runtime_error{cat(record_name(batch, record), ": ", reason,
                                                 "; add --dead-letter FILE to set such records aside")};
                  }};
  session.signals().stop_when_stdout_closes();
  const auto progress =
      stdout_progress(session, flags.reading, [&] { return consumer.statistics().reading; });
  try {
    while (auto batch = consumer.next(session.stop())) print_batch(*batch, printer, session.stop());
  } catch (const BrokenPipe&) {
    exit_without_checkpoint(session);
  }
  if (session.signals().stdout_closed() && !consumer.finished()) exit_without_checkpoint(session);
}

ExecOptions exec_options(const ConsumeFlags& flags) {
  ExecOptions options{.command = flags.exec,
                      .group = flags.consumer.group,
                      .format = flags.reading.format,
                      .run = {.threads = flags.parallel.value_or(1)},
                      .timeout = flags.exec_timeout,
                      .stop_timeout = flags.consumer.leases.drain_timeout};
  if (flags.on_error == "stop") options.run.on_failure = FailurePolicy::stop;
  options.run.attempts = flags.attempts.value_or(options.run.attempts);
  return options;
}

int consume(const ConsumeFlags& flags, Session& session) {
  check(flags);
  session.signals().limit_stop(flags.consumer.leases.drain_timeout + 5s, exit_failed);
  Metrics metrics{flags.metrics, session};
  const Client client = connect(flags.aws, session);
  if (!flags.to.empty()) return drain(flags, client, metrics, session);

  const auto dead_letters =
      flags.dead_letter.empty() ? nullptr : std::make_unique<DeadLetters>(client, flags.dead_letter, session);
  Consumer consumer{client, consumer_options(flags, client), session.stop()};
  const auto watched = metrics.watch(metrics_of(consumer, {{"group", flags.consumer.group}}));
  if (flags.exec.empty()) {
    print_batches(consumer, flags, dead_letters.get(), session);
  } else {
    exec_batches(consumer, exec_options(flags), dead_letters.get(), session);
  }
  const std::uint64_t records = consumer.statistics().reading.total.acknowledged;
  const int status = exit_status_of(consumer.close(), session);
  if (session.shows_progress())
    session.note(cat("Consumed ", counted(records, "record"), " as group ", flags.consumer.group, "."));
  return status;
}

void add_delivery_flags(Command& command, ConsumeFlags& flags) {
  command.section = "Delivery (by default to stdout)";
  command.option("--to", "DIR|s3://B/P", "Write files, each record in exactly one", into(flags.to));
  command.flag("--file-per-record", "With --to, give each record a file of its own", flags.file_per_record);
  command.option("--exec", "CMD",
                 "Run this shell command on each batch, with the records on stdin and WEIR_* variables set. "
                 "Status 0 acknowledges",
                 into(flags.exec));
  command.option("--exec-timeout", "D", "Kill a command that takes longer, as a failure",
                 into(flags.exec_timeout, parse_duration));
  command.option("--batch-size", "SIZE", "The most bytes in a file or a batch (default 10MiB)",
                 into(flags.batch_size, parse_size));
  command.option("--batch-records", "N", "The most records in a batch (default 10000)",
                 into(flags.batch_records, parse_positive));
  command.option("--batch-wait", "D", "How long a file (default 5s) or a batch (default 0) waits to fill",
                 into(flags.batch_wait, parse_duration));
  command.option("--parallel", "N", "Shards served at once (default 4 with --to, 1 with --exec)",
                 [&flags](const std::string& text) { flags.parallel = parse_whole(text, 1, 256); });
  command
      .option("--on-error", "POLICY", "When a command or a write fails (default retry)", into(flags.on_error))
      .one_of({"retry", "stop"});
  command.option("--dead-letter", "DEST",
                 "Where records that keep failing go: a file, or kinesis:STREAM. With --to, a directory or "
                 "s3://B/P (default: .failures within it)",
                 into(flags.dead_letter));
  command.option("--attempts", "N", "Of a record alone, before it is a dead letter (default 3)",
                 into(flags.attempts, parse_positive));
}

void add_group_flags(Command& command, ConsumeFlags& flags) {
  LeaseOptions& leases = flags.consumer.leases;
  command.section = "Group";
  command.option("--group", "G", "The group's name (required)", into(flags.consumer.group)).required();
  add_store_flags(command, flags.store, flags.aws);
  command.option("--worker-name", "NAME", "Part of this worker's id (default: the host's name)",
                 into(flags.consumer.worker_name));
  command.option("--max-shards", "N", "The most that this worker holds",
                 into(leases.max_shards, parse_positive));
  command.option("--stop-timeout", "D", "For finishing work at a stop or a handover (default 25s)",
                 into(leases.drain_timeout, parse_duration));
  command.option("--lease-period", "D", "A worker that is silent for this long loses its shards (default 5s)",
                 into(leases.period, parse_duration));
  command.option("--scan-interval", "D", "Between looks at the leases (default 1s)",
                 into(leases.scan_interval, parse_duration));
  command.option("--checkpoint-interval", "D",
                 "The longest that an acknowledgement waits to be stored (default 5s)",
                 into(leases.checkpoint_interval, parse_duration));
  command.option("--kcl-failover", "D", "failoverTimeMillis of KCL workers in the group (default 10s)",
                 into(leases.kcl_failover, parse_duration));
  command
      .option("--kcl", "PRESENCE", "Whether KCL workers share the table (default detect)",
              [&leases](const std::string& word) {
                leases.kcl = word == "present" ? KclPresence::present
                             : word == "gone"  ? KclPresence::gone
                                               : KclPresence::detect;
              })
      .one_of({"detect", "present", "gone"});
}

}  // namespace

Command consume_command() {
  Command command{"consume", "Read as a member of a group, which shares the shards and stores its positions"};
  command.examples = {
      "weir consume orders --group billing",
      "weir consume orders --group trial --store sqlite:weir.db --until now",
      "weir consume orders --group archive --to s3://lake/orders --format json --batch-wait 1m",
      "weir consume orders --group mail --exec ./send-mail.py --dead-letter failed.jsonl"};
  ConsumeFlags& flags = command.runs(consume);
  add_group_flags(command, flags);
  add_delivery_flags(command, flags);
  add_reading_flags(command, flags.reading, "oldest, for a new group only");
  add_metrics_flags(command, flags.metrics);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace weir::cli
