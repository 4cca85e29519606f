#pragma once

#include <cstddef>
#include <expected>
#include <string>
#include <string_view>

#include "cli/command.hpp"
#include "cli/line_reader.hpp"
#include "sink/json_parser.hpp"
#include "weir/stream.hpp"

namespace weir::cli {

// Room for the largest record in the json format, where one byte can take six.
constexpr std::size_t max_line_bytes = std::size_t{64} << 20;

struct InputFlags {
  std::vector<std::string> files;
  std::string format;  // "raw" or "json".
  std::string key;
  std::string key_field;
};

void add_input_flags(Command& command, InputFlags& flags, const std::string& default_format);
// Checks the flags and that each file can be read, before any is used. Returns "-" for stdin if none is
// named.
std::vector<std::string> input_files(const InputFlags& flags);

// Turns lines into records.
class RecordInput {
 public:
  explicit RecordInput(const InputFlags& flags) : flags_{flags}, json_{flags.format == "json"} {}

  // The views last until the next call, and as long as the line. The error says what is wrong with the line.
  std::expected<PutEntry, std::string> read(const Line& line);
  // Another member of the json line just read. Empty if it has none of that name.
  std::string_view remark(std::string_view name);

 private:
  using Problem = std::optional<std::string>;

  Problem read_json(std::string_view text, PutEntry& entry);
  Problem read_member(const sink::JsonParser::Member& member, PutEntry& entry);
  Problem read_key_field(PutEntry& entry);

  const InputFlags& flags_;
  bool json_;
  sink::JsonParser line_parser_;
  sink::JsonParser payload_parser_;
  std::string decoded_data_;
};

}  // namespace weir::cli
