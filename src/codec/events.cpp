// Reads the JSON in which Lambda, Firehose, Analytics and GetRecords carry Kinesis records.
#include <cstdint>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "weir/aggregation.hpp"

namespace weir {
namespace {

// GetRecords capitalises the names that the events do not.
const Json& either(const Json& object, std::string_view name, std::string_view other_name) {
  return object[name].is_null() ? object[other_name] : object[name];
}

// The AWS CLI and SDKs print dates. Lambda counts seconds, and Firehose and Analytics milliseconds. The two
// cannot be confused: the dividing count is the year 5138 in one and 1973 in the other.
std::optional<Timestamp> read_time(const Json& value) {
  if (value.is_null()) return Timestamp{};
  const auto number = value.is_string() ? parse_number<double>(value.text()) : value.number();
  return number ? from_epoch_seconds(*number < 1e11 ? *number : *number / 1000) : parse_iso8601(value.text());
}

Result<EventRecord> read_record(const Json& item) {
  const Json& body = item["kinesis"].is_object() ? item["kinesis"] : item;
  const Json& metadata = either(item, "kinesisRecordMetadata", "kinesisStreamRecordMetadata");
  const Json& facts = metadata.is_object() ? metadata : body;

  const Json& data = either(body, "data", "Data");
  if (!data.is_string()) return fail(ErrorCode::bad_data, R"(it has no "data" or "Data" text)");
  auto bytes = data.bytes();
  if (!bytes) return fail(ErrorCode::bad_data, "its data is not base64");

  const std::string& event_id = item["eventID"].text();
  const auto time = read_time(either(facts, "approximateArrivalTimestamp", "ApproximateArrivalTimestamp"));
  if (!time)
    return fail(ErrorCode::bad_data, "its arrival time is neither an epoch time nor an ISO 8601 date");
  EventRecord record{
      .data = std::move(*bytes),
      .partition_key = either(facts, "partitionKey", "PartitionKey").text(),
      .sequence_number = either(facts, "sequenceNumber", "SequenceNumber").text(),
      .shard_id = event_id.contains(':') ? event_id.substr(0, event_id.find(':')) : facts["shardId"].text(),
      .stream_arn = item["eventSourceARN"].text(),
      .id = either(item, "eventID", "recordId").text(),
      .arrival_time = *time,
      .sub_sequence_number = static_cast<std::uint32_t>(facts["subsequenceNumber"].integer().value_or(
          parse_number<std::uint32_t>(facts["subsequenceNumber"].text()).value_or(0))),
      .encrypted = either(facts, "encryptionType", "EncryptionType").text() == "KMS"};
  if (record.partition_key.size() > UINT16_MAX || record.sequence_number.size() > UINT16_MAX) {
    return fail(ErrorCode::bad_data, "its partition key or sequence number is over 64 KiB");
  }
  return record;
}

}  // namespace

Record EventRecord::record() const {
  return Record{{.data = data,
                 .partition_key = partition_key,
                 .sequence_number = sequence_number,
                 .arrival_time = arrival_time,
                 .sub_sequence_number = sub_sequence_number,
                 .encrypted = encrypted}};
}

std::vector<EventRecord> read_event(std::string_view json) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (json.starts_with(byte_order_mark)) json.remove_prefix(byte_order_mark.size());
  const Json event = value_or_throw(Json::parse(json));
  const Json& list = event.is_array() ? event : either(event, "Records", "records");
  const std::span<const Json> items = list.is_array() ? std::span{list.items()} : std::span{&event, 1};

  std::vector<EventRecord> records;
  records.reserve(items.size());
  for (const Json& item : items) {
    auto record = read_record(item);
    if (!record) {
      const std::string where = list.is_array()
                                    ? cat("record ", records.size(), " of the event is unreadable")
                                    : R"(the JSON has no "Records" or "records" list and is no record)";
      throw Error{ErrorCode::bad_data, cat(where, ": ", record.error().cause())};
    }
    if (record->stream_arn.empty())
      record->stream_arn = either(event, "sourceKinesisStreamArn", "streamArn").text();
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace weir
