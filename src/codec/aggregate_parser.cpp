#include "codec/aggregate_parser.hpp"

#include <algorithm>

#include "codec/aggregate_format.hpp"

namespace weir {
namespace {

namespace format = aggregate_format;

// Walks the fields of a protobuf message.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : at_{message.data()}, end_{at_ + message.size()} {}

  bool at_end() const { return at_ == end_; }

  // False if the field is malformed. Groups, which no version of the format has, count as malformed.
  [[gnu::always_inline]] bool next() {
    if (!read_varint(header) || header < 8) return false;
    switch (header & 7) {
      case 0:
        return read_varint(number);
      case 1:
        return take(8);
      case 2:
        return read_varint(number) && take(number);
      case 5:
        return take(4);
      default:
        return false;
    }
  }

  std::uint64_t header = 0;
  std::uint64_t number = 0;
  std::string_view bytes;

 private:
  bool read_varint(std::uint64_t& value) {
    if (at_ == end_) return false;
    value = static_cast<std::uint8_t>(*at_++);
    if (value < 0x80) [[likely]]
      return true;
    value &= 0x7F;
    for (int shift = 7; shift < 64 && at_ != end_; shift += 7) {
      const std::uint64_t byte = static_cast<std::uint8_t>(*at_++);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  bool take(std::uint64_t size) {
    if (size > static_cast<std::uint64_t>(end_ - at_)) return false;
    bytes = {at_, size};
    at_ += size;
    return true;
  }

  const char* at_;
  const char* end_;
};

bool fits_a_record(std::string_view text) { return text.size() <= UINT16_MAX; }

bool is_usable_key(std::string_view key) { return fits_a_record(key) && format::is_key_text(key); }

}  // namespace

std::optional<AggregateParser::Defect> AggregateParser::parse(std::string_view message) {
  keys_.clear();
  hash_key_texts_.clear();
  members_.clear();
  resend_tags_.clear();
  for (FieldReader field{message}; !field.at_end();) {
    if (!field.next()) return Defect{"its protobuf message is malformed or cut short", {}};
    if (field.header == format::member) {
      if (!parse_member(field.bytes)) return Defect{"it is malformed, or lacks its key or data", size()};
    } else if (field.header == format::partition_key_entry) {
      if (!is_usable_key(field.bytes)) return Defect{"a partition key is not UTF-8, or is over 64 KiB", {}};
      keys_.push_back(field.bytes);
    } else if (field.header == format::hash_key_entry) {
      hash_key_texts_.push_back(field.bytes);
    }
  }
  if (members_.empty()) return Defect{"it has no members", {}};
  return check_tables();
}

bool AggregateParser::parse_member(std::string_view message) {
  const auto index = [](std::uint64_t number) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(number, absent - 1));
  };
  std::string_view data;
  std::uint32_t key_index = absent;
  std::uint32_t hash_key_index = absent;
  for (FieldReader field{message}; !field.at_end();) {
    if (!field.next()) return false;
    if (field.header == format::member_key_index) {
      key_index = index(field.number);
    } else if (field.header == format::member_data) {
      data = field.bytes;
    } else if (field.header == format::member_hash_key_index) {
      hash_key_index = index(field.number);
    } else if (field.header == format::member_tag && field.bytes == format::resend_tag) {
      resend_tags_.push_back(field.bytes);
    }
  }
  if (key_index == absent || data.data() == nullptr) return false;
  members_.emplace_back(data, key_index, hash_key_index);
  return true;
}

// Last, because protobuf lets the tables follow the members.
std::optional<AggregateParser::Defect> AggregateParser::check_tables() {
  hash_keys_.clear();
  for (const std::string_view text : hash_key_texts_) {
    hash_keys_.push_back(fits_a_record(text) ? HashKey::parse(text) : std::nullopt);
  }
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    if (member.key_index >= keys_.size()) return Defect{"its partition key index is past the table", i};
    if (member.hash_key_index == absent) continue;
    if (member.hash_key_index >= hash_keys_.size()) return Defect{"its hash key index is past the table", i};
    if (!hash_keys_[member.hash_key_index]) return Defect{"its hash key is not a 128-bit decimal number", i};
  }
  return std::nullopt;
}

std::size_t AggregateParser::count_strays(HashRange range) {
  if (range == HashRange{}) return 0;
  if (std::ranges::contains(members_, absent, &Member::hash_key_index)) {
    key_digests_.resize(keys_.size());
    md5_each(keys_, key_digests_);
  }
  return static_cast<std::size_t>(std::ranges::count_if(members_, [&](const Member& member) {
    return !range.contains(member.hash_key_index == absent ? key_digests_[member.key_index].as_hash_key()
                                                           : *hash_keys_[member.hash_key_index]);
  }));
}

void AggregateParser::append_members(const Record& enclosing, std::vector<Record>& out) const {
  Record::Fields fields = enclosing.fields();
  fields.aggregated = true;
  fields.sub_sequence_number = 0;
  for (const Member& member : members_) {
    fields.data = member.data;
    fields.partition_key = keys_[member.key_index];
    fields.explicit_hash_key =
        member.hash_key_index == absent ? std::string_view{} : hash_key_texts_[member.hash_key_index];
    out.emplace_back(fields);
    ++fields.sub_sequence_number;
  }
}

}  // namespace weir
