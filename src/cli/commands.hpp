#pragma once

#include "cli/command.hpp"

// Each is defined in the file of its name.
namespace weir::cli {

Command demo_command();
Command serve_command();
Command stream_command();
Command produce_command();
Command tail_command();
Command consume_command();
Command group_command();
Command multilang_command();
Command aggregate_command();
Command deaggregate_command();
Command doctor_command();
// `root` must outlive the command.
Command completion_command(const Command& root);

}  // namespace weir::cli
