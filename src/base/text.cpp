#include "base/text.hpp"

#include <simdutf.h>

#include <algorithm>

namespace weir {
namespace {

bool needs_escape(char c) { return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\'; }

// Tests whole blocks with no early exit, a loop that the compiler turns into vector instructions.
std::size_t plain_prefix(std::string_view text) {
  constexpr std::size_t block = 16;
  std::size_t size = 0;
  for (; size + block <= text.size(); size += block) {
    unsigned char found = 0;
    for (std::size_t i = 0; i < block; ++i) {
      const auto c = static_cast<unsigned char>(text[size + i]);
      found |= static_cast<unsigned char>(int{c < 0x20} | int{c == '"'} | int{c == '\\'});
    }
    if (found != 0) break;
  }
  while (size < text.size() && !needs_escape(text[size])) ++size;
  return size;
}

void append_escape(std::string& out, char c) {
  constexpr std::string_view named = "\"\\\n\r\t", names = "\"\\nrt", hex = "0123456789abcdef";
  out += '\\';
  if (const auto index = named.find(c); index != std::string_view::npos) {
    out += names[index];
  } else {
    out += {'u', '0', '0', hex[c >> 4], hex[c & 15]};
  }
}

}  // namespace

bool is_decimal(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

bool is_utf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

void append_base64(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  out.resize_and_overwrite(
      start + simdutf::base64_length_from_binary(bytes.size()), [&](char* text, std::size_t) {
        return start + simdutf::binary_to_base64(bytes.data(), bytes.size(), text + start);
      });
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  append_base64(text, bytes);
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(simdutf::maximal_binary_length_from_base64(text.data(), text.size()), '\0');
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), bytes.data());
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  bytes.resize(result.count);
  return bytes;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  while (true) {
    const std::size_t plain = plain_prefix(text);
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    append_escape(out, text[plain]);
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

}  // namespace weir
