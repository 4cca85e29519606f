// Describing and listing.
#include <algorithm>

#include "base/text.hpp"
#include "model/token.hpp"
#include "server/operations.hpp"

namespace weir::server {
namespace {

using model::ShardFilter;
using model::Token;

std::size_t page_size(const Input& input, std::string_view member, std::int64_t most) {
  return std::min(input.integer(member, 1, 10'000).value_or(most), most);
}

// Cuts a list that was gathered with one item to spare. Returns whether more follow.
template <class Item>
bool cut_to_page(std::vector<Item>& items, std::size_t size) {
  const bool more = items.size() > size;
  if (more) items.resize(size);
  return more;
}

std::optional<Token> next_token(const Call& call, Token::Kind kind) {
  const std::string& text = call.input.text("NextToken");
  if (text.empty()) return std::nullopt;
  return value_or_throw(model::unseal(text, kind, call.now));
}

// Leaves out null members and orders the rest.
Json tidy(const Json& object) {
  Json::Object members = object.members();
  std::erase_if(members, [](const Json::Member& member) { return member.second.is_null(); });
  for (auto next = members.begin(); next != members.end(); ++next) {
    std::iter_swap(next, std::ranges::min_element(next, members.end(), {}, &Json::Member::first));
  }
  return members;
}

Json describe_shards(const std::vector<Shard>& shards) {
  Json list = Json::array();
  for (const Shard& shard : shards) {
    Json item, numbers;
    if (shard.parents.size() > 1) item.set("AdjacentParentShardId", shard.parents[1]);
    item.set("HashKeyRange", describe_range(*shard.range));
    if (!shard.parents.empty()) item.set("ParentShardId", shard.parents[0]);
    if (shard.closed()) numbers.set("EndingSequenceNumber", shard.ending_sequence);
    numbers.set("StartingSequenceNumber", shard.starting_sequence);
    item.set("SequenceNumberRange", std::move(numbers)).set("ShardId", shard.id);
    list.push(std::move(item));
  }
  return list;
}

Json summarise(const StreamInfo& info) {
  return Json::object(
      {{"StreamARN", info.arn},
       {"StreamCreationTimestamp", info.created},
       {"StreamModeDetails", Json::object({{"StreamMode", info.on_demand ? "ON_DEMAND" : "PROVISIONED"}})},
       {"StreamName", info.name},
       {"StreamStatus", to_string(info.status)}});
}

Json describe_settings(const model::Stream& stream) {
  const Json::Array metrics(stream.shard_metrics.begin(), stream.shard_metrics.end());
  Json description = summarise(stream.info);
  description.set("EncryptionType", stream.info.kms_key.empty() ? "NONE" : "KMS")
      .set("EnhancedMonitoring", Json::array({Json::object({{"ShardLevelMetrics", metrics}})}))
      .set("RetentionPeriodHours", stream.info.retention.count());
  if (!stream.info.kms_key.empty()) description.set("KeyId", stream.info.kms_key);
  return description;
}

void describe_stream_summary(Call& call) {
  const auto stream = call.stream();
  const StreamInfo info = stream->describe();
  Json summary = describe_settings(*stream);
  summary.set("ConsumerCount", info.consumers)
      .set("MaxRecordSizeInKiB", info.max_record_bytes / 1024)
      .set("OpenShardCount", info.open_shards)
      .set("WarmThroughput", describe_warm_throughput(*stream));
  if (info.on_demand)
    summary.set("RecordDistributionStrategy", info.service_placement ? "AUTO" : "USER_PARTITION_KEY");
  call.answer({{"StreamDescriptionSummary", tidy(summary)}});
}

void describe_stream(Call& call) {
  const std::size_t size = page_size(call.input, "Limit", 100);
  const std::string& after = call.input.text("ExclusiveStartShardId", shapes::name);
  const auto stream = call.stream();
  std::vector<Shard> shards;
  if (stream->info.status != StreamStatus::creating) {
    shards = stream->list({}, after, size + 1, call.meets(Fault::Kind::stale_listing));
  }
  Json description = describe_settings(*stream);
  description.set("HasMoreShards", cut_to_page(shards, size));
  call.answer({{"StreamDescription", tidy(description.set("Shards", describe_shards(shards)))}});
}

struct ShardListing {
  std::shared_ptr<model::Stream> stream;
  ShardFilter filter;
  std::string after_id;
};

// The stream that the request names, unless it asks for an earlier one of that name.
std::shared_ptr<model::Stream> stream_as_created(const Call& call) {
  auto stream = call.stream();
  const auto created = call.input.time("StreamCreationTimestamp");
  const auto second = [](Timestamp time) { return std::chrono::floor<std::chrono::seconds>(time); };
  if (created && second(*created) != second(stream->info.created)) {
    reject("ResourceNotFound", cat("Stream ", stream->info.name, " with that creation time not found."));
  }
  return stream;
}

ShardListing start_listing(const Call& call) {
  ShardListing listing{.after_id = call.input.text("ExclusiveStartShardId", shapes::name)};
  const Input filter = call.input.nested("ShardFilter");
  if (call.input.has("ShardFilter")) filter.require({"Type"});
  const std::string& type = filter.choice("Type", {"AFTER_SHARD_ID", "AT_TRIM_HORIZON", "FROM_TRIM_HORIZON",
                                                   "AT_LATEST", "AT_TIMESTAMP", "FROM_TIMESTAMP"});
  if ((type == "AFTER_SHARD_ID") != filter.has("ShardId") ||
      type.ends_with("TIMESTAMP") != filter.has("Timestamp")) {
    reject("InvalidArgument",
           "In a ShardFilter, ShardId goes only with AFTER_SHARD_ID and Timestamp only with "
           "AT_TIMESTAMP and FROM_TIMESTAMP, which need them.");
  }
  listing.after_id = std::max(listing.after_id, filter.text("ShardId", shapes::name));
  listing.filter = {type.starts_with("AT_") ? ShardFilter::Kind::open_at : ShardFilter::Kind::open_since,
                    type == "AT_LATEST" ? Timestamp::max() : filter.time("Timestamp").value_or(Timestamp{})};
  listing.stream = stream_as_created(call);
  return listing;
}

std::uint64_t pack(ShardFilter filter) {
  return static_cast<std::uint64_t>(filter.time.time_since_epoch().count()) << 1 |
         std::to_underlying(filter.kind);
}

ShardListing resume_listing(const Call& call, const Token& token) {
  for (const char* member :
       {"StreamName", "StreamARN", "ExclusiveStartShardId", "StreamCreationTimestamp", "ShardFilter"}) {
    if (call.input.has(member))
      reject("InvalidArgument", cat("NextToken and ", member, " cannot be provided together."));
  }
  return {value_or_throw(call.service.find(token.stream, token.stream_id, call.now)),
          {static_cast<ShardFilter::Kind>(token.detail & 1),
           Timestamp{std::chrono::milliseconds{token.detail >> 1}}},
          model::shard_id_of(token.place)};
}

void list_shards(Call& call) {
  const std::size_t size = page_size(call.input, "MaxResults", 1000);
  const auto token = next_token(call, Token::Kind::shards);
  const auto [stream, filter, after_id] = token ? resume_listing(call, *token) : start_listing(call);
  const StreamInfo& info = stream->info;
  if (info.status != StreamStatus::active && info.status != StreamStatus::updating) {
    reject("ResourceInUse", cat("Stream ", info.name, " is in state ", to_string(info.status), "."));
  }
  auto shards = stream->list(filter, after_id, size + 1, call.meets(Fault::Kind::stale_listing));
  if (!cut_to_page(shards, size)) return call.answer({{"Shards", describe_shards(shards)}});
  const std::size_t last = *model::index_of_shard(shards.back().id);
  call.answer({{"NextToken",
                model::seal({Token::Kind::shards, call.now, info.name, stream->id(), last, pack(filter)})},
               {"Shards", describe_shards(shards)}});
}

void list_streams(Call& call) {
  const std::size_t size = page_size(call.input, "Limit", 100);
  const auto token = next_token(call, Token::Kind::streams);
  const std::string& after =
      token ? token->stream : call.input.text("ExclusiveStartStreamName", shapes::name);
  auto streams = call.service.streams(call.now);
  std::erase_if(streams, [&](const auto& stream) { return stream->info.name <= after; });
  const bool more = cut_to_page(streams, size);
  Json reply = Json::object({{"HasMoreStreams", more}}), names = Json::array(), summaries = Json::array();
  if (more) reply.set("NextToken", model::seal({Token::Kind::streams, call.now, streams.back()->info.name}));
  for (const auto& stream : streams) {
    names.push(stream->info.name);
    summaries.push(summarise(stream->info));
  }
  append_value(call.reply, reply.set("StreamNames", names).set("StreamSummaries", summaries), call.encoding);
}

void list_stream_consumers(Call& call) {
  const std::size_t size = page_size(call.input.require({"StreamARN"}), "MaxResults", 100);
  const auto token = next_token(call, Token::Kind::consumers);
  const auto stream = stream_as_created(call);
  if (token && token->stream_id != stream->id())
    reject("InvalidArgument", "NextToken is for another stream.");
  auto consumers = stream->consumers;
  std::erase_if(consumers, [&](const auto& consumer) { return token && consumer->serial <= token->place; });
  const bool more = cut_to_page(consumers, size);
  Json list = Json::array();
  for (const auto& consumer : consumers) list.push(describe_consumer(*consumer));
  if (!more) return call.answer({{"Consumers", list}});
  call.answer({{"Consumers", list},
               {"NextToken", model::seal({Token::Kind::consumers, call.now, "", stream->id(),
                                          consumers.back()->serial})}});
}

void describe_limits(Call& call) {
  const auto streams = call.service.streams(call.now);
  call.answer({{"OnDemandStreamCount",
                std::ranges::count_if(streams, [](const auto& stream) { return stream->info.on_demand; })},
               {"OnDemandStreamCountLimit", model::Service::max_on_demand_streams},
               {"OpenShardCount", call.service.open_shards()},
               {"ShardLimit", model::Service::max_open_shards}});
}

constexpr Operation listing_table[] = {
    {"DescribeLimits", describe_limits},
    {"DescribeStream", describe_stream},
    {"DescribeStreamSummary", describe_stream_summary},
    {"ListShards", list_shards},
    {"ListStreamConsumers", list_stream_consumers},
    {"ListStreams", list_streams},
};

}  // namespace

std::span<const Operation> listing_operations() { return listing_table; }

Json describe_consumer(const model::Registration& consumer) {
  constexpr std::string_view statuses[] = {"CREATING", "ACTIVE", "DELETING"};
  return Json::object({{"ConsumerARN", consumer.info.arn},
                       {"ConsumerCreationTimestamp", consumer.created},
                       {"ConsumerName", consumer.info.name},
                       {"ConsumerStatus", statuses[std::to_underlying(consumer.info.status)]}});
}

Json describe_warm_throughput(const model::Stream& stream) {
  if (!stream.warm_throughput) return {};
  return Json::object({{"CurrentMiBps", *stream.warm_throughput}, {"TargetMiBps", *stream.warm_throughput}});
}

}  // namespace weir::server
