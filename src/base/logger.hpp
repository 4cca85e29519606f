#pragma once

#include <string>
#include <string_view>

#include "weir/log.hpp"

namespace weir {

// Sends entries to the application's callback, each marked with one stream and shard.
class Logger {
 public:
  explicit Logger(LogCallback callback = {});

  Logger about(std::string_view stream, std::string_view shard = {}) const;

  void debug(std::string_view message) const { log(LogLevel::debug, message); }
  void info(std::string_view message) const { log(LogLevel::info, message); }
  void warning(std::string_view message) const { log(LogLevel::warning, message); }
  void error(std::string_view message) const { log(LogLevel::error, message); }
  void log(LogLevel level, std::string_view message) const;

 private:
  LogCallback callback_;
  std::string stream_;
  std::string shard_;
};

}  // namespace weir
