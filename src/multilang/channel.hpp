#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/child_process.hpp"
#include "base/json.hpp"
#include "weir/record.hpp"

namespace weir::multilang {

// Lines of JSON to and from one child process. No call waits.
class Channel {
 public:
  explicit Channel(const std::vector<std::string>& command);

  ChildProcess& process() { return process_; }

  void send(const Json& message);
  // The records are encoded a piece at a time, as the child reads, so they must last while `sending_records`.
  void send_records(std::span<const Record> records, std::optional<std::chrono::milliseconds> lag);
  bool sending_records() const { return sending_records_; }
  // Writes what the pipe takes.
  void flush();

  // Reads once. Returns false if nothing came.
  bool receive();
  // The next whole line that was received, valid until the next `receive`. A very long one comes in pieces.
  std::optional<std::string_view> take_line();

  // Whether the child has closed either pipe.
  bool broken() const { return broken_; }

 private:
  void encode_more();

  ChildProcess process_;
  bool broken_ = false;

  std::string output_;
  std::size_t written_ = 0;
  bool sending_records_ = false;
  std::span<const Record> unencoded_;
  std::string queued_;  // Messages that wait for the end of `output_` and of the records.

  std::string input_;
  std::size_t taken_ = 0;
};

}  // namespace weir::multilang
