#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/metrics.hpp"
#include "cli/printer.hpp"
#include "cli/reading.hpp"
#include "cli/shard_tree.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "weir/reader.hpp"

namespace weir::cli {
namespace {

struct TailFlags {
  ClientOptions aws;
  MetricsFlags metrics;
  ReadingFlags reading;
  std::vector<std::string> shards;
  std::string key;
  std::optional<Position> after;
};

Position parse_after(const std::string& text) {
  const std::size_t slash = text.find('/');
  const std::string sequence = text.substr(0, slash);
  if (!is_decimal(sequence))
    throw UsageError{"use a sequence number, or SEQUENCE/SUB_SEQUENCE within an aggregate"};
  if (slash == std::string::npos) return Position::after(sequence);
  return Position::after(sequence,
                         static_cast<std::uint32_t>(parse_whole(text.substr(slash + 1), 0, UINT32_MAX)));
}

ReaderOptions reader_options(const TailFlags& flags) {
  if (flags.after && flags.reading.from) throw UsageError{"use --after or --from, not both"};
  ReaderOptions options{.streams = flags.reading.streams,
                        .start = flags.after.value_or(flags.reading.from.value_or(Position::latest())),
                        .reading = flags.reading.options};
  check_bound(options.reading, options.start);
  for (const std::string& shard : flags.shards) options.shards.push_back(parse_shard_id(shard));
  if (!flags.key.empty()) options.reading.count.reset();  // The reader would count the other keys too.
  return options;
}

bool keys_decide_shards(const Client& client, const std::vector<std::string>& streams,
                        const std::stop_token& stop) {
  return std::ranges::none_of(streams, [&](const std::string& stream) {
    const StreamInfo info = client.describe_stream(stream, stop);
    if (info.dynamodb)
      throw UsageError{"records of a DynamoDB stream have no partition key for --key to match"};
    return info.service_placement;
  });
}

void print_records(Reader& reader, const TailFlags& flags, Session& session) {
  Printer printer{flags.reading.format, session,
                  [&](const Batch& batch, const Record& record, std::string_view reason) {
                    session.warn(cat("skipped ", record_name(batch, record), ": ", reason));
                  }};
  const std::stop_token stop = session.stop();
  std::uint64_t left = flags.reading.options.count.value_or(UINT64_MAX);
  while (left > 0) {
    auto batch = reader.next(stop);
    if (!batch) return;
    printer.begin(*batch);
    for (const Record& record : *batch) {
      if (!flags.key.empty() && record.partition_key() != flags.key) continue;
      printer.add(record);
      if (--left == 0) break;
      if (printer.full()) printer.flush();
    }
    printer.flush();
    batch->ack();
  }
}

int tail(const TailFlags& flags, Session& session) {
  ReaderOptions options = reader_options(flags);
  session.signals().limit_stop(5s, exit_done);
  session.signals().stop_when_stdout_closes();
  Metrics metrics{flags.metrics, session};
  const Client client = connect(flags.aws, session);
  if (!flags.key.empty() && options.shards.empty() &&
      keys_decide_shards(client, options.streams, session.stop()))
    options.key = hash_key_of(flags.key);

  Reader reader{client, options, session.stop()};
  const auto watched = metrics.watch(metrics_of(reader));
  if (options.start.kind == Position::Kind::latest && session.shows_progress())
    session.note(cat("Waiting for new records in ", join(options.streams, ", "),
                     ". --from oldest or --from 15m shows earlier ones."));
  const auto progress = stdout_progress(session, flags.reading, [&] { return reader.statistics(); });
  print_records(reader, flags, session);
  return exit_done;
}

}  // namespace

Command tail_command() {
  Command command{"tail", "Print records, with no group and no stored state"};
  command.examples = {"weir tail orders", "weir tail orders --from 15m --until now | jq .total",
                      "weir tail orders --from oldest --key customer-17 --format json",
                      R"(weir tail orders --from oldest --count 10 --format '{partition_key}\t{data}\n')"};
  TailFlags& flags = command.runs(tail);
  command
      .option("--shard", "ID", "Only this shard, and not its children; may be repeated", into(flags.shards))
      .repeated();
  command.option("--key", "K", "Only this partition key, from the shards that it hashes to", into(flags.key));
  command.option("--after", "SEQUENCE", "Start after this record of one shard",
                 into(flags.after, parse_after));
  add_reading_flags(command, flags.reading, "latest");
  add_metrics_flags(command, flags.metrics);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace weir::cli
