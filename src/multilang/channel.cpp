#include "multilang/channel.hpp"

#include <array>

#include "base/text.hpp"

namespace weir::multilang {
namespace {

constexpr std::size_t piece_bytes = std::size_t{64} << 10;  // What a pipe holds.

// The Python library needs "action" in every object.
void append_record(std::string& out, const Record& record) {
  out += R"({"action":"record","data":")";
  append_base64(out, record.data());
  out += R"(","partitionKey":)";
  append_json_string(out, record.partition_key());
  out += R"(,"sequenceNumber":)";
  append_json_string(out, record.sequence_number());
  out += R"(,"subSequenceNumber":)";
  append(out, record.sub_sequence_number());
  out += R"(,"approximateArrivalTimestamp":)";
  append(out, record.arrival_time().time_since_epoch().count());
  out += '}';
}

}  // namespace

Channel::Channel(const std::vector<std::string>& command)
    : process_{{.command = command, .capture_output = true}} {}

void Channel::send(const Json& message) {
  message.dump_to(queued_);
  queued_ += '\n';
}

void Channel::send_records(std::span<const Record> records, std::optional<std::chrono::milliseconds> lag) {
  output_ += std::exchange(queued_, {});
  output_ += cat(R"({"action":"processRecords","millisBehindLatest":)", lag ? cat(lag->count()) : "null",
                 R"(,"records":[)", records.empty() ? "]}\n" : "");
  unencoded_ = records;
  sending_records_ = true;
}

void Channel::flush() {
  while (!broken_) {
    if (written_ == output_.size()) {
      output_.clear();
      written_ = 0;
      encode_more();
      if (output_.empty()) return;
    }
    const auto count = process_.write_some(std::string_view{output_}.substr(written_));
    broken_ = !count;
    if (count.value_or(0) == 0) return;
    written_ += *count;
  }
}

void Channel::encode_more() {
  if (unencoded_.empty()) {
    sending_records_ = false;
    output_ += std::exchange(queued_, {});
  }
  while (!unencoded_.empty() && output_.size() < piece_bytes) {
    append_record(output_, unencoded_.front());
    unencoded_ = unencoded_.subspan(1);
    output_ += unencoded_.empty() ? "]}\n" : ",";
  }
}

bool Channel::receive() {
  input_.erase(0, std::exchange(taken_, 0));
  std::array<char, 16 << 10> buffer;
  const auto count = process_.read_some(buffer);
  if (!count) broken_ = true;
  input_.append(buffer.data(), count.value_or(0));
  return count.value_or(0) > 0;
}

std::optional<std::string_view> Channel::take_line() {
  const std::string_view rest = std::string_view{input_}.substr(taken_);
  const std::size_t end = rest.find('\n');
  if (end == std::string_view::npos && rest.size() < piece_bytes) return std::nullopt;
  taken_ += end == std::string_view::npos ? rest.size() : end + 1;
  return rest.substr(0, end);
}

}  // namespace weir::multilang
