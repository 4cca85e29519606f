#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir {

// The candidate that `word` is most likely a slip of the keyboard for, if any is near enough. Case is
// ignored.
std::optional<std::string> closest_match(std::string_view word, std::span<const std::string> candidates);

}  // namespace weir
