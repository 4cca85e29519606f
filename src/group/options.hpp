#pragma once

#include "weir/consumer.hpp"

namespace weir::group {

// Fills in the defaults that depend on other options. Throws Error with ErrorCode::invalid_argument, naming
// the option at fault.
ConsumerOptions checked(ConsumerOptions options);

}  // namespace weir::group
