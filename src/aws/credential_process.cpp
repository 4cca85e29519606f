#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "aws/credential_sources.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t max_output_bytes = std::size_t{1} << 20;
constexpr auto check_interval = 20ms;

[[noreturn]] void refuse(std::string_view cause, ErrorCode code = ErrorCode::credentials) {
  throw Error{code, cat("the profile's credential_process ", cause)};
}

// A shell with a pipe on its stdout. It is killed if it has not ended by the time this is destroyed.
class Shell {
 public:
  Shell(const std::string& command, const Environment& environment) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) refuse(cat("cannot start: ", std::generic_category().message(errno)));
    output_ = ends[0];
    const int error = spawn(command, environment, ends[1]);
    close(ends[1]);
    if (error == 0) return;
    close(output_);
    refuse(cat("cannot start: ", std::generic_category().message(error)));
  }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  ~Shell() {
    close(output_);
    if (pid_ != 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  // Appends what comes within the time, and says whether anything came.
  bool read_into(std::string& text, std::chrono::milliseconds wait) {
    pollfd readable{.fd = at_end_ ? -1 : output_, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(wait.count())) <= 0) return false;
    char block[4096];
    const ssize_t count = read(output_, block, sizeof block);
    at_end_ = count == 0;
    if (count > 0) text.append(block, static_cast<std::size_t>(count));
    if (text.size() > max_output_bytes) refuse("printed more than 1 MiB");
    return count > 0;
  }

  // Empty while it runs. An application that reaps all children hides the status, which then reads as 0.
  std::optional<int> exit_status() {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
    pid_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

 private:
  int spawn(const std::string& command, const Environment& environment, int output) {
    std::vector<std::string> settings;
    for (const auto& [name, value] : environment.variables()) settings.push_back(cat(name, "=", value));
    std::vector<char*> variables(settings.size() + 1);
    std::ranges::transform(settings, variables.begin(), [](std::string& one) { return one.data(); });
    const char* arguments[] = {"sh", "-c", command.c_str(), nullptr};

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    // Our own stdin can be the user's records. A helper that prompts uses the terminal.
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error =
        posix_spawn(&pid_, "/bin/sh", &files, &attributes, const_cast<char**>(arguments), variables.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
  }

  pid_t pid_ = 0;
  int output_ = -1;
  bool at_end_ = false;
};

}  // namespace

std::string run_credential_process(const SourceContext& context, const std::string& command) {
  const auto limit = context.settings.options.call_timeout;
  const Instant deadline = std::chrono::steady_clock::now() + limit;
  Shell shell{command, context.settings.environment};
  std::string output;
  std::optional<int> status;
  while (!(status = shell.exit_status())) {
    if (context.stop.stop_requested()) refuse("was cancelled", ErrorCode::cancelled);
    if (std::chrono::steady_clock::now() > deadline)
      refuse(cat("did not end within ", to_text(limit)), ErrorCode::timeout);
    shell.read_into(output, check_interval);
  }
  if (*status != 0) refuse(cat("exited with status ", *status));
  while (shell.read_into(output, 0ms)) {
  }
  return output;
}

}  // namespace weir::aws
