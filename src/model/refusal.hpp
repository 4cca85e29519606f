#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::model {

inline constexpr std::string_view account_id = "000000000000";

// An error as the service gives it. `type` is its name there, with or without the "Exception" suffix.
std::unexpected<Error> refuse(std::string_view type, std::string_view message);

// The `__type` of an error that `refuse` made.
std::string wire_type(const Error& error);

std::unexpected<Error> shard_rate_exceeded(std::string_view stream, std::string_view shard);

}  // namespace weir::model
