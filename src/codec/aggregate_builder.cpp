#include "codec/aggregate_builder.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "codec/aggregate_format.hpp"
#include "codec/aggregate_parser.hpp"
#include "codec/md5.hpp"

namespace weir {
namespace {

namespace format = aggregate_format;

constexpr std::size_t max_key_characters = 256;

// A field's header and a number after it.
std::size_t head_size(std::size_t number) {
  return 1 + (static_cast<std::size_t>(std::bit_width(number | 1)) + 6) / 7;
}

std::size_t field_size(std::size_t bytes) { return head_size(bytes) + bytes; }

char* write_head(char* out, std::uint8_t header, std::size_t number) {
  *out++ = static_cast<char>(header);
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out++ = static_cast<char>(number);
  return out;
}

char* write_field(char* out, std::uint8_t header, std::string_view bytes) {
  return std::ranges::copy(bytes, write_head(out, header, bytes.size())).out;
}

// Lengthens the text without clearing the new bytes, and returns the first of them.
char* extend(std::string& text, std::size_t bytes) {
  const std::size_t start = text.size();
  text.resize_and_overwrite(start + bytes, [&](char*, std::size_t) { return start + bytes; });
  return text.data() + start;
}

}  // namespace

Result<void> check_partition_key(std::string_view key) {
  if (key.empty()) return fail(ErrorCode::invalid_argument, "the partition key is empty");
  if (!format::is_key_text(key)) return fail(ErrorCode::invalid_argument, "the partition key is not UTF-8");
  if (key.size() <= max_key_characters) return {};
  // AWS does not say how it counts characters. UTF-16 units are the stricter reading.
  std::size_t units = 0;
  for (const char byte : key) units += ((byte & 0xC0) != 0x80 ? 1 : 0) + ((byte & 0xF8) == 0xF0 ? 1 : 0);
  if (units <= max_key_characters) return {};
  return fail(ErrorCode::invalid_argument,
              cat("the partition key has ", units, " characters, and the limit is ", max_key_characters));
}

std::string_view AggregateBuilder::Table::text_at(std::size_t index) const {
  return {encoded_.data() + texts_[index].offset, texts_[index].size};
}

AggregateBuilder::Table::Place AggregateBuilder::Table::locate(std::string_view text) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t slot = std::hash<std::string_view>{}(text)&mask;; slot = (slot + 1) & mask) {
    if (slots_[slot] == 0) return {slot, static_cast<std::uint32_t>(texts_.size()), field_size(text.size())};
    if (text_at(slots_[slot] - 1) == text) return {slot, slots_[slot] - 1, 0};
  }
}

void AggregateBuilder::Table::insert(std::uint8_t header, std::string_view text, const Place& place) {
  if (place.added_bytes == 0) return;
  write_field(extend(encoded_, place.added_bytes), header, text);
  texts_.emplace_back(encoded_.size() - text.size(), text.size());
  slots_[place.slot] = place.index + 1;
  if (texts_.size() * 2 <= slots_.size()) return;
  slots_.assign(slots_.size() * 4, 0);
  for (std::uint32_t index = 0; index < texts_.size(); ++index)
    slots_[locate(text_at(index)).slot] = index + 1;
}

void AggregateBuilder::Table::clear() {
  // The next aggregate is likely to be like the last, so a table that one large aggregate grew shrinks again.
  slots_.assign(std::bit_ceil(texts_.size() * 3 + 4), 0);
  encoded_.clear();
  texts_.clear();
}

bool AggregateBuilder::add(const PutEntry& record, std::size_t max_bytes) {
  const Table::Place key = keys_.locate(record.partition_key);
  const std::string hash_key_text =
      record.explicit_hash_key ? record.explicit_hash_key->to_string() : std::string{};
  const Table::Place hash_key = record.explicit_hash_key ? hash_keys_.locate(hash_key_text) : Table::Place{};
  const bool tagged = resends_strays_ && count_ == 0;
  const std::size_t member =
      head_size(key.index) + (record.explicit_hash_key ? head_size(hash_key.index) : 0) +
      field_size(record.data.size()) + (tagged ? field_size(format::resend_tag.size()) : 0);
  const std::size_t before = count_ == 0 ? format::frame_bytes + record.partition_key.size() : size_;
  const std::size_t after = before + key.added_bytes + hash_key.added_bytes + field_size(member);
  if (after > max_bytes) return false;

  keys_.insert(format::partition_key_entry, record.partition_key, key);
  hash_keys_.insert(format::hash_key_entry, hash_key_text, hash_key);
  char* out = write_head(extend(members_, field_size(member)), format::member, member);
  out = write_head(out, format::member_key_index, key.index);
  if (record.explicit_hash_key) out = write_head(out, format::member_hash_key_index, hash_key.index);
  out = write_field(out, format::member_data, record.data);
  if (tagged) write_field(out, format::member_tag, format::resend_tag);
  size_ = after;
  ++count_;
  return true;
}

std::size_t AggregateBuilder::size_alone(const PutEntry& record) {
  const std::size_t hash_key =
      record.explicit_hash_key ? field_size(record.explicit_hash_key->to_string().size()) : 0;
  const std::size_t member =
      head_size(0) * (record.explicit_hash_key ? 2 : 1) + field_size(record.data.size());
  const std::size_t key = record.partition_key.size();
  return format::frame_bytes + key + field_size(key) + hash_key + field_size(member);
}

void AggregateBuilder::clear() {
  keys_.clear();
  hash_keys_.clear();
  members_.clear();
  count_ = 0;
  size_ = 0;
}

void AggregateBuilder::append_to(std::string& out) const {
  out.append(format::magic).append(keys_.encoded()).append(hash_keys_.encoded()).append(members_);
  out.append(Md5::size, '\0');
}

void write_digests(std::span<const std::span<char>> aggregates) {
  std::vector<std::string_view> messages;
  messages.reserve(aggregates.size());
  for (const std::span<char> aggregate : aggregates)
    messages.push_back(format::message_of(std::string_view{aggregate}));
  std::vector<Md5> digests(messages.size());
  md5_each(messages, digests);
  for (std::size_t i = 0; i < digests.size(); ++i) {
    std::ranges::copy(digests[i].bytes, aggregates[i].last(Md5::size).begin());
  }
}

void withdraw_resend_tag(std::span<char> data) {
  const std::string_view text{data};
  if (!format::is_framed(text)) return;
  AggregateParser parser;
  const std::string_view message = format::message_of(text);
  if (parser.parse(message) || !parser.writer_resends_strays() ||
      md5(message).view() != format::digest_of(text))
    return;
  for (const std::string_view tag : parser.resend_tags()) {
    std::ranges::copy(format::withdrawn_tag, data.begin() + (tag.data() - text.data()));
  }
  write_digests({&data, 1});
}

}  // namespace weir
