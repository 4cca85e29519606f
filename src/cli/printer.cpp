#include "cli/printer.hpp"

#include <unistd.h>

#include <bit>

#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"

namespace weir::cli {

FormatOptions for_stdout(FormatOptions format) {
  format.for_terminal = isatty(STDOUT_FILENO) == 1;
  return format;
}

std::string record_name(const Batch& batch, const Record& record) {
  return cat("record ", position_text(position_after(record)), " of ", batch.stream(), " ", batch.shard_id());
}

Printer::Printer(FormatOptions format, Session& session, Refused refused)
    : format_{for_stdout(std::move(format))}, session_{session}, refused_{std::move(refused)} {}

void Printer::begin(const Batch& batch) {
  batch_ = &batch;
  format_.set_source(batch.stream(), batch.shard_id());
}

void Printer::add(const Record& record) {
  if (const auto reason = format_.append(buffer_, record)) return refused_(*batch_, record, *reason);
  // Ever more rarely, as a wrong --decompress would fault every record.
  if (record.fault() != RecordFault::none && std::has_single_bit(++faults_)) {
    session_.warn(cat(record_name(*batch_, record), " cannot be decoded (", to_string(record.fault()),
                      ") and is printed as stored; ", with_commas(faults_), " so far"));
  }
}

void Printer::flush() {
  print(buffer_);
  buffer_.clear();
}

}  // namespace weir::cli
