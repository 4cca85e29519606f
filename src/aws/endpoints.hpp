#pragma once

#include <string_view>

#include "aws/settings.hpp"

namespace weir::aws {

// Where a request goes. The URL's path is complete.
Result<Url> endpoint_for(const Settings& settings, const Request& request);

// "https://{prefix}.{region}.{the partition's domain}"
Url regional_url(std::string_view prefix, std::string_view region, bool dual_stack = false);

bool is_bucket_name(std::string_view name);

}  // namespace weir::aws
