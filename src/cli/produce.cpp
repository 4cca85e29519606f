#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/metrics.hpp"
#include "cli/record_input.hpp"
#include "cli/session.hpp"
#include "cli/unsent_lines.hpp"
#include "cli/values.hpp"
#include "weir/producer.hpp"
#include "weir/s3.hpp"

namespace weir::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct ProduceFlags {
  ClientOptions aws;
  MetricsFlags metrics;
  InputFlags input;
  ProducerOptions producer;
  bool unordered = false;
  bool create = false;
  std::optional<int> shards;
  std::optional<S3Location> large_to;
  std::optional<std::size_t> large_over;
  std::vector<std::string> large_keep;
  std::chrono::milliseconds timeout = 30s;
  std::chrono::milliseconds stop_timeout = 5s;
};

ProducerOptions producer_options(const ProduceFlags& flags) {
  if (flags.shards && !flags.create) throw UsageError{"--shards needs --create"};
  if ((flags.large_over || !flags.large_keep.empty()) && !flags.large_to)
    throw UsageError{"--large-over and --large-keep need --large-to"};
  ProducerOptions options = flags.producer;
  options.ordered = !flags.unordered;
  if (flags.create) options.create = StreamSettings{.shards = flags.shards.value_or(1)};
  if (flags.large_to) {
    const std::string& prefix = flags.large_to->key;
    auto& large = options.large_payloads.emplace(
        LargePayloadOptions{.bucket = flags.large_to->bucket,
                            .prefix = prefix.empty() || prefix.ends_with('/') ? prefix : cat(prefix, "/"),
                            .kept_keys = flags.large_keep,
                            .create_bucket = flags.create});
    large.threshold_bytes = flags.large_over.value_or(large.threshold_bytes);
  }
  return options;
}

// Empty if any of the input is a pipe.
std::optional<std::uint64_t> total_size(const std::vector<std::string>& files) {
  std::uint64_t total = 0;
  for (const std::string& path : files) {
    std::error_code error;
    total += std::filesystem::file_size(path == "-" ? "/dev/stdin" : path, error);
    if (error) return std::nullopt;
  }
  return total;
}

// One run of the command.
class Upload {
 public:
  Upload(const ProduceFlags& flags, Session& session)
      : flags_{flags},
        session_{session},
        files_{input_files(flags.input)},
        total_bytes_{total_size(files_)},
        unsent_{session, files_},
        producer_{open_producer()} {}

  int run() {
    const auto watched = metrics_.watch(metrics_of(producer_, {{"stream", flags_.producer.stream}}));
    const bool typed = files_.front() == "-" && isatty(STDIN_FILENO) == 1;
    if (typed) session_.note("Type one record on each line, and end with Ctrl-D.");
    bool read_all = true;
    {
      std::optional<Progress> progress;
      if (!typed) progress.emplace(session_, [this] { return status(); });
      for (std::size_t file = 0; file < files_.size() && read_all; ++file) read_all = send_file(file);
      wait_for_results();
    }
    return report() && read_all ? exit_done : exit_failed;
  }

 private:
  Producer open_producer() {
    ProducerOptions options = producer_options(flags_);
    options.on_result = [this](const PutResult& result) {
      if (!result.ok()) unsent_.add(result.tag, result.stored == Stored::maybe, result.error->what());
    };
    try {
      return Producer{connect(flags_.aws, session_), std::move(options), session_.stop()};
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw std::runtime_error{"stopped before anything was sent"};
      if (error.code() != ErrorCode::not_found || flags_.create) throw;
      throw std::runtime_error{cat(error.what(), "\nCheck the name and the region, or add --create.")};
    }
  }

  // Returns false if some of the input was left unread.
  bool send_file(std::size_t file) {
    const std::stop_token stop = session_.stop();
    const std::uint64_t earlier_bytes = bytes_read_;
    std::uint64_t last_line = 0;
    std::string cause = "stopped";
    try {
      LineReader lines{files_[file], stop, {.max_bytes = max_line_bytes}};
      while (const auto line = lines.next()) {
        send(*line, UnsentLines::tag(file, line->number), stop);
        last_line = line->number;
        bytes_read_.store(earlier_bytes + lines.bytes_taken(), std::memory_order_relaxed);
      }
      if (!stop.stop_requested() || !lines.has_unread()) return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) cause = error.what();
    }
    session_.error(
        cat(cause, "; nothing was sent from ", input_name(files_[file]), ":", last_line + 1, " on"));
    return false;
  }

  void send(const Line& line, std::uint64_t tag, const std::stop_token& stop) {
    const auto entry = input_.read(line);
    if (!entry) return unsent_.add(tag, false, entry.error());
    producer_.put({.partition_key = entry->partition_key,
                   .data = entry->data,
                   .explicit_hash_key = entry->explicit_hash_key,
                   .tag = tag},
                  {}, stop);
  }

  // A slow stream is waited for as long as it stores anything.
  void wait_for_results() {
    std::uint64_t pending = UINT64_MAX;
    for (Instant moved = Clock::now(); pending > 0 && !session_.stop().stop_requested();) {
      const FlushResult result = producer_.flush(250ms, session_.stop());
      if (std::exchange(pending, result.pending) != result.pending) moved = Clock::now();
      suggest_aggregation(producer_.stats());
      if (pending == 0 || Clock::now() - moved < flags_.timeout) continue;
      session_.error(cat("gave up after ", to_text(flags_.timeout), " with nothing stored",
                         result.error ? ": " : "", result.error ? result.error->what() : ""));
      break;
    }
    producer_.close(session_.stop().stop_requested() ? flags_.stop_timeout : 0ms);
  }

  void suggest_aggregation(const ProducerStats& stats) {
    if (flags_.producer.aggregate || Clock::now() - started_ < 1s) return;
    const bool by_key = stats.bottleneck == Bottleneck::key_order;
    const bool small = stats.stored_bytes < stats.stored_records * 1024;
    if (!(by_key || (small && stats.bottleneck == Bottleneck::shard_quota)) || suggested_.exchange(true))
      return;
    session_.note(cat(by_key ? "Records are waiting for earlier ones of their key."
                             : "The shards' limit on records a second sets the pace.",
                      " --aggregate would be much faster, if the readers unpack KPL aggregates",
                      by_key ? "; so would --unordered." : "."));
  }

  std::string status() {
    const ProducerStats stats = producer_.stats();
    suggest_aggregation(stats);
    std::optional<double> done;
    if (total_bytes_.value_or(0) > 0 && stats.accepted_records > 0) {
      done = static_cast<double>(bytes_read_) / static_cast<double>(*total_bytes_) *
             (1 - static_cast<double>(stats.pending_records) / static_cast<double>(stats.accepted_records));
    }
    return progress_text(stats.stored_records, Clock::now() - started_, done);
  }

  bool report() {
    const ProducerStats stats = producer_.stats();
    unsent_.list();
    session_.note(cat("Wrote ", counted(stats.stored_records, "record"), " to ", flags_.producer.stream,
                      " in ", to_text(Clock::now() - started_), "."));
    if (unsent_.count() > 0) session_.error(cat(counted(unsent_.count(), "record"), " not stored"));
    return unsent_.count() == 0;
  }

  const ProduceFlags& flags_;
  Session& session_;
  std::vector<std::string> files_;
  std::optional<std::uint64_t> total_bytes_;
  RecordInput input_{flags_.input};
  UnsentLines unsent_;
  Instant started_ = Clock::now();
  std::atomic<std::uint64_t> bytes_read_ = 0;
  std::atomic<bool> suggested_ = false;
  Metrics metrics_{flags_.metrics, session_};
  Producer producer_;
};

int produce(const ProduceFlags& flags, Session& session) { return Upload{flags, session}.run(); }

double parse_percent(const std::string& text) { return static_cast<double>(parse_whole(text, 1, 100)) / 100; }

}  // namespace

Command produce_command() {
  Command command{"produce", "Write each line of the files, or of stdin, as a record"};
  command.examples = {
      "echo hello | weir produce orders --create",
      "weir produce orders orders.jsonl --key-field customer --aggregate",
      "weir tail orders --from oldest --until now --format json | weir produce copy --format json"};
  ProduceFlags& flags = command.runs(produce);
  ProducerOptions& producer = flags.producer;
  command.argument("STREAM", "A name or an ARN", into(producer.stream));
  add_input_flags(command, flags.input, "raw");
  command.flag("--aggregate", "Pack records in KPL's format, which weir and KCL unpack", producer.aggregate);
  command.flag("--unordered", "Do not keep each key's order; records with no key never have one",
               flags.unordered);
  command
      .option("--compress", "C", "Compress each payload",
              [&producer](const std::string& name) { producer.compression = *parse_compression(name); })
      .one_of({"zstd", "gzip", "lz-utf8"});
  command.option("--large-to", "s3://B/P", "Put large payloads there, and pointers in the stream",
                 into(flags.large_to, S3Location::parse));
  command.option("--large-over", "SIZE", "What counts as large (default 900KiB)",
                 into(flags.large_over, parse_size));
  command
      .option("--large-keep", "NAME", "A JSON member to copy into the pointer; may be repeated",
              into(flags.large_keep))
      .repeated();
  command.flag("--create", "Create the stream, and the bucket of --large-to, if missing", flags.create);
  command.option("--shards", "N", "For --create (default 1)", into(flags.shards, parse_positive));
  command.option("--linger", "D", "How long a record waits for others (default 50ms)",
                 into(producer.linger, parse_duration));
  command.option("--max-buffer", "SIZE", "For records that await their result (default 32MiB)",
                 into(producer.max_buffered_bytes, parse_size));
  command.option("--rate-limit", "PERCENT", "The most of each shard's quota to use",
                 into(producer.rate_limit, parse_percent));
  command.option("--timeout", "D",
                 "Once the input has ended, give up after this long with nothing stored (default 30s)",
                 into(flags.timeout, parse_duration));
  command.option("--stop-timeout", "D", "How long to go on sending after a signal (default 5s)",
                 into(flags.stop_timeout, parse_duration));
  add_metrics_flags(command, flags.metrics);
  add_aws_flags(command, flags.aws);
  return command;
}

}  // namespace weir::cli
