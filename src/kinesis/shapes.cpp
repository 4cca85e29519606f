#include "kinesis/shapes.hpp"

#include "base/text.hpp"

namespace weir::kinesis {
namespace {

std::size_t read_count(const Json& number, std::int64_t otherwise = 0) {
  return static_cast<std::size_t>(std::max<std::int64_t>(number.integer().value_or(otherwise), 0));
}

std::optional<HashRange> read_range(const Json& range) {
  const auto first = HashKey::parse(range["StartingHashKey"].text());
  const std::string& last = range["EndingHashKey"].text();
  if (!first || !is_decimal(last)) return std::nullopt;
  // moto ends the last range at 2^128, one past the largest key.
  return HashRange{*first, HashKey::parse(last).value_or(HashKey::max())};
}

StreamStatus read_status(const std::string& status) {
  if (status == "CREATING" || status == "ENABLING") return StreamStatus::creating;
  if (status == "UPDATING") return StreamStatus::updating;
  if (status == "DELETING") return StreamStatus::deleting;
  if (status == "DISABLING" || status == "DISABLED") return StreamStatus::disabled;
  return StreamStatus::active;
}

}  // namespace

Result<std::vector<Shard>> read_shards(const Json& list) {
  std::vector<Shard> shards;
  for (const Json& item : list.items()) {
    Shard shard{.id = item["ShardId"].text(),
                .range = read_range(item["HashKeyRange"]),
                .starting_sequence = item["SequenceNumberRange"]["StartingSequenceNumber"].text(),
                .ending_sequence = item["SequenceNumberRange"]["EndingSequenceNumber"].text()};
    if (shard.id.empty()) return fail(ErrorCode::bad_data, "the reply has a shard with no id");
    for (const char* name : {"ParentShardId", "AdjacentParentShardId"}) {
      if (!item[name].text().empty()) shard.parents.push_back(item[name].text());
    }
    for (const Json& parent : item["ParentShards"].items()) shard.parents.push_back(parent.text());
    shards.push_back(std::move(shard));
  }
  return shards;
}

Result<StreamInfo> read_stream_summary(const Json& summary) {
  if (summary["StreamARN"].text().empty()) return fail(ErrorCode::bad_data, "the reply describes no stream");
  return StreamInfo{.name = summary["StreamName"].text(),
                    .arn = summary["StreamARN"].text(),
                    .status = read_status(summary["StreamStatus"].text()),
                    .created = summary["StreamCreationTimestamp"].time().value_or(Timestamp{}),
                    .retention = std::chrono::hours{summary["RetentionPeriodHours"].integer().value_or(24)},
                    .open_shards = read_count(summary["OpenShardCount"]),
                    .max_record_bytes = read_count(summary["MaxRecordSizeInKiB"], 1024) * 1024,
                    .consumers = read_count(summary["ConsumerCount"]),
                    .kms_key = summary["EncryptionType"].text() == "KMS" ? summary["KeyId"].text() : "",
                    .on_demand = summary["StreamModeDetails"]["StreamMode"].text() == "ON_DEMAND",
                    .service_placement = summary["RecordDistributionStrategy"].text() == "AUTO"};
}

Result<StreamInfo> read_dynamodb_stream(const Json& description) {
  if (description["StreamArn"].text().empty())
    return fail(ErrorCode::bad_data, "the reply describes no stream");
  return StreamInfo{.name = description["TableName"].text(),
                    .arn = description["StreamArn"].text(),
                    .status = read_status(description["StreamStatus"].text()),
                    .created = description["CreationRequestDateTime"].time().value_or(Timestamp{}),
                    .dynamodb = true};
}

Result<StreamConsumer> read_consumer(const Json& description) {
  if (description["ConsumerARN"].text().empty())
    return fail(ErrorCode::bad_data, "the reply describes no consumer");
  StreamConsumer consumer{.name = description["ConsumerName"].text(),
                          .arn = description["ConsumerARN"].text()};
  if (description["ConsumerStatus"].text() == "CREATING") consumer.status = StreamConsumer::Status::creating;
  if (description["ConsumerStatus"].text() == "DELETING") consumer.status = StreamConsumer::Status::deleting;
  return consumer;
}

Result<void> write_position(Json& request, const Position& position, std::string_view type_name,
                            std::string_view sequence_name) {
  switch (position.kind) {
    case Position::Kind::oldest:
      request.set(type_name, "TRIM_HORIZON");
      break;
    case Position::Kind::latest:
      request.set(type_name, "LATEST");
      break;
    case Position::Kind::at_time:
      request.set(type_name, "AT_TIMESTAMP").set("Timestamp", position.time);
      break;
    case Position::Kind::at_sequence:
    case Position::Kind::after_sequence: {
      const bool after = position.kind == Position::Kind::after_sequence && !position.sub_sequence_number;
      request.set(type_name, after ? "AFTER_SEQUENCE_NUMBER" : "AT_SEQUENCE_NUMBER");
      request.set(sequence_name, position.sequence_number);
      break;
    }
    case Position::Kind::shard_end:
      return fail(ErrorCode::invalid_argument, "there is nothing to read after the end of a shard");
  }
  return {};
}

}  // namespace weir::kinesis
