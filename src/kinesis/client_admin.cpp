// The calls of Client that create, change and delete streams.
#include <algorithm>

#include "base/backoff.hpp"
#include "base/hash_math.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "kinesis/calls.hpp"
#include "kinesis/stream_name.hpp"
#include "weir/client.hpp"

namespace weir {
namespace {

using kinesis::request_for;

// Scaling a large stream can take this long.
constexpr Duration longest_change = 60min;
constexpr std::size_t tags_per_call = 10;

Json call(const Client& client, const std::string& stream, const std::string& operation, const Json& request,
          const std::stop_token& stop) {
  if (kinesis::is_dynamodb(stream)) {
    throw Error{
        ErrorCode::invalid_argument, "a DynamoDB stream is managed through its table", {.resource = stream}};
  }
  return value_or_throw(wait_for<Json>([&](auto done) {
    kinesis::Calls{client.runtime(), stop}.call(stream, operation, request, std::move(done));
  }));
}

// Runs `action` and returns true, or false if it fails with this code.
bool succeeds_unless(ErrorCode code, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() != code) throw;
    return false;
  }
}

void poll_until(const std::string& stream, std::string_view goal, const std::stop_token& stop,
                const std::function<bool()>& reached) {
  const Instant deadline = std::chrono::steady_clock::now() + longest_change;
  for (Backoff backoff{50ms, 2s}; !reached();) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error{ErrorCode::timeout,
                  cat("the stream is not ", goal, " after ", to_text(longest_change)),
                  {.resource = stream}};
    }
    if (!sleep_for(backoff.next(random_seed()), stop)) {
      throw Error{ErrorCode::cancelled, cat("stopped before the stream was ", goal), {.resource = stream}};
    }
  }
}

// Kinesis takes one change at a time, and only while the stream is active.
StreamInfo change(const Client& client, const std::string& stream, const std::string& operation,
                  const Json& request, const std::stop_token& stop) {
  client.wait_until_active(stream, stop);
  call(client, stream, operation, request, stop);
  return client.wait_until_active(stream, stop);
}

// Runs first, so that bad settings leave no half-made stream behind.
void check(const std::string& stream, const StreamSettings& settings) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw Error{ErrorCode::invalid_argument, rule, {.resource = stream}};
  };
  const std::size_t record_bytes = settings.max_record_bytes.value_or(1 << 20);
  const std::chrono::hours retention = settings.retention.value_or(24h);
  require(settings.shards.value_or(1) >= 1, "a stream needs at least one shard");
  require(retention >= 24h && retention <= 8760h, "retention must be from 24 to 8,760 hours");
  require(record_bytes >= 1 << 20 && record_bytes <= 10 << 20 && record_bytes % 1024 == 0,
          "the record size limit must be from 1 MiB to 10 MiB, in whole KiB");
  require(!settings.service_placement || !settings.shards,
          "service-managed placement needs an on-demand stream");
}

void start_creating(const Client& client, const std::string& name, const StreamSettings& settings,
                    const std::stop_token& stop) {
  Json request = Json::object({{"StreamName", name}});
  if (settings.shards) {
    request.set("ShardCount", *settings.shards);
  } else {
    request.set("StreamModeDetails", Json::object({{"StreamMode", "ON_DEMAND"}}));
  }
  if (settings.max_record_bytes) request.set("MaxRecordSizeInKiB", *settings.max_record_bytes / 1024);
  if (settings.service_placement) request.set("RecordDistributionStrategy", "AUTO");
  call(client, name, "CreateStream", request, stop);
}

void add_tags(const Client& client, const std::string& stream, const std::map<std::string, std::string>& tags,
              const std::stop_token& stop) {
  for (auto next = tags.begin(); next != tags.end();) {
    Json some;
    for (; next != tags.end() && some.members().size() < tags_per_call; ++next)
      some.set(next->first, next->second);
    call(client, stream, "AddTagsToStream", request_for(stream).set("Tags", some), stop);
  }
}

StreamInfo raise_settings(const Client& client, const std::string& stream, const StreamSettings& settings,
                          const std::stop_token& stop) {
  StreamInfo info = client.wait_until_active(stream, stop);
  add_tags(client, stream, settings.tags, stop);
  if (settings.retention > info.retention) {
    info = change(client, stream, "IncreaseStreamRetentionPeriod",
                  request_for(stream).set("RetentionPeriodHours", settings.retention->count()), stop);
  }
  if (settings.max_record_bytes > info.max_record_bytes) {
    info = change(client, stream, "UpdateMaxRecordSize",
                  request_for(info.arn).set("MaxRecordSizeInKiB", *settings.max_record_bytes / 1024), stop);
  }
  if (!settings.kms_key.empty() && info.kms_key.empty()) {
    info = change(client, stream, "StartStreamEncryption",
                  request_for(stream).set("EncryptionType", "KMS").set("KeyId", settings.kms_key), stop);
  }
  return info;
}

}  // namespace

std::vector<std::string> Client::list_streams(std::stop_token stop) const {
  std::vector<std::string> names;
  for (Json request = Json::object();; request.set("ExclusiveStartStreamName", names.back())) {
    const Json reply = call(*this, "", "ListStreams", request, stop);
    for (const Json& name : reply["StreamNames"].items()) names.push_back(name.text());
    if (reply["HasMoreStreams"].boolean() != true || reply["StreamNames"].items().empty()) return names;
  }
}

std::map<std::string, std::string> Client::list_tags(const std::string& stream, std::stop_token stop) const {
  std::map<std::string, std::string> tags;
  for (Json request = request_for(stream);;) {
    const Json reply = call(*this, stream, "ListTagsForStream", request, stop);
    const Json::Array& page = reply["Tags"].items();
    for (const Json& tag : page) tags[tag["Key"].text()] = tag["Value"].text();
    if (reply["HasMoreTags"].boolean() != true || page.empty()) return tags;
    request.set("ExclusiveStartTagKey", page.back()["Key"]);
  }
}

StreamInfo Client::create_stream(const std::string& name, const StreamSettings& settings,
                                 std::stop_token stop) const {
  check(name, settings);
  start_creating(*this, name, settings, stop);
  return raise_settings(*this, name, settings, stop);
}

StreamInfo Client::ensure_stream(const std::string& stream, const StreamSettings& settings,
                                 std::stop_token stop) const {
  check(stream, settings);
  // An ARN can name another account's stream, so only a plain name is ever created.
  if (!kinesis::is_arn(stream) &&
      !succeeds_unless(ErrorCode::not_found, [&] { describe_stream(stream, stop); })) {
    succeeds_unless(ErrorCode::conflict, [&] { start_creating(*this, stream, settings, stop); });
  }
  return raise_settings(*this, stream, settings, stop);
}

StreamInfo Client::wait_until_active(const std::string& stream, std::stop_token stop) const {
  StreamInfo info;
  poll_until(stream, "active", stop, [&] {
    info = describe_stream(stream, stop);
    if (info.status == StreamStatus::deleting || info.status == StreamStatus::disabled) {
      throw Error{ErrorCode::conflict, cat("the stream is ", to_string(info.status)), {.resource = stream}};
    }
    return info.status == StreamStatus::active;
  });
  return info;
}

void Client::split_shard(const std::string& stream, const std::string& shard_id, std::optional<HashKey> at,
                         std::stop_token stop) const {
  if (!at) {
    const std::vector<Shard> shards = list_shards(stream, {}, stop);
    const auto shard = std::ranges::find(shards, shard_id, &Shard::id);
    if (shard == shards.end())
      throw Error{ErrorCode::not_found, cat("the stream has no shard ", shard_id), {.resource = stream}};
    at = to_hash_key(to_number(midpoint(shard->range.value_or(HashRange{}))) + 1);
  }
  change(*this, stream, "SplitShard",
         request_for(stream).set("ShardToSplit", shard_id).set("NewStartingHashKey", at->to_string()), stop);
}

void Client::merge_shards(const std::string& stream, const std::string& shard_id,
                          const std::string& adjacent_id, std::stop_token stop) const {
  change(*this, stream, "MergeShards",
         request_for(stream).set("ShardToMerge", shard_id).set("AdjacentShardToMerge", adjacent_id), stop);
}

void Client::scale_stream(const std::string& stream, int shards, std::stop_token stop) const {
  change(*this, stream, "UpdateShardCount",
         request_for(stream).set("TargetShardCount", shards).set("ScalingType", "UNIFORM_SCALING"), stop);
}

void Client::delete_stream(const std::string& stream, bool with_consumers, std::stop_token stop) const {
  Json request = request_for(stream);
  if (with_consumers) request.set("EnforceConsumerDeletion", true);
  call(*this, stream, "DeleteStream", request, stop);
  poll_until(stream, "deleted", stop,
             [&] { return !succeeds_unless(ErrorCode::not_found, [&] { describe_stream(stream, stop); }); });
}

bool Client::deregister_consumer(const std::string& stream, const std::string& name,
                                 std::stop_token stop) const {
  return succeeds_unless(ErrorCode::not_found, [&] {
    const std::string arn = describe_stream(stream, stop).arn;
    call(*this, arn, "DeregisterStreamConsumer", request_for(arn).set("ConsumerName", name), stop);
  });
}

}  // namespace weir
