#pragma once

#include <chrono>

namespace weir {

// A wall-clock time at the service's precision.
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

}  // namespace weir
