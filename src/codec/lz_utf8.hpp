#pragma once

#include <cstddef>
#include <expected>
#include <span>
#include <string>
#include <string_view>

#include "weir/record.hpp"

// LZ-UTF8, lifion-kinesis's compression: UTF-8 text in which a lead byte with no continuation is a copy.
namespace weir::lz_utf8 {

// `text` must be valid UTF-8.
void append_compressed(std::string_view text, std::string& out);

// Returns the size written, or RecordFault::too_large if `out` is too short.
std::expected<std::size_t, RecordFault> decompress(std::string_view data, std::span<char> out);

}  // namespace weir::lz_utf8
