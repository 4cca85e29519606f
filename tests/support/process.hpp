#pragma once

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace weir::test {

// A child process with pipes on its stdin and stdout. It is killed on destruction.
class Process {
 public:
  // `environment` holds NAME=VALUE settings to add to this process's own.
  explicit Process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Without its newline. Empty at the end of the output.
  std::optional<std::string> read_line();
  void signal(int number) const;
  // Closes stdin and returns the exit status, or 128 plus the signal that ended it.
  int wait();

 private:
  pid_t pid_ = 0;
  int input_ = -1;
  std::FILE* output_ = nullptr;
};

// The stdout of a command. Throws unless it exits with 0.
std::string output_of(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment = {});

}  // namespace weir::test
