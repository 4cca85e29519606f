#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cli/session.hpp"
#include "weir/batch.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {

// Enough for a write to pay, and little enough to stay in the processor's cache.
constexpr std::size_t print_bytes = std::size_t{256} << 10;

// Turns escaping on if stdout is a terminal.
FormatOptions for_stdout(FormatOptions format);

// "record 4959.../2 of orders shardId-000000000000"
std::string record_name(const Batch& batch, const Record& record);

// Gathers formatted records for stdout. One thread at a time.
class Printer {
 public:
  // Gets each record that the format refuses, with the reason.
  using Refused = std::function<void(const Batch&, const Record&, std::string_view)>;

  Printer(FormatOptions format, Session& session, Refused refused);

  // The batch must last until the next one begins.
  void begin(const Batch& batch);
  void add(const Record& record);
  bool full() const { return buffer_.size() >= print_bytes; }
  // Throws as `print` does.
  void flush();

 private:
  RecordFormat format_;
  Session& session_;
  Refused refused_;
  const Batch* batch_ = nullptr;
  std::string buffer_;
  std::uint64_t faults_ = 0;
};

}  // namespace weir::cli
