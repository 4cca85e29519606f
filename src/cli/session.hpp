#pragma once

#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "weir/log.hpp"

namespace weir::cli {

// What every command gets: the request to stop, and stderr. Any thread may call once the flags are parsed.
class Session {
 public:
  Session();

  void add_log_flags(Command& command);

  Signals& signals() { return signals_; }
  std::stop_token stop() const { return signals_.stop(); }

  LogCallback log_callback();
  void log(const LogEntry& entry);
  void warn(std::string_view message) { log({.level = LogLevel::warning, .message = message}); }
  void error(std::string_view message) { log({.level = LogLevel::error, .message = message}); }
  // A summary or a hint, which --quiet hides.
  void note(std::string_view message);
  void write_line(std::string_view line);
  // Asks on the terminal. Without one it throws UsageError, which names --yes.
  bool confirm(std::string_view question);

  // Whether a person watches stderr.
  bool shows_progress() const;
  // Keeps one line below the log. Empty text removes it.
  void set_status(std::string_view text);

 private:
  Signals signals_;
  LogCallback log_json_;
  LogLevel level_ = LogLevel::warning;
  bool json_ = false;
  bool quiet_ = false;
  std::mutex mutex_;
  std::string status_;
};

// Keeps the status line up to date while it lives, if anyone is watching. `text` runs on a thread of its own.
class Progress {
 public:
  Progress(Session& session, std::function<std::string()> text);

 private:
  std::jthread thread_;
};

}  // namespace weir::cli
