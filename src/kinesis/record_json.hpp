#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "base/result.hpp"
#include "weir/stream.hpp"

// Reads the replies that hold something for each record, without building a tree of them.
namespace weir::kinesis {

enum class RecordFormat { kinesis, dynamodb };

// The records of one page and the bytes that they view, which never move.
class PageStorage {
 public:
  std::vector<Record> records;

  // How much JSON is still to come, which bounds how much room the records can need.
  void expect(std::size_t json_bytes) { expected_ = json_bytes; }
  // Room for up to `size` bytes. `commit` keeps the part that was used.
  char* reserve(std::size_t size) {
    if (size > free_size_) add_block(size);
    return free_;
  }
  std::string_view commit(std::size_t size) {
    free_size_ -= size;
    return {std::exchange(free_, free_ + size), size};
  }
  std::string_view copy(std::string_view bytes) {
    return commit(bytes.copy(reserve(bytes.size()), bytes.size()));
  }
  std::optional<std::string_view> decode_base64(std::string_view text);

  std::size_t memory_bytes() const { return block_bytes_ + records.capacity() * sizeof(Record); }

 private:
  void add_block(std::size_t at_least);

  std::vector<Buffer> blocks_;
  std::size_t block_bytes_ = 0;
  std::size_t expected_ = 0;
  char* free_ = nullptr;
  std::size_t free_size_ = 0;
};

// Why a record's keys cannot be right, or null.
const char* fault_in(const Record::Fields& record);

// The members of a page other than its records.
struct PageFields {
  std::string next;
  std::optional<std::int64_t> lag_millis;
  std::string children_json;
  bool has_records = false;      // The member was there, even if empty.
  bool ends_in_records = false;  // It was the document's last member.
};

// Appends the records of a GetRecords reply or a SubscribeToShard event, and sets the fields that it has.
// It may grow the capacity of `json`.
Result<void> read_page(std::string& json, RecordFormat format, PageStorage& storage, PageFields& fields);

struct EntryReply {
  std::string_view shard_id;
  std::string_view sequence_number;
  std::string_view error_code;
  std::string_view error_message;
};

// The entries of a PutRecords reply. The views last until this thread's next call to this file.
Result<std::vector<EntryReply>> read_put_reply(std::string& json);

}  // namespace weir::kinesis
