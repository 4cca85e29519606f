#include "cli/record_input.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "cli/values.hpp"

namespace weir::cli {
namespace {

using Member = sink::JsonParser::Member;

// What the json format says about a record that has no bearing on writing it again.
constexpr std::string_view remarks[] = {
    "stream", "shard_id", "sequence_number", "sub_sequence_number", "arrival_time", "fault", "error"};

std::string not_a_record(std::string_view why) {
  return cat("not a record as --format json prints it (", why,
             "); to send each line as it is, use --format raw with --key-field NAME");
}

}  // namespace

void add_input_flags(Command& command, InputFlags& flags, const std::string& default_format) {
  flags.format = default_format;
  command.argument("FILE", "Each non-blank line is a record (default: stdin)", into(flags.files))
      .required(false)
      .repeated();
  command.option("--key", "K", "One partition key for all records", into(flags.key));
  command.option("--key-field", "NAME", "Take each key from this member of a JSON payload; a.b goes deeper",
                 into(flags.key_field));
  command
      .option("--format", "F",
              cat("raw: the line is the payload. json: as tail --format json prints (default ",
                  default_format, ")"),
              into(flags.format))
      .one_of({"raw", "json"});
}

std::vector<std::string> input_files(const InputFlags& flags) {
  if (!flags.key.empty() && !flags.key_field.empty()) throw UsageError{"use --key or --key-field, not both"};
  if (flags.files.empty()) return {"-"};
  for (const std::string& path : flags.files) {
    if (path == "-") continue;
    if (access(path.c_str(), R_OK) != 0) sink::throw_errno("read", path);
    if (std::filesystem::is_directory(path))
      throw Error{
          ErrorCode::io, "it is a directory; name the files in it", {.resource = path, .action = "read"}};
  }
  return flags.files;
}

std::expected<PutEntry, std::string> RecordInput::read(const Line& line) {
  if (line.too_long) return std::unexpected{cat("the line is longer than ", size_text(max_line_bytes))};
  PutEntry entry{.data = line.text};
  Problem problem = json_ ? read_json(line.text, entry) : std::nullopt;
  if (!problem && !flags_.key_field.empty()) problem = read_key_field(entry);
  if (problem) return std::unexpected{std::move(*problem)};
  if (!flags_.key.empty()) entry.partition_key = flags_.key;
  // A new key would not move a record that kept its old place.
  if (!flags_.key.empty() || !flags_.key_field.empty()) entry.explicit_hash_key.reset();
  return entry;
}

std::string_view RecordInput::remark(std::string_view name) {
  return line_parser_.find(name).value_or(Member{}).text;
}

RecordInput::Problem RecordInput::read_json(std::string_view text, PutEntry& entry) {
  if (const auto reason = line_parser_.parse(text)) return not_a_record(*reason);
  int payloads = 0;
  for (const Member& member : line_parser_.members()) {
    if (member.name == "data" || member.name == "data_base64") ++payloads;
    if (auto problem = read_member(member, entry)) return problem;
  }
  if (payloads != 1) return not_a_record("it needs one of data and data_base64");
  return std::nullopt;
}

RecordInput::Problem RecordInput::read_member(const Member& member, PutEntry& entry) {
  if (std::ranges::contains(remarks, member.name)) return std::nullopt;
  if (member.name == "data") {
    entry.data = member.text;
  } else if (member.name == "partition_key") {
    entry.partition_key = member.text;
  } else if (member.name == "data_base64") {
    auto bytes = from_base64(member.text);
    if (!bytes) return "data_base64 is not base64";
    entry.data = decoded_data_ = std::move(*bytes);
  } else if (member.name == "explicit_hash_key") {
    entry.explicit_hash_key = HashKey::parse(member.text);
    if (!entry.explicit_hash_key) return "explicit_hash_key is not a decimal string below 2^128";
  } else {
    // Ignoring it would store a part of the line as if that were all.
    return not_a_record(cat("it has the member '", member.name.substr(0, 40), "'"));
  }
  if (member.kind != Member::Kind::string) return not_a_record(cat(member.name, " is not a string"));
  return std::nullopt;
}

RecordInput::Problem RecordInput::read_key_field(PutEntry& entry) {
  const std::string& name = flags_.key_field;
  if (const auto reason = payload_parser_.parse(entry.data))
    return cat("no key field '", name, "': ", *reason);
  const auto member = payload_parser_.find(name);
  if (!member) return cat("the key field '", name, "' is missing");
  if (member->text.empty()) return cat("the key field '", name, "' is empty, or not a string or a number");
  entry.partition_key = member->text;
  return std::nullopt;
}

}  // namespace weir::cli
