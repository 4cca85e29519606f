#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weir/s3.hpp"

// What stands in a stream for a payload kept in S3, as lifion-kinesis writes it:
// {"@S3Item":{"bucket":"B","eTag":"E","key":"K"},"kept key":value}
namespace weir {

// Empty if the payload is not a pointer.
std::optional<S3Location> read_pointer(std::string_view payload);

// Kept keys are copied from `payload` if that is a JSON object.
std::string write_pointer(const S3Location& object, std::string_view etag, std::string_view payload,
                          std::span<const std::string> kept_keys);

}  // namespace weir
