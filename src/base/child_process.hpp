#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"

namespace weir {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// A program in a process group of its own, so that a terminal's signals reach only us. It shares our stderr.
//
// Destruction kills the whole group. The program is also killed when the thread that started it ends, which
// leaves no orphan even after kill -9. One thread uses it at a time.
class ChildProcess {
 public:
  struct Options {
    std::vector<std::string> command;      // The first word is looked up in PATH.
    std::vector<std::string> environment;  // NAME=VALUE, over our own.
    bool capture_output = false;           // Otherwise it shares our stdout.
    bool own_group = true;  // Without one it can prompt on the terminal, and gets the terminal's signals.
  };

  // Throws Error: ErrorCode::configuration if the program cannot be run, ErrorCode::io for want of resources.
  explicit ChildProcess(const Options& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // These never wait. They give the count of bytes moved, or nothing once the child has closed its end.
  std::optional<std::size_t> write_some(std::string_view bytes);
  std::optional<std::size_t> read_some(std::span<char> buffer);
  // Returns false if the child closed its input, or a stop was requested, before all was written.
  bool write_all(std::string_view bytes, std::stop_token stop);
  void close_input() { input_ = Descriptor{}; }

  // The exit status, or 128 plus the signal that ended it. Empty while it runs.
  std::optional<int> status() const;
  // As `status`, once the child has ended, a stop was requested or the time is up.
  std::optional<int> wait(std::stop_token stop, std::optional<Duration> limit = {}) const;
  void signal_group(int number) const;

  // For poll. The last becomes readable at exit; it is -1 before Linux 5.3.
  int input_descriptor() const { return input_.get(); }
  int output_descriptor() const { return output_.get(); }
  int exit_descriptor() const { return exit_.get(); }

 private:
  pid_t pid_ = 0;  // Not reaped before destruction, so the number cannot pass to another process.
  Descriptor input_;
  Descriptor output_;
  Descriptor exit_;
};

}  // namespace weir
