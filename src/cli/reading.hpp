#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/session.hpp"
#include "weir/read_options.hpp"
#include "weir/read_statistics.hpp"
#include "weir/record_format.hpp"

// What `tail` and `consume` have in common.
namespace weir::cli {

struct ReadingFlags {
  std::vector<std::string> streams;
  std::optional<Position> from;
  ReadOptions options;
  FormatOptions format;
  bool progress = false;
};

void add_format_flags(Command& command, FormatOptions& format);
void add_reading_flags(Command& command, ReadingFlags& flags, std::string_view default_start);

// Throws UsageError if `--until` is at or before the start.
void check_bound(const ReadOptions& options, const Position& start);

// Shows the records, the rate and, on a bounded read, the time left.
Progress read_progress(Session& session, const ReadOptions& options,
                       std::function<ReadStatistics()> statistics);
// The same, unless the records or the end of a pipeline may be writing to the terminal too.
std::optional<Progress> stdout_progress(Session& session, const ReadingFlags& flags,
                                        std::function<ReadStatistics()> statistics);

}  // namespace weir::cli
