#pragma once

#include <cstddef>
#include <string_view>

#include "kinesis/record_json.hpp"

namespace weir::kinesis {

// A short cut past the JSON parser, which would otherwise take most of the time of decoding.
//
// Appends the leading records of `{...},{...},{` that are spelled as the service spells them: known members,
// no white space, and ASCII strings with no escapes. Returns the bytes that they and their commas take. It
// judges nothing: whatever it stops at is left to `read_page`, which gives the same records or names the
// fault.
std::size_t scan_records(std::string_view text, PageStorage& storage);

}  // namespace weir::kinesis
