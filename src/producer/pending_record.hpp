#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "weir/producer.hpp"

namespace weir::producer {

// Shared by the records that failed together.
using History = std::shared_ptr<const std::vector<FailedAttempts>>;

// An accepted record, until its result is delivered. Its key and data follow it in the same block of memory.
struct PendingRecord {
  PendingRecord* next = nullptr;       // In the one RecordList that holds it, if any.
  PendingRecord* successor = nullptr;  // The next record of its key.
  HashKey hash;
  std::uint64_t key_digest = 0;
  Instant expiry = Instant::max();

  PutCallback on_result;
  std::uint64_t tag = 0;
  std::shared_ptr<const PutOutcome> outcome;
  History history;
  std::unique_ptr<std::string> pointer;  // Sent in place of the data, once that is in S3.

  std::size_t data_size = 0;
  std::uint32_t flush_round = 0;
  std::uint32_t sub_sequence_number = 0;
  int attempts = 0;
  std::uint16_t key_size = 0;
  bool explicit_hash : 1 = false;
  bool ordered : 1 = false;
  bool behind_key : 1 = false;  // Only the first pending record of a key waits in a list to be sent.
  bool needs_upload : 1 = false;
  bool may_be_stored : 1 = false;

  char* bytes() { return reinterpret_cast<char*>(this + 1); }
  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  std::string_view data() const { return pointer ? *pointer : std::string_view{key().end(), data_size}; }
  std::size_t size() const { return key_size + data().size(); }
  PutEntry entry() const { return {data(), key(), explicit_hash ? std::optional{hash} : std::nullopt}; }
};

// A queue linked through the records themselves. It does not own them: RecordPool does.
class RecordList {
 public:
  RecordList() = default;
  RecordList(RecordList&& other) noexcept { append(other); }
  RecordList& operator=(RecordList&&) = delete;

  bool empty() const { return first_ == nullptr; }
  std::size_t size() const { return size_; }
  PendingRecord* first() const { return first_; }

  void push_back(PendingRecord& record) {
    record.next = nullptr;
    (empty() ? first_ : last_->next) = &record;
    last_ = &record;
    ++size_;
  }

  void push_front(PendingRecord& record) {
    if (empty()) last_ = &record;
    record.next = std::exchange(first_, &record);
    ++size_;
  }

  // Null if the list is empty.
  PendingRecord* pop() {
    if (empty()) return nullptr;
    --size_;
    return std::exchange(first_, first_->next);
  }

  // Takes all the records of `other`.
  void append(RecordList& other) {
    if (other.empty()) return;
    (empty() ? first_ : last_->next) = std::exchange(other.first_, nullptr);
    last_ = other.last_;
    size_ += std::exchange(other.size_, 0);
  }

  // Moves the records that expire by `time` to `expired`.
  void move_expired(Instant time, RecordList& expired) {
    RecordList all = std::move(*this);
    while (PendingRecord* record = all.pop()) (record->expiry <= time ? expired : *this).push_back(*record);
  }

 private:
  PendingRecord* first_ = nullptr;
  PendingRecord* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weir::producer
