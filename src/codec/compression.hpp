#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "weir/payload.hpp"
#include "weir/record.hpp"

// These append to `out`, and leave it as it was if they fail. Any thread may call.
namespace weir {

Result<void> append_compressed(Compression compression, std::string_view payload, std::string& out);

// Fails with RecordFault::bad_compression, or too_large if it would append more than `max_bytes`.
RecordFault append_decompressed(Compression compression, std::string_view data, std::size_t max_bytes,
                                std::string& out);

}  // namespace weir
