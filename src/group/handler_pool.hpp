#pragma once

#include <functional>
#include <stop_token>

#include "base/logger.hpp"
#include "weir/consumer.hpp"

namespace weir::group {

// Adds one to a counter of the consumer's. Any thread may call.
using Count = std::function<void(std::uint64_t GroupCounters::*)>;

// Consumer::run, on top of `next`.
void run_handlers(Consumer& consumer, const std::function<void(const Batch&)>& handler,
                  const RunOptions& options, const Logger& log, const Count& count, std::stop_token stop);

}  // namespace weir::group
