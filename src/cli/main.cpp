#include <exception>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "cli/terminal.hpp"
#include "weir/error.hpp"

namespace weir::cli {
namespace {

void add_log_flags(Command& command, Session& session) {
  if (command.run) session.add_log_flags(command);
  for (Command& child : command.subcommands) add_log_flags(child, session);
}

int run(int argc, const char* const* argv, Session& session, Invocation& invocation) {
  Command root{"weir", "weir reads, writes and runs Amazon Kinesis streams."};
  root.subcommands = {demo_command(),      serve_command(),       stream_command(), produce_command(),
                      tail_command(),      consume_command(),     group_command(),  multilang_command(),
                      aggregate_command(), deaggregate_command(), doctor_command(), completion_command(root)};
  root.examples = {"weir demo", "weir produce orders orders.jsonl --key-field customer",
                   "weir tail orders --from 15m --until now",
                   "weir consume orders --group archive --to ./archive", "weir consume --help"};
  add_log_flags(root, session);
  parse_command_line(root, argc, argv, invocation);
  if (invocation.command != nullptr) return invocation.command->run(session);
  print(invocation.text);
  return exit_done;
}

// The library cannot know of the commands and options that help.
std::string_view next_step(const Error& error) {
  switch (error.code()) {
    case ErrorCode::not_found:
      return error.action() == "kinesis:DescribeStreamSummary"
                 ? "\nCheck the name and the region; 'weir stream list' shows the streams."
                 : "";
    case ErrorCode::credentials:
    case ErrorCode::access_denied:
      return "\n'weir doctor STREAM' checks the credentials and prints the IAM policy needed.";
    case ErrorCode::configuration:
      return error.cause().contains("region")
                 ? "\nUse --region, or --endpoint URL for a local server such as 'weir serve'."
                 : "";
    default:
      return "";
  }
}

int run_and_report(int argc, const char* const* argv) {
  Session session;
  Invocation invocation;
  try {
    return run(argc, argv, session, invocation);
  } catch (const UsageError& error) {
    session.error(cat(error.what(), "\nSee '", invocation.path, " --help'."));
    return exit_usage;
  } catch (const BrokenPipe&) {
    return exit_done;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled && session.stop().stop_requested()) return exit_done;
    session.error(cat(error.what(), next_step(error)));
    const bool refused_here =
        error.code() == ErrorCode::invalid_argument && error.context().service_code.empty();
    return refused_here ? exit_usage : exit_failed;
  } catch (const std::exception& error) {
    session.error(error.what());
    return exit_failed;
  }
}

}  // namespace
}  // namespace weir::cli

int main(int argc, char** argv) { return weir::cli::run_and_report(argc, argv); }
