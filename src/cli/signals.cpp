#include "cli/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <system_error>

#include "base/time.hpp"
#include "cli/command.hpp"

namespace weir::cli {
namespace {

enum class Event : char { none, signal, watch_stdout, finish };

// Tools such as `timeout` signal the process and then its group, which is one request and not two.
constexpr Duration echo_window = 500ms;

int events[2];  // A pipe to the watching thread. It stays open, because a signal can come at any time.

void send(Event event) {
  const int saved = errno;
  [[maybe_unused]] const auto sent = write(events[1], &event, 1);
  errno = saved;
}

void handle(int number) {
  if (number == SIGINT || number == SIGTERM) send(Event::signal);
}

[[noreturn]] void give_up(std::string_view message, int status) {
  pollfd error_output{.fd = STDERR_FILENO, .events = POLLOUT};
  if (status != exit_done && poll(&error_output, 1, 0) == 1) {
    [[maybe_unused]] const auto sent = write(STDERR_FILENO, message.data(), message.size());
  }
  _exit(status);
}

}  // namespace

Signals::Signals() {
  // Or the pipe would take the number of a standard stream that is closed. Writing to one still fails.
  while (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0 ||
         fcntl(STDERR_FILENO, F_GETFD) < 0) {
    if (open("/dev/null", O_RDONLY) < 0) break;
  }
  if (pipe2(events, O_CLOEXEC) != 0) throw std::system_error{errno, std::generic_category(), "pipe"};
  struct sigaction action{};
  action.sa_handler = handle;
  action.sa_flags = SA_RESTART;
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ}) {
    sigaction(number, &action, nullptr);
    sigaddset(&handled, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
  watcher_ = std::thread{[this] { watch(); }};
}

Signals::~Signals() {
  send(Event::finish);
  watcher_.join();
}

void Signals::limit_stop(std::chrono::milliseconds limit, int status) {
  overdue_status_ = status;
  limit_millis_ = static_cast<int>(std::min<std::int64_t>(limit.count(), INT_MAX));
}

void Signals::stop_when_stdout_closes() { send(Event::watch_stdout); }

void Signals::watch() {
  pollfd watched[] = {{.fd = events[0], .events = POLLIN}, {.fd = -1, .events = 0}};
  std::optional<Instant> first_signal;
  while (true) {
    const int ready = poll(watched, 2, first_signal ? limit_millis_.load() : -1);
    if (ready < 0) continue;
    if (ready == 0)
      give_up("weir: error: could not stop in time; is the output still read?\n", overdue_status_);
    if (watched[1].revents != 0) {
      watched[1].fd = -1;
      stdout_closed_ = true;
      stop_.request_stop();
    }
    Event event = Event::none;
    if (watched[0].revents == 0 || read(events[0], &event, 1) != 1) continue;
    if (event == Event::finish) return;
    if (event == Event::watch_stdout) watched[1].fd = STDOUT_FILENO;
    if (event != Event::signal) continue;
    const Instant now = std::chrono::steady_clock::now();
    if (!first_signal) first_signal = now;
    if (now - *first_signal > echo_window) give_up("weir: error: ended by a second signal\n", exit_failed);
    stop_.request_stop();
  }
}

}  // namespace weir::cli
