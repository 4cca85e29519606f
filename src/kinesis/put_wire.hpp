#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "weir/stream.hpp"

namespace weir::kinesis {

// Refuses what JSON cannot carry. The limits of size and count are the service's to judge.
Result<void> check_put(const std::string& stream, std::span<const PutEntry> entries);

Result<std::string> write_put_request(const std::string& stream, std::span<const PutEntry> entries);

// If the reply cannot be matched to the request's `count` entries, the error says that they may be stored.
Result<std::vector<PutOutcome>> read_put_outcomes(std::string& reply, const std::string& stream,
                                                  std::size_t count);

}  // namespace weir::kinesis
