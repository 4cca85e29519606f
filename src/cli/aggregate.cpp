#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/filter.hpp"
#include "cli/record_input.hpp"
#include "cli/values.hpp"
#include "weir/aggregation.hpp"

namespace weir::cli {
namespace {

struct AggregateFlags {
  InputFlags input;
  AggregatorOptions options;
};

std::vector<HashRange> read_open_ranges(const std::string& path) {
  std::string text;
  for (LineReader lines{path, {}, {.max_bytes = max_line_bytes}}; const auto line = lines.next();)
    text += line->text;
  const Json shards = value_or_throw(Json::parse(text));
  std::vector<HashRange> ranges;
  for (const Json& shard : shards.items()) {
    const auto first = HashKey::parse(shard["starting_hash_key"].text());
    const auto last = HashKey::parse(shard["ending_hash_key"].text());
    if (first && last && shard["open"].boolean() == true) ranges.push_back({*first, *last});
  }
  if (ranges.empty())
    throw UsageError{"it lists no open shard; make it with: weir stream shards NAME --json"};
  return ranges;
}

int aggregate(const AggregateFlags& flags, Session& session) {
  const auto files = input_files(flags.input);
  if (flags.input.format == "raw" && flags.input.key.empty() && flags.input.key_field.empty())
    throw UsageError{"each member of an aggregate needs a key, so --format raw needs --key or --key-field"};
  Filter filter{session, {.format = "json"}};
  Aggregator aggregator{
      [&](const Aggregate& packed) {
        const std::string hash_key = packed.explicit_hash_key.to_string();
        filter.write(Record{
            {.data = packed.data, .partition_key = packed.partition_key, .explicit_hash_key = hash_key}});
      },
      flags.options};
  RecordInput input{flags.input};
  for (const std::string& path : files) {
    filter.read(path, [&](const Line& line) {
      const auto entry = input.read(line);
      if (!entry) throw Error{ErrorCode::bad_data, entry.error()};
      aggregator.add(*entry);
    });
  }
  aggregator.flush();
  return filter.finish();
}

}  // namespace

Command aggregate_command() {
  Command command{"aggregate", "Pack JSON lines of records into KPL aggregates, offline"};
  command.examples = {"weir aggregate records.jsonl | weir produce orders --format json",
                      "weir aggregate orders.jsonl --format raw --key-field customer"};
  AggregateFlags& flags = command.runs(aggregate);
  add_input_flags(command, flags.input, "json");
  command.option("--max-size", "SIZE", "Of an aggregate, with its key (default 1MiB)",
                 into(flags.options.max_bytes, parse_size));
  command.option(
      "--shards-file", "FILE",
      "From 'stream shards --json'. Keys of one shard then share aggregates; otherwise each key has its own",
      into(flags.options.shard_ranges, read_open_ranges));
  return command;
}

}  // namespace weir::cli
