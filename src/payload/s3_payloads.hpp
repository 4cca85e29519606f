#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "weir/client.hpp"
#include "weir/payload.hpp"

// These block on S3. Any thread may call.
namespace weir {

// Does what `create_bucket` asks for. Throws Error.
void set_up_bucket(const Client& client, const LargePayloadOptions& options, const std::stop_token& stop);

// Stores the payload under a new name, and returns the pointer to it, compressed.
Result<std::string> upload_payload(const Client& client, const LargePayloadOptions& options,
                                   Compression compression, std::string_view stream, std::string payload,
                                   const std::stop_token& stop);

}  // namespace weir
