#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "weir/stream.hpp"

namespace weir {

// Whether Kinesis takes this as a partition key.
Result<void> check_partition_key(std::string_view key);

// Builds one aggregate at a time, and keeps its memory for the next.
class AggregateBuilder {
 public:
  // Only a writer that sends a misplaced aggregate again may set `resends_strays`: readers drop those.
  explicit AggregateBuilder(bool resends_strays = false) : resends_strays_{resends_strays} {}

  // Adds nothing, and returns false, if `size()` would pass `max_bytes`.
  bool add(const PutEntry& record, std::size_t max_bytes);
  void clear();

  std::size_t count() const { return count_; }
  // As Kinesis counts it: the whole aggregate, and the first member's key as its partition key.
  std::size_t size() const { return size_; }
  // The digest is left blank, for `write_digests`.
  void append_to(std::string& out) const;

  // The size of the aggregate that holds only this record.
  static std::size_t size_alone(const PutEntry& record);

 private:
  // A repeated string field in which each text appears once.
  class Table {
   public:
    struct Place {
      std::size_t slot;
      std::uint32_t index;
      std::size_t added_bytes;  // None if the text is there already.
    };

    Place locate(std::string_view text) const;
    void insert(std::uint8_t header, std::string_view text, const Place& place);
    void clear();
    const std::string& encoded() const { return encoded_; }

   private:
    struct Text {
      std::uint32_t offset;
      std::uint32_t size;
    };
    std::string_view text_at(std::size_t index) const;

    std::string encoded_;
    std::vector<Text> texts_;
    std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(4);  // Open addressing; an index plus 1.
  };

  bool resends_strays_;
  Table keys_;
  Table hash_keys_;
  std::string members_;
  std::size_t count_ = 0;
  std::size_t size_ = 0;
};

// Finishes several aggregates at once, which is much faster than one by one.
void write_digests(std::span<const std::span<char>> aggregates);

// If the data is an aggregate that our producer wrote, withdraws its promise to resend. Nobody resends a copy
// that is put into a stream with other shards, so readers must not drop it.
void withdraw_resend_tag(std::span<char> data);

}  // namespace weir
