#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/commands.hpp"
#include "cli/filter.hpp"
#include "cli/reading.hpp"
#include "cli/record_input.hpp"
#include "cli/values.hpp"
#include "weir/aggregation.hpp"

namespace weir::cli {
namespace {

struct DeaggregateFlags {
  InputFlags input{.format = "json"};
  FormatOptions output{.format = "json"};
  bool skip_digest = false;
};

// Takes a file of JSON lines, each a record or an event, or of one event over many lines.
class Unpacker {
 public:
  Unpacker(const DeaggregateFlags& flags, Filter& filter) : flags_{flags}, filter_{filter} {}

  void read(const std::string& path) {
    bool first = true;
    filter_.read(path, [&](const Line& line) {
      if (std::exchange(first, false) && starts_document(line.text)) in_document_ = true;
      in_document_ ? extend_document(line) : read_line(line);
    });
    if (in_document_) end_document();
  }

 private:
  static bool starts_document(std::string_view text) {
    const std::size_t last = text.find_last_not_of(" \t");
    return last != std::string_view::npos && std::string_view{"{[,:"}.contains(text[last]);
  }

  void extend_document(const Line& line) {
    too_long_ = too_long_ || line.too_long || document_.size() + line.text.size() > max_line_bytes;
    if (!too_long_) document_.append(line.text).push_back('\n');
  }

  void end_document() {
    try {
      if (too_long_)
        throw Error{ErrorCode::limit_exceeded, cat("the event is larger than ", size_text(max_line_bytes))};
      read_events(document_);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::io) throw;
      filter_.reject(
          cat(error.what(), "; a file holds one event, or one on each line as 'jq -c .' writes them"));
    }
  }

  void read_line(const Line& line) {
    const auto entry = input_.read(line);
    if (entry) return read_record(*entry);
    const bool meant_as_record =
        line.too_long || line.text.contains("\"partition_key\"") || line.text.contains("\"data_base64\"");
    if (meant_as_record) throw Error{ErrorCode::bad_data, entry.error().substr(0, entry.error().find("; "))};
    read_events(line.text);
  }

  void read_record(const PutEntry& entry) {
    filter_.set_source(input_.remark("stream"), input_.remark("shard_id"));
    const std::string hash_key = entry.explicit_hash_key ? entry.explicit_hash_key->to_string() : "";
    const std::string sequence{input_.remark("sequence_number")};
    if (std::max(sequence.size(), entry.partition_key.size()) > UINT16_MAX)
      throw Error{ErrorCode::limit_exceeded, "its key or its sequence number is longer than 64 KiB"};
    const std::string_view time = input_.remark("arrival_time");
    const Timestamp arrival = time.empty() ? Timestamp{} : parse_iso8601(time).value_or(Timestamp{});
    unpack(Record{{.data = entry.data,
                   .partition_key = entry.partition_key,
                   .explicit_hash_key = hash_key,
                   .sequence_number = sequence,
                   .arrival_time = arrival,
                   .sub_sequence_number =
                       parse_number<std::uint32_t>(input_.remark("sub_sequence_number")).value_or(0)}});
  }

  void read_events(std::string_view json) {
    for (const EventRecord& event : read_event(json)) {
      filter_.set_source(event.stream_arn.substr(event.stream_arn.find('/') + 1), event.shard_id);
      unpack(event.record());
    }
  }

  // A damaged aggregate is reported, and passed on whole with its fault.
  void unpack(const Record& stored) {
    const auto write = [this](const Record& record) { filter_.write(record); };
    try {
      deaggregate(stored, write, {.check_digest = !flags_.skip_digest});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_data) throw;
      filter_.reject(error.what());
      deaggregate(stored, write, {.check_digest = !flags_.skip_digest, .keep_invalid = true});
    }
  }

  const DeaggregateFlags& flags_;
  Filter& filter_;
  RecordInput input_{flags_.input};
  bool in_document_ = false;
  bool too_long_ = false;
  std::string document_;
};

int unpack_files(const DeaggregateFlags& flags, Session& session) {
  Filter filter{session, flags.output};
  for (const std::string& path : input_files(flags.input)) Unpacker{flags, filter}.read(path);
  return filter.finish();
}

}  // namespace

Command deaggregate_command() {
  Command command{"deaggregate",
                  "Unpack the KPL aggregates in JSON lines of records, or in event JSON, offline"};
  command.examples = {"weir deaggregate lambda-event.json",
                      "weir tail orders --no-deaggregate --format json | weir deaggregate --format raw"};
  DeaggregateFlags& flags = command.runs(unpack_files);
  command
      .argument("FILE", "Records, a Lambda or Firehose event, or a GetRecords reply (default: stdin)",
                into(flags.input.files))
      .required(false)
      .repeated();
  add_format_flags(command, flags.output);
  command.flag("--no-digest-check", "Unpack an aggregate even if its MD5 is wrong", flags.skip_digest);
  return command;
}

}  // namespace weir::cli
