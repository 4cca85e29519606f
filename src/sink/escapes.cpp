#include <bit>
#include <charconv>

#include "base/text.hpp"
#include "weir/error.hpp"
#include "weir/record_format.hpp"

namespace weir {
namespace {

// The size of the first character, or 0 if it is not UTF-8.
std::size_t character_size(std::string_view text) {
  const auto size = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text.front())));
  if (size == 0) return 1;
  return is_utf8(text.substr(0, size)) ? size : 0;
}

void append_hex(std::string& out, std::string_view prefix, unsigned char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  out.append(prefix).append({digits[byte >> 4], digits[byte & 15]});
}

}  // namespace

std::string unescape(std::string_view text) {
  using namespace std::string_view_literals;
  constexpr std::string_view names = "nrt0\\{}", meanings = "\n\r\t\0\\{}"sv;
  std::string out;
  for (std::size_t slash = text.find('\\'); slash != std::string_view::npos; slash = text.find('\\')) {
    out += text.substr(0, slash);
    text.remove_prefix(slash);
    unsigned char byte = 0;
    if (text.size() >= 2 && names.contains(text[1])) {
      out += meanings[names.find(text[1])];
      text.remove_prefix(2);
    } else if (text.size() >= 4 && text[1] == 'x' &&
               std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
      out += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      throw Error{ErrorCode::invalid_argument,
                  cat("unknown escape ", text.substr(0, 2), R"(; use \n, \r, \t, \0, \\, \{ or \xHH)")};
    }
  }
  return out.append(text);
}

// The escapes that JSON text can need are JSON's own, so that it stays JSON.
std::string printable(std::string_view text, std::string_view keep) {
  constexpr std::string_view named = "\n\r\t", names = "nrt";
  std::string out;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text.front());
    const std::size_t size = character_size(text);
    if (size == 2 && first == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0) {
      append_hex(out, "\\u00", static_cast<unsigned char>(text[1]));
    } else if (first == 0x7f) {
      append_hex(out, "\\u00", first);
    } else if ((size > 0 && first >= 0x20) || keep.contains(text.front())) {
      out += text.substr(0, size);
    } else if (named.contains(text.front())) {
      out.append({'\\', names[named.find(text.front())]});
    } else {
      append_hex(out, "\\x", first);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return out;
}

}  // namespace weir
