#pragma once

#include <functional>
#include <string_view>

namespace weir {

enum class LogLevel { debug, info, warning, error };

std::string_view to_string(LogLevel level);

// The views last for the call only. No entry holds a secret or a payload.
struct LogEntry {
  LogLevel level = LogLevel::info;
  std::string_view message;
  std::string_view stream;  // Empty when the entry is not about one stream.
  std::string_view shard;
};

// Called from any of the library's threads, perhaps from several at once. It must not call back into weir.
// An empty callback prints warnings and errors to stderr.
using LogCallback = std::function<void(const LogEntry&)>;

}  // namespace weir
