#include "base/logger.hpp"

#include <cstdio>

#include "base/text.hpp"

namespace weir {
namespace {

void print_warnings(const LogEntry& entry) {
  if (entry.level < LogLevel::warning) return;
  const std::string line =
      cat("weir: ", to_string(entry.level), ": ", entry.stream, entry.shard.empty() ? "" : " ", entry.shard,
          entry.stream.empty() ? "" : ": ", entry.message, "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

std::string_view to_string(LogLevel level) {
  constexpr std::string_view names[] = {"debug", "info", "warning", "error"};
  return names[static_cast<std::size_t>(level)];
}

Logger::Logger(LogCallback callback) : callback_{callback ? std::move(callback) : print_warnings} {}

Logger Logger::about(std::string_view stream, std::string_view shard) const {
  Logger narrowed = *this;
  narrowed.stream_ = stream;
  narrowed.shard_ = shard;
  return narrowed;
}

void Logger::log(LogLevel level, std::string_view message) const {
  try {
    callback_({.level = level, .message = message, .stream = stream_, .shard = shard_});
  } catch (...) {
    // A throw would end the process from one of the library's threads.
    print_warnings({.level = LogLevel::error, .message = cat("the log callback threw on: ", message)});
  }
}

}  // namespace weir
