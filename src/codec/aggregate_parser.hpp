#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "codec/md5.hpp"
#include "weir/record.hpp"
#include "weir/shard.hpp"

namespace weir {

// Reads one aggregate's message at a time, keeping its tables for the next so as not to allocate. Time and
// memory are linear in the message's size, whatever it holds: each table entry is checked and hashed once.
class AggregateParser {
 public:
  struct Defect {
    std::string_view cause;
    std::optional<std::size_t> member;
  };

  // The calls below describe the last message, and only if it had no defect.
  std::optional<Defect> parse(std::string_view message);

  std::size_t size() const { return members_.size(); }
  bool writer_resends_strays() const { return !resend_tags_.empty(); }
  const std::vector<std::string_view>& resend_tags() const { return resend_tags_; }
  std::size_t count_strays(HashRange range);
  // The members take all but their data and keys from the record that encloses them.
  void append_members(const Record& enclosing, std::vector<Record>& out) const;

 private:
  static constexpr std::uint32_t absent = UINT32_MAX;

  struct Member {
    std::string_view data;
    std::uint32_t key_index = absent;
    std::uint32_t hash_key_index = absent;
  };

  bool parse_member(std::string_view message);
  std::optional<Defect> check_tables();

  std::vector<std::string_view> keys_;
  std::vector<Md5> key_digests_;
  std::vector<std::string_view> hash_key_texts_;
  std::vector<std::optional<HashKey>> hash_keys_;
  std::vector<Member> members_;
  std::vector<std::string_view> resend_tags_;
};

}  // namespace weir
