#include "codec/lz_utf8.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace weir::lz_utf8 {
namespace {

constexpr std::size_t min_length = 4;
constexpr std::size_t max_length = 31;
constexpr std::size_t max_distance = 32'767;
constexpr std::uint8_t continuation = 0x80;  // Distances stay below this, which is what marks a copy.
constexpr std::uint8_t near_copy = 0xC0;
constexpr std::uint8_t far_copy = 0xE0;

void append_copy(std::size_t length, std::size_t distance, std::string& out) {
  const bool is_near = distance < continuation;
  out += static_cast<char>((is_near ? near_copy : far_copy) | length);
  if (!is_near) out += static_cast<char>(distance >> 8);
  out += static_cast<char>(distance);
}

}  // namespace

void append_compressed(std::string_view text, std::string& out) {
  const int bits = std::clamp(static_cast<int>(std::bit_width(text.size())), 4, 15);
  thread_local std::vector<std::size_t> last_seen;
  last_seen.assign(std::size_t{1} << bits, 0);
  std::size_t at = 0;
  while (at + min_length <= text.size()) {
    std::uint32_t prefix = 0;
    std::memcpy(&prefix, text.data() + at, sizeof prefix);
    const std::size_t earlier = std::exchange(last_seen[prefix * 2'654'435'761U >> (32 - bits)], at);
    const std::size_t distance = at - earlier;
    const std::size_t longest =
        distance == 0 || distance > max_distance ? 0 : std::min(max_length, text.size() - at);
    std::size_t length = 0;
    while (length < longest && text[earlier + length] == text[at + length]) ++length;
    if (length < min_length) {
      out += text[at++];
    } else {
      append_copy(length, distance, out);
      at += length;
    }
  }
  out += text.substr(at);
}

std::expected<std::size_t, RecordFault> decompress(std::string_view data, std::span<char> out) {
  constexpr std::unexpected malformed{RecordFault::bad_compression};
  constexpr std::unexpected too_large{RecordFault::too_large};
  const auto byte = [&](std::size_t index) { return static_cast<std::uint8_t>(data[index]); };
  std::size_t size = 0;
  for (std::size_t at = 0; at < data.size();) {
    const std::uint8_t first = byte(at++);
    if (first < near_copy || at == data.size() || byte(at) >= continuation) {
      if (size == out.size()) return too_large;
      out[size++] = static_cast<char>(first);
      continue;
    }
    std::size_t distance = byte(at++);
    if (first >= far_copy) {
      if (at == data.size()) return malformed;
      distance = distance << 8 | byte(at++);
    }
    const std::size_t end = size + (first & max_length);
    if (distance == 0 || distance > size) return malformed;
    if (end > out.size()) return too_large;
    // Byte by byte, because a copy may overlap its source.
    for (; size < end; ++size) out[size] = out[size - distance];
  }
  if (!is_utf8({out.data(), size})) return malformed;
  return size;
}

}  // namespace weir::lz_utf8
