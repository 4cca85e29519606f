#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cli/dead_letters.hpp"
#include "cli/session.hpp"
#include "weir/consumer.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {

struct ExecOptions {
  std::string command;  // For the shell. Nothing from a record is ever put into it.
  std::string group;
  FormatOptions format;
  RunOptions run;
  std::optional<std::chrono::milliseconds> timeout;
  std::chrono::milliseconds stop_timeout{};  // How long a running command has after a stop request.
};

// Runs the command on each batch until the consumer ends. `dead_letters` may be null.
void exec_batches(Consumer& consumer, const ExecOptions& options, DeadLetters* dead_letters,
                  Session& session);

}  // namespace weir::cli
