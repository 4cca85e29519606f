#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "weir/record.hpp"

// Records as text. Link weir::sink.
namespace weir {

struct FormatOptions {
  // raw            The payload.
  // json           The record's fields and its payload, without loss.
  // json-value     The payload, which must be JSON, on one line.
  // json-wrapped   {"kinesis_metadata":{...},"value":PAYLOAD}
  // json-injected  The payload, which must be a JSON object, with a "kinesis_metadata" member added.
  // Or a template of json's field names, such as "{partition_key}\t{data}\n", with `unescape`'s escapes.
  std::string format = "raw";
  // Follows each record. By default a newline, or nothing after a template.
  std::optional<std::string> delimiter;
  bool for_terminal = false;  // Escapes the control characters in records.
};

// Appends records to a buffer of the caller's, and allocates nothing for each. One thread at a time.
class RecordFormat {
 public:
  // Throws ErrorCode::invalid_argument for an unknown format or field.
  explicit RecordFormat(const FormatOptions& options = {});
  RecordFormat(RecordFormat&&) noexcept;
  RecordFormat& operator=(RecordFormat&&) noexcept;
  ~RecordFormat();

  // Names where the records that follow come from.
  void set_source(std::string_view stream, std::string_view shard_id);

  // Only the three formats that parse the payload can refuse a record. They then append nothing, and return
  // the reason, which is a constant.
  [[nodiscard]] std::optional<std::string_view> append(std::string& out, const Record& record);
  // A line of the json format with an "error" member, whatever this format is.
  void append_failure(std::string& out, const Record& record, std::string_view reason);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Reads \n, \r, \t, \0, \\, \{ and \xHH. Any other escape throws ErrorCode::invalid_argument.
std::string unescape(std::string_view text);

// Escapes the control characters other than those in `keep`, and the bytes that are not UTF-8.
std::string printable(std::string_view text, std::string_view keep = {});

}  // namespace weir
