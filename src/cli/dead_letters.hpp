#pragma once

#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "cli/session.hpp"
#include "sink/files.hpp"
#include "weir/batch.hpp"
#include "weir/client.hpp"
#include "weir/producer.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {

// Keeps the records that could not be processed, in a file of JSON lines or in a stream. Any thread may call.
class DeadLetters {
 public:
  // Takes a path, "kinesis:STREAM" or a stream's ARN. Throws Error now if that cannot be written.
  DeadLetters(const Client& client, const std::string& destination, Session& session);

  // Returns once the record is stored durably, or throws Error.
  void add(const Batch& batch, const Record& record, std::string_view reason);

 private:
  void append_to_file(const Batch& batch, const Record& record, std::string_view reason);
  void put_in_stream(const Record& record);

  std::string destination_;
  Session& session_;
  std::optional<Producer> producer_;
  std::mutex mutex_;
  RecordFormat format_;
};

}  // namespace weir::cli
