#include <poll.h>

#include "aws/credential_sources.hpp"
#include "base/child_process.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t max_output_bytes = std::size_t{1} << 20;
constexpr int stop_check_ms = 50;

[[noreturn]] void refuse_process(std::string_view cause, ErrorCode code = ErrorCode::credentials) {
  throw Error{code, cat("the profile's credential_process ", cause)};
}

// Appends what the child has printed so far. Returns false once it has closed its output.
bool read_available(ChildProcess& child, std::string& output) {
  char block[4096];
  for (;;) {
    const auto count = child.read_some(block);
    if (count.value_or(0) == 0) return count.has_value();
    output.append(block, *count);
    if (output.size() > max_output_bytes) refuse_process("printed more than 1 MiB");
  }
}

}  // namespace

std::string run_credential_process(const SourceContext& context, const std::string& command) {
  const auto limit = context.settings.options.call_timeout;
  const Instant deadline = std::chrono::steady_clock::now() + limit;
  // It stays in our process group, so that it can ask for a password on the terminal.
  ChildProcess child{{.command = {"/bin/sh", "-c", command}, .capture_output = true, .own_group = false}};
  child.close_input();
  std::string output;
  for (;;) {
    const std::optional<int> status = child.status();
    const bool open = read_available(child, output);
    if (status == 0) return output;
    if (status) refuse_process(cat("exited with status ", *status));
    if (context.stop.stop_requested()) refuse_process("was cancelled", ErrorCode::cancelled);
    if (std::chrono::steady_clock::now() > deadline)
      refuse_process(cat("did not end within ", to_text(limit)), ErrorCode::timeout);
    pollfd events[] = {{open ? child.output_descriptor() : -1, POLLIN, 0},
                       {child.exit_descriptor(), POLLIN, 0}};
    poll(events, std::size(events), stop_check_ms);
  }
}

}  // namespace weir::aws
