#include "cli/reading.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/values.hpp"
#include "weir/payload.hpp"

namespace weir::cli {
namespace {

// Judges a read up to a time by how much of the stream's history the shards have yet to cover.
class TimeLeft {
 public:
  explicit TimeLeft(Timestamp until) : until_{until} {}

  std::optional<double> done(const ReadStatistics& statistics) {
    std::chrono::duration<double> left{0};
    for (const ShardStatistics& shard : statistics.shards) {
      if (shard.read_through) left += until_ - std::min(*shard.read_through, until_);
    }
    most_ = std::max(most_, left.count());
    if (most_ == 0) return std::nullopt;
    return 1 - left.count() / most_;
  }

 private:
  Timestamp until_;
  double most_ = 0;
};

void add_bounds(Command& command, ReadingFlags& flags, std::string_view default_start) {
  ReadOptions& options = flags.options;
  command.option("--from", "oldest|latest|TIME",
                 cat("Where to start (default ", default_start,
                     "). TIME is ISO 8601, epoch seconds, or an age such as 15m"),
                 into(flags.from, parse_position));
  command.option("--until", "now|TIME", "Exit once all that arrived before then is done",
                 [&options](const std::string& text) {
                   options.until_now = text == "now";
                   if (!options.until_now) options.until = parse_time(text);
                 });
  command.option("--count", "N", "Exit after exactly this many records",
                 [&options](const std::string& text) { options.count = parse_whole(text, 1, UINT64_MAX); });
}

}  // namespace

void add_format_flags(Command& command, FormatOptions& format) {
  command.option(
      "--format", "F",
      cat(R"(raw, json, json-value, json-wrapped, json-injected, or a template such as '{partition_key}\t{data}\n' (default )",
          format.format, ")"),
      [&format](const std::string& text) {
        format.format = text;
        const RecordFormat checked{format};
      });
  command.option("--delimiter", "D",
                 R"(Follows each record (default \n). It can have escapes such as \0 and \x1e)",
                 into(format.delimiter, unescape));
}

void add_reading_flags(Command& command, ReadingFlags& flags, std::string_view default_start) {
  ReadOptions& options = flags.options;
  command
      .argument("STREAM", "A name, a Kinesis ARN, a DynamoDB stream ARN or dynamodb:TABLE",
                into(flags.streams))
      .repeated();
  command.section = "Reading";
  add_bounds(command, flags, default_start);
  add_format_flags(command, flags.format);
  command.flag("--progress", "Show progress even when stdout is a pipe", flags.progress);
  command.flag("--fan-out", "Use enhanced fan-out, which AWS charges for", options.fan_out.enabled);
  command.option("--consumer-arn", "ARN", "Use fan-out with this registration",
                 into(options.fan_out.consumer_arn));
  command.option("--no-deaggregate", "", "Leave KPL aggregates packed",
                 [&options](const std::string&) { options.deaggregate = false; });
  command.flag("--drop-strays", "Drop aggregates with a member outside their shard, as KCL does",
               options.drop_strays);
  command
      .option("--decompress", "C", "Decompress each payload",
              [&options](const std::string& name) { options.payload.compression = *parse_compression(name); })
      .one_of({"zstd", "gzip", "lz-utf8"});
  command
      .option("--large-from", "BUCKET", "Follow S3 pointers into this bucket; may be repeated",
              into(options.payload.buckets))
      .repeated();
  command.option("--max-buffer", "SIZE", "For fetched records of all shards (default 64MiB)",
                 into(options.max_buffer_bytes, parse_size));
  command.option("--poll-interval", "D", "Between calls on an idle shard (default: from 200ms up to 1s)",
                 into(options.poll.idle_interval, parse_duration));
}

void check_bound(const ReadOptions& options, const Position& start) {
  if (!options.until && !options.until_now) return;
  const Timestamp now = wall_clock();
  const Timestamp until = options.until.value_or(now);
  if (start.kind == Position::Kind::latest && until <= now)
    throw UsageError{"--until is at or before the start, which is latest; add --from oldest or --from TIME"};
  if (start.kind == Position::Kind::at_time && until <= start.time)
    throw UsageError{
        cat("--until (", to_iso8601(until), ") is at or before --from (", to_iso8601(start.time), ")")};
}

Progress read_progress(Session& session, const ReadOptions& options,
                       std::function<ReadStatistics()> statistics) {
  std::optional<TimeLeft> time_left;
  if (options.until || options.until_now) time_left.emplace(options.until.value_or(wall_clock()));
  const Instant started = std::chrono::steady_clock::now();
  return {session, [time_left, started, count = options.count, statistics = std::move(statistics)] mutable {
            const ReadStatistics now = statistics();
            std::optional<double> done = time_left ? time_left->done(now) : std::nullopt;
            if (count)
              done = std::max(done.value_or(0),
                              static_cast<double>(now.total.acknowledged) / static_cast<double>(*count));
            return progress_text(now.total.acknowledged, std::chrono::steady_clock::now() - started, done);
          }};
}

std::optional<Progress> stdout_progress(Session& session, const ReadingFlags& flags,
                                        std::function<ReadStatistics()> statistics) {
  struct stat output{};
  const bool piped = fstat(STDOUT_FILENO, &output) != 0 || S_ISFIFO(output.st_mode);
  if (isatty(STDOUT_FILENO) == 1 || (piped && !flags.progress)) return std::nullopt;
  return read_progress(session, flags.options, std::move(statistics));
}

}  // namespace weir::cli
