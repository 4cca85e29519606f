#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.hpp"
#include "codec/md5.hpp"

// KPL's aggregated record: a magic number, a protobuf message, and the MD5 of that message.
namespace weir::aggregate_format {

inline constexpr std::string_view magic = "\xF3\x89\x9A\xC2";
inline constexpr std::size_t frame_bytes = magic.size() + Md5::size;

// Protobuf field headers: the field's number times 8, plus its wire type.
inline constexpr std::uint8_t partition_key_entry = 0x0A;
inline constexpr std::uint8_t hash_key_entry = 0x12;
inline constexpr std::uint8_t member = 0x1A;
inline constexpr std::uint8_t member_key_index = 0x08;
inline constexpr std::uint8_t member_hash_key_index = 0x10;
inline constexpr std::uint8_t member_data = 0x1A;
inline constexpr std::uint8_t member_tag = 0x22;

// A Tag message with the key "weir". On a member, it promises that the writer sends the whole aggregate again
// if any member lies outside the shard that stored it.
inline constexpr std::string_view resend_tag = "\x0A\x04weir";
inline constexpr std::string_view withdrawn_tag =
    "\x0A\x04"
    "copy";

// Whether a key is UTF-8. Most are short and ASCII, which is quicker to see here than through a call.
inline bool is_key_text(std::string_view key) {
  unsigned any_bits = 0;
  for (const char byte : key) any_bits |= static_cast<unsigned char>(byte);
  return any_bits < 0x80 || is_utf8(key);
}

inline bool is_framed(std::string_view data) { return data.size() >= frame_bytes && data.starts_with(magic); }

// These two need framed data.
inline std::string_view message_of(std::string_view data) {
  return data.substr(magic.size(), data.size() - frame_bytes);
}
inline std::string_view digest_of(std::string_view data) { return data.substr(data.size() - Md5::size); }

}  // namespace weir::aggregate_format
