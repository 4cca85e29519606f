#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/json.hpp"

// CBOR as Kinesis and the Java SDK use it: maps of indefinite length, and times in whole milliseconds.
namespace weir::server::cbor {

enum class Major : std::uint8_t { positive, negative, bytes, text, array, map, tag };

inline constexpr char open_array = '\x9f';
inline constexpr char open_map = '\xbf';
inline constexpr char close = '\xff';

void append_string(std::string& out, std::string_view content, Major major = Major::text);
void append_time(std::string& out, Timestamp time);
void append_value(std::string& out, const Json& value);

// Tags are dropped. Throws the service's Serialization error.
Json parse(std::string_view bytes);

}  // namespace weir::server::cbor
