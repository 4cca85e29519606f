#pragma once

#include <cstdint>
#include <string_view>

#include "weir/time.hpp"

namespace weir {

// Why a record arrives with its original bytes instead of decoded ones.
enum class RecordFault : std::uint8_t {
  none,
  bad_digest,         // It starts as an aggregate does, but its MD5 is wrong.
  bad_aggregate,      // Its digest is right, but its members cannot be read, or it has none.
  bad_compression,    // It is not in the compression format that was asked for.
  too_large,          // Unpacked, it would pass the limit.
  pointer_refused,    // It points into a bucket that the reader was not given.
  pointer_not_found,  // The object that it points to is gone.
};

std::string_view to_string(RecordFault fault);

// One user record. It is a view, valid as long as the batch or page that it came from.
class Record {
 public:
  struct Fields {
    std::string_view data;
    std::string_view partition_key;
    std::string_view explicit_hash_key;
    std::string_view sequence_number;
    Timestamp arrival_time{};
    std::uint32_t sub_sequence_number = 0;
    bool aggregated = false;
    bool encrypted = false;
    RecordFault fault = RecordFault::none;
  };

  Record() = default;
  // Keys and sequence numbers must be shorter than 64 KiB, and the data shorter than 4 GiB.
  explicit Record(const Fields& fields)
      : data_{fields.data.data()},
        partition_key_{fields.partition_key.data()},
        explicit_hash_key_{fields.explicit_hash_key.data()},
        sequence_number_{fields.sequence_number.data()},
        arrival_time_{fields.arrival_time},
        data_size_{static_cast<std::uint32_t>(fields.data.size())},
        sub_sequence_number_{fields.sub_sequence_number},
        partition_key_size_{static_cast<std::uint16_t>(fields.partition_key.size())},
        explicit_hash_key_size_{static_cast<std::uint16_t>(fields.explicit_hash_key.size())},
        sequence_number_size_{static_cast<std::uint16_t>(fields.sequence_number.size())},
        fault_{fields.fault},
        aggregated_{fields.aggregated},
        encrypted_{fields.encrypted} {}

  std::string_view data() const { return {data_, data_size_}; }
  // Empty on DynamoDB Streams, and can be under service-managed placement.
  std::string_view partition_key() const { return {partition_key_, partition_key_size_}; }
  // Decimal. Only a member of an aggregate can have one.
  std::string_view explicit_hash_key() const { return {explicit_hash_key_, explicit_hash_key_size_}; }
  // The members of an aggregate share it.
  std::string_view sequence_number() const { return {sequence_number_, sequence_number_size_}; }
  // The place in its aggregate, from 0. A plain record has 0.
  std::uint32_t sub_sequence_number() const { return sub_sequence_number_; }
  Timestamp arrival_time() const { return arrival_time_; }
  bool aggregated() const { return aggregated_; }
  // "KMS" if the service stored it encrypted, otherwise "NONE".
  std::string_view encryption_type() const { return encrypted_ ? "KMS" : "NONE"; }
  RecordFault fault() const { return fault_; }

  Fields fields() const {
    return {data(),        partition_key(),      explicit_hash_key(), sequence_number(),
            arrival_time_, sub_sequence_number_, aggregated_,         encrypted_,
            fault_};
  }

 private:
  // Packed tighter than Fields, because a page of small records holds very many of these.
  const char* data_ = nullptr;
  const char* partition_key_ = nullptr;
  const char* explicit_hash_key_ = nullptr;
  const char* sequence_number_ = nullptr;
  Timestamp arrival_time_{};
  std::uint32_t data_size_ = 0;
  std::uint32_t sub_sequence_number_ = 0;
  std::uint16_t partition_key_size_ = 0;
  std::uint16_t explicit_hash_key_size_ = 0;
  std::uint16_t sequence_number_size_ = 0;
  RecordFault fault_ = RecordFault::none;
  bool aggregated_ : 1 = false;
  bool encrypted_ : 1 = false;
};

}  // namespace weir
