#include "cli/dead_letters.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/printer.hpp"

namespace weir::cli {
namespace {

constexpr std::string_view stream_prefix = "kinesis:";

Descriptor open_for_appending(const std::string& path) {
  return sink::open_file(path, O_RDWR | O_CREAT | O_APPEND);
}

// A crash or a full disk can leave half a line, which must not spoil the next one.
bool ends_in_mid_line(const Descriptor& file) {
  char last = '\n';
  const off_t size = lseek(file.get(), 0, SEEK_END);
  return size > 0 && pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
}

}  // namespace

DeadLetters::DeadLetters(const Client& client, const std::string& destination, Session& session)
    : destination_{destination}, session_{session} {
  const bool named = destination.starts_with(stream_prefix);
  if (named || destination.starts_with("arn:")) {
    const std::string stream = destination.substr(named ? stream_prefix.size() : 0);
    producer_.emplace(client, ProducerOptions{.stream = stream, .linger = 0ms, .record_lifetime = 15s},
                      session.stop());
  } else if (destination.contains("://")) {
    throw UsageError{"--dead-letter takes a file, kinesis:STREAM or a stream's ARN"};
  } else {
    open_for_appending(destination);
  }
}

void DeadLetters::add(const Batch& batch, const Record& record, std::string_view reason) {
  if (producer_) {
    put_in_stream(record);
  } else {
    append_to_file(batch, record, reason);
  }
  session_.warn(cat(record_name(batch, record), " went to ", destination_, ": ", reason));
}

void DeadLetters::append_to_file(const Batch& batch, const Record& record, std::string_view reason) {
  const std::lock_guard lock{mutex_};
  const Descriptor file = open_for_appending(destination_);  // Each time, as the file may be rotated.
  std::string line = ends_in_mid_line(file) ? "\n" : "";
  format_.set_source(batch.stream(), batch.shard_id());
  format_.append_failure(line, record, reason);
  sink::write_file(file, line, destination_);
  sink::sync_file(file, destination_);
}

void DeadLetters::put_in_stream(const Record& record) {
  const PutResult result =
      producer_->put_future({.partition_key = record.partition_key(), .data = record.data()}).get();
  if (!result.ok()) throw Error{*result.error};
}

}  // namespace weir::cli
