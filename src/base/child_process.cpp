#include "base/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/text.hpp"
#include "weir/error.hpp"

namespace weir {
namespace {

constexpr int stop_check_ms = 50;
constexpr unsigned close_range_on_exec = 1U << 2;  // CLOSE_RANGE_CLOEXEC

[[noreturn]] void throw_cannot_run(const std::string& program, int number) {
  const bool passing = number == EAGAIN || number == ENOMEM || number == EMFILE || number == ENFILE;
  throw Error{passing ? ErrorCode::io : ErrorCode::configuration,
              cat("cannot run \"", program, "\": ", std::generic_category().message(number))};
}

struct Pipe {
  explicit Pipe(const std::string& program) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_cannot_run(program, errno);
    read = Descriptor{ends[0]};
    write = Descriptor{ends[1]};
  }

  Descriptor read;
  Descriptor write;
};

// Blocks signals on this thread for as long as it lives.
class SignalBlock {
 public:
  explicit SignalBlock(const sigset_t& signals) { ::pthread_sigmask(SIG_BLOCK, &signals, &before_); }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> with_own_environment(const std::vector<std::string>& added) {
  std::vector<std::string> all = added;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view name = setting.substr(0, setting.find('=') + 1);
    if (std::ranges::none_of(added, [&](const auto& own) { return own.starts_with(name); }))
      all.emplace_back(setting);
  }
  return all;
}

struct Launch {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int input = -1;
  int output = -1;
  int failure = -1;  // Gets errno if the program cannot be run.
  bool own_group = true;
  pid_t parent = ::getpid();
};

// Shares the parent's memory, so it makes system calls only.
[[noreturn]] void become(const Launch& launch) {
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  if (launch.own_group) ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != launch.parent) ::_exit(127);
  ::dup2(launch.input, STDIN_FILENO);
  if (launch.output >= 0) ::dup2(launch.output, STDOUT_FILENO);
  ::syscall(SYS_close_range, 3U, ~0U, close_range_on_exec);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execvpe(launch.arguments[0], launch.arguments.data(), launch.environment.data());
  const int number = errno;
  ::_exit(::write(launch.failure, &number, sizeof number) < 0 ? 126 : 127);
}

// posix_spawn cannot ask for a signal at the parent's death, and fork would copy our page tables.
[[gnu::noinline]] pid_t spawn(const Launch& launch) {
  const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid == 0) become(launch);
  return pid;
}

std::optional<std::size_t> moved(ssize_t count, int error) {
  if (count > 0) return count;
  if (count < 0 && (error == EAGAIN || error == EINTR)) return 0;
  return std::nullopt;
}

void wait_briefly(int descriptor, short events) {
  pollfd watched{descriptor, events, 0};
  ::poll(&watched, 1, stop_check_ms);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

ChildProcess::ChildProcess(const Options& options) {
  const std::string& program = options.command.at(0);
  const std::vector<std::string> environment = with_own_environment(options.environment);
  Pipe input{program};
  Pipe output{program};
  Pipe failure{program};
  {
    sigset_t all;
    ::sigfillset(&all);
    const SignalBlock block{all};  // No handler of ours may run in the child.
    pid_ = spawn({pointers_to(options.command), pointers_to(environment), input.read.get(),
                  options.capture_output ? output.write.get() : -1, failure.write.get(), options.own_group});
    if (pid_ < 0) throw_cannot_run(program, errno);
    failure.write = Descriptor{};
    if (int number = 0; ::read(failure.read.get(), &number, sizeof number) > 0) {
      ::waitpid(pid_, nullptr, 0);
      throw_cannot_run(program, number);
    }
  }
  input_ = std::move(input.write);
  output_ = std::move(output.read);
  exit_ = Descriptor{static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0))};
  ::fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
}

ChildProcess::~ChildProcess() {
  signal_group(SIGKILL);
  ::kill(pid_, SIGKILL);  // It may not be in a group of its own.
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<std::size_t> ChildProcess::write_some(std::string_view bytes) {
  if (bytes.empty()) return 0;
  // The library may not change how the process handles SIGPIPE, so the signal is held and then taken back.
  sigset_t broken_pipe;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  const SignalBlock block{broken_pipe};
  const ssize_t count = ::write(input_.get(), bytes.data(), bytes.size());
  const int error = errno;
  if (const timespec no_wait{}; count < 0 && error == EPIPE) ::sigtimedwait(&broken_pipe, nullptr, &no_wait);
  return moved(count, error);
}

std::optional<std::size_t> ChildProcess::read_some(std::span<char> buffer) {
  const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
  return moved(count, errno);
}

bool ChildProcess::write_all(std::string_view bytes, std::stop_token stop) {
  while (!bytes.empty() && !stop.stop_requested()) {
    const auto count = write_some(bytes);
    if (!count || (*count == 0 && status())) return false;
    bytes.remove_prefix(*count);
    if (*count == 0) wait_briefly(input_.get(), POLLOUT);
  }
  return bytes.empty();
}

std::optional<int> ChildProcess::status() const {
  siginfo_t ended{};
  // It fails only where the process ignores SIGCHLD, which discards the status.
  if (::waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return 255;
  if (ended.si_pid == 0) return std::nullopt;
  return ended.si_code == CLD_EXITED ? ended.si_status : 128 + ended.si_status;
}

std::optional<int> ChildProcess::wait(std::stop_token stop, std::optional<Duration> limit) const {
  const Instant deadline = limit ? std::chrono::steady_clock::now() + *limit : Instant::max();
  while (!status() && !stop.stop_requested() && std::chrono::steady_clock::now() < deadline) {
    wait_briefly(exit_.get(), POLLIN);
  }
  return status();
}

void ChildProcess::signal_group(int number) const { ::kill(-pid_, number); }

}  // namespace weir
