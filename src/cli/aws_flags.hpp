#pragma once

#include "cli/command.hpp"
#include "weir/client.hpp"

namespace weir::cli {

void add_aws_flags(Command& command, ClientOptions& options);

// A client that logs to the session, which must outlive it.
Client connect(ClientOptions options, Session& session);

}  // namespace weir::cli
