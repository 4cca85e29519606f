#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weir::multilang {

struct Property {
  std::string key;
  std::string value;
  std::size_t line = 0;
};

// Java's properties syntax, except that text is UTF-8 and that blanks after a value are dropped. Throws
// Error.
std::vector<Property> read_properties_file(const std::string& path);

[[noreturn]] void reject_line(const std::string& path, std::size_t line, std::string_view cause);

std::string_view trim(std::string_view text);

}  // namespace weir::multilang
