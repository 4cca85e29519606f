#include "base/text.hpp"

#include <simdutf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace weir {
namespace {

constexpr std::size_t block_size = 64;

// One bit for each byte of a block that JSON must escape.
std::uint64_t bytes_to_escape(const char* block) {
  std::uint64_t bits = 0;
#ifdef __SSE2__
  for (std::size_t at = 0; at < block_size; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
    const __m128i special =
        _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    bits |= static_cast<std::uint64_t>(_mm_movemask_epi8(control | special)) << at;
  }
#else
  for (std::size_t at = 0; at < block_size; ++at) {
    const auto c = static_cast<unsigned char>(block[at]);
    bits |= std::uint64_t{c < 0x20 || c == '"' || c == '\\'} << at;
  }
#endif
  return bits;
}

char* write_escape(char* out, char c) {
  constexpr std::string_view named = "\n\r\t", names = "nrt", hex = "0123456789abcdef";
  *out++ = '\\';
  if (c >= 0x20) [[likely]] {
    *out++ = c;
  } else if (const auto index = named.find(c); index != std::string_view::npos) {
    *out++ = names[index];
  } else {
    out = std::ranges::copy(std::array{'u', '0', '0', hex[c >> 4], hex[c & 15]}, out).out;
  }
  return out;
}

// Escapes the first `size` bytes of a block. Every copy is of a whole block, which is faster than an exact
// one, so a second block must be readable, and one past the output writable.
char* escape_block(char* out, const char* block, std::size_t size) {
  std::uint64_t bits = bytes_to_escape(block) & (~std::uint64_t{0} >> (block_size - size));
  std::size_t done = 0;
  for (; bits != 0; bits &= bits - 1) {
    const auto at = static_cast<std::size_t>(std::countr_zero(bits));
    std::memcpy(out, block + done, block_size);
    out = write_escape(out + (at - done), block[at]);
    done = at + 1;
  }
  std::memcpy(out, block + done, block_size);
  return out + (size - done);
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
  constexpr std::size_t flush_size = 4096, most_from_block = 7 * block_size + 2;
  char escaped[flush_size + most_from_block];
  char last_block[2 * block_size] = {};
  char* end = escaped;
  *end++ = '"';
  while (!text.empty()) {
    const std::size_t size = std::min(text.size(), block_size);
    const bool near_end = text.size() < 2 * block_size;
    if (near_end) std::memcpy(last_block, text.data(), size);
    end = escape_block(end, near_end ? last_block : text.data(), size);
    text.remove_prefix(size);
    if (end >= escaped + flush_size) out.append(escaped, std::exchange(end, escaped));
  }
  *end++ = '"';
  out.append(escaped, end);
}

}  // namespace weir
