#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <utility>

namespace weir::test {

Process::Process(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  std::vector<std::string> words{"env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  int input[2], output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
    throw std::runtime_error{"no pipes left"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  const int error = posix_spawnp(&pid_, "env", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  if (error != 0) throw std::runtime_error{"cannot start " + command.front()};
  input_ = input[1];
  output_ = fdopen(output[0], "r");
}

Process::~Process() {
  if (pid_ != 0) {
    signal(SIGKILL);
    close(input_);
    waitpid(pid_, nullptr, 0);
  }
  std::fclose(output_);
}

std::optional<std::string> Process::read_line() {
  std::string line;
  for (int c = 0; (c = std::fgetc(output_)) != EOF; line += static_cast<char>(c)) {
    if (c == '\n') return line;
  }
  return line.empty() ? std::nullopt : std::optional{line};
}

void Process::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

int Process::wait() {
  if (pid_ == 0) throw std::logic_error{"the process was already waited for"};
  close(std::exchange(input_, -1));
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string output_of(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  Process process{command, environment};
  std::string output;
  while (const auto line = process.read_line()) output += *line + "\n";
  if (process.wait() != 0) throw std::runtime_error{command.front() + " failed after printing: " + output};
  return output;
}

}  // namespace weir::test
