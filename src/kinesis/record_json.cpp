#include "kinesis/record_json.hpp"

#include <simdjson.h>
#include <simdutf.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"

namespace weir::kinesis {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t block_size = std::size_t{1} << 20;
constexpr std::size_t longest_sequence_number = 129;
constexpr std::size_t longest_partition_key = std::size_t{4} * 256;

[[noreturn]] void refuse(const char* cause) { throw Error{ErrorCode::bad_data, cause}; }

ondemand::document parse(std::string& json) {
  // The parser's buffers grow with the largest document, so one huge record must not pin them.
  constexpr std::size_t most_kept = std::size_t{2} << 20;
  thread_local ondemand::parser parser;
  if (parser.capacity() > most_kept && json.size() <= most_kept) parser = ondemand::parser{};
  json.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  return parser.iterate(json.data(), json.size(), json.capacity());
}

std::string_view text_or_empty(ondemand::value value) {
  return value.is_null() ? std::string_view{} : std::string_view{value.get_string()};
}

Timestamp read_time(ondemand::value value) {
  if (value.is_null()) return {};
  const auto time = from_epoch_seconds(value.get_double());
  if (!time) refuse("a record's time is out of range");
  return *time;
}

// Decodes straight from the token. Only text with an escape in it, such as "\/", is unescaped first.
std::string_view read_data(ondemand::value value, PageStorage& storage) {
  const std::string_view token = value.raw_json_token();
  if (token.size() >= 2 && token.front() == '"' && token.back() == '"') {
    if (const auto bytes = storage.decode_base64(token.substr(1, token.size() - 2))) return *bytes;
  }
  const auto bytes = storage.decode_base64(text_or_empty(value));
  if (!bytes) refuse("a record's data is not base64");
  return *bytes;
}

Record::Fields read_kinesis_record(ondemand::object object, PageStorage& storage) {
  Record::Fields record;
  for (ondemand::field field : object) {
    const std::string_view name = field.escaped_key();
    if (name == "Data") {
      record.data = read_data(field.value(), storage);
    } else if (name == "SequenceNumber") {
      record.sequence_number = storage.copy(field.value().get_string());
    } else if (name == "PartitionKey") {
      record.partition_key = storage.copy(text_or_empty(field.value()));
    } else if (name == "ApproximateArrivalTimestamp") {
      record.arrival_time = read_time(field.value());
    } else if (name == "EncryptionType") {
      record.encrypted = text_or_empty(field.value()) == "KMS";
    }
  }
  return record;
}

// The payload is the change's own JSON, on one line.
Record::Fields read_dynamodb_record(ondemand::object object, PageStorage& storage) {
  Record::Fields record;
  for (ondemand::field field : object["dynamodb"].get_object()) {
    const std::string_view name = field.escaped_key();
    if (name == "SequenceNumber") {
      record.sequence_number = storage.copy(field.value().get_string());
    } else if (name == "ApproximateCreationDateTime") {
      record.arrival_time = read_time(field.value());
    }
  }
  object.reset().value();
  const std::string_view json = object.raw_json();
  std::size_t size = 0;
  char* const line = storage.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  if (simdjson::minify(json.data(), json.size(), line, size) != simdjson::SUCCESS)
    refuse("a change is not JSON");
  record.data = storage.commit(size);
  return record;
}

void read_records(ondemand::array array, RecordFormat format, PageStorage& storage) {
  for (ondemand::object object : array) {
    const Record::Fields record = format == RecordFormat::kinesis ? read_kinesis_record(object, storage)
                                                                  : read_dynamodb_record(object, storage);
    if (const char* const fault = fault_in(record)) refuse(fault);
    storage.records.emplace_back(record);
  }
}

// Calls `read` with each member of the top object that is not null.
template <class Read>
Result<void> read_members(std::string& json, Read read) {
  try {
    ondemand::document document = parse(json);
    for (ondemand::field field : document.get_object()) {
      if (!field.value().is_null()) read(field.escaped_key(), field.value());
    }
    if (!document.at_end()) refuse("the reply has text after its end");
    return {};
  } catch (const simdjson::simdjson_error& error) {
    return fail(ErrorCode::bad_data, cat("the reply is not the JSON expected: ", error.what()));
  } catch (const Error& error) {
    return std::unexpected{error};
  }
}

}  // namespace

void PageStorage::add_block(std::size_t at_least) {
  const Buffer& block = blocks_.emplace_back(std::max(at_least, std::min(expected_, block_size)));
  block_bytes_ += block.size();
  free_ = block.data();
  free_size_ = block.size();
}

std::optional<std::string_view> PageStorage::decode_base64(std::string_view text) {
  char* const bytes = reserve(text.size() / 4 * 3 + 3);
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), bytes);
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  return commit(result.count);
}

const char* fault_in(const Record::Fields& record) {
  if (record.sequence_number.empty() || record.sequence_number.size() > longest_sequence_number)
    return "a record has no valid sequence number";
  if (record.partition_key.size() > longest_partition_key) return "a record's partition key is too long";
  return nullptr;
}

Result<void> read_page(std::string& json, RecordFormat format, PageStorage& storage, PageFields& fields) {
  return read_members(json, [&](std::string_view name, ondemand::value value) {
    fields.ends_in_records = name == "Records";
    if (fields.ends_in_records) {
      fields.has_records = true;
      read_records(value.get_array(), format, storage);
    } else if (name == "NextShardIterator" || name == "ContinuationSequenceNumber") {
      fields.next = text_or_empty(value);
    } else if (name == "MillisBehindLatest") {
      fields.lag_millis = std::int64_t{value.get_int64()};
    } else if (name == "ChildShards") {
      fields.children_json = std::string_view{value.raw_json()};
    }
  });
}

Result<std::vector<EntryReply>> read_put_reply(std::string& json) {
  std::vector<EntryReply> entries;
  const auto read = read_members(json, [&](std::string_view member, ondemand::value value) {
    if (member != "Records") return;
    for (ondemand::object object : value.get_array()) {
      EntryReply& entry = entries.emplace_back();
      for (ondemand::field field : object) {
        const std::string_view name = field.escaped_key();
        if (name == "SequenceNumber") entry.sequence_number = text_or_empty(field.value());
        if (name == "ShardId") entry.shard_id = text_or_empty(field.value());
        if (name == "ErrorCode") entry.error_code = text_or_empty(field.value());
        if (name == "ErrorMessage") entry.error_message = text_or_empty(field.value());
      }
    }
  });
  if (!read) return std::unexpected{read.error()};
  return entries;
}

}  // namespace weir::kinesis
