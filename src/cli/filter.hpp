#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cli/line_reader.hpp"
#include "cli/session.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {

// What the offline commands share: lines in, records out, and a bad line reported without ending the run.
class Filter {
 public:
  Filter(Session& session, const FormatOptions& format);

  // An Error from `on_line` rejects that line, unless it is a failure to write.
  void read(const std::string& path, const std::function<void(const Line&)>& on_line);
  // Reports against the line last read, or against the whole file once that has ended.
  void reject(std::string_view cause);

  void set_source(std::string_view stream, std::string_view shard_id) {
    format_.set_source(stream, shard_id);
  }
  void write(const Record& record);
  // Returns the exit status.
  int finish();

 private:
  void flush();

  Session& session_;
  RecordFormat format_;
  std::string buffer_;
  std::string file_;
  std::uint64_t line_ = 0;
  std::uint64_t rejected_ = 0;
};

}  // namespace weir::cli
