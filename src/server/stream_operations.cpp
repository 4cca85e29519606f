// Making, resharding and removing streams and consumers.
#include "base/text.hpp"
#include "server/operations.hpp"

namespace weir::server {
namespace {

void create_stream(Call& call) {
  const Input& input = call.input.require({"StreamName"});
  const std::string& mode =
      input.nested("StreamModeDetails").choice("StreamMode", {"PROVISIONED", "ON_DEMAND"});
  StreamSettings settings{.shards = input.integer("ShardCount", 1)};
  if (!mode.empty() && (mode == "PROVISIONED") != settings.shards.has_value()) {
    reject("InvalidArgument", "ShardCount goes with the mode PROVISIONED, and only with it.");
  }
  settings.max_record_bytes = input.integer("MaxRecordSizeInKiB", 1024, 10'240).value_or(1024) * 1024;
  settings.service_placement =
      input.choice("RecordDistributionStrategy", {"AUTO", "USER_PARTITION_KEY"}) == "AUTO";
  add_tags(settings.tags, input.tags("Tags"));
  const auto warm = input.integer("WarmThroughputMiBps", 0);
  if (warm) value_or_throw(call.service.check_warm_throughput(!settings.shards));
  const std::string& name = input.text("StreamName", shapes::name);
  value_or_throw(call.service.create_stream(name, settings, call.now))->warm_throughput = warm;
}

void delete_stream(Call& call) {
  value_or_throw(call.service.delete_stream(*call.stream(), call.input.flag("EnforceConsumerDeletion")));
}

void reshard(const Call& call, model::Stream& stream, const std::function<Result<void>()>& change) {
  if (stream.info.on_demand) {
    reject("Validation", cat("Request is invalid. Stream ", stream.info.name, " is in On-Demand mode."));
  }
  value_or_throw(call.service.update(stream, change));
}

void split_shard(Call& call) {
  const Input& input = call.input.require({"ShardToSplit", "NewStartingHashKey"});
  const std::string& shard = input.text("ShardToSplit", shapes::name);
  const HashKey at = read_hash_key("NewStartingHashKey", input.text("NewStartingHashKey"));
  const auto stream = call.stream();
  reshard(call, *stream, [&] {
    return call.service.check_room_for_shards(1).transform([&] { value_or_throw(stream->split(shard, at)); });
  });
}

void merge_shards(Call& call) {
  const Input& input = call.input.require({"ShardToMerge", "AdjacentShardToMerge"});
  const std::string& shard = input.text("ShardToMerge", shapes::name);
  const std::string& adjacent = input.text("AdjacentShardToMerge", shapes::name);
  const auto stream = call.stream();
  reshard(call, *stream, [&] { return stream->merge(shard, adjacent).transform([](const std::string&) {}); });
}

void update_shard_count(Call& call) {
  constexpr std::size_t max_shards = 10'000, max_daily = 10;
  call.input.require({"TargetShardCount", "ScalingType"}).choice("ScalingType", {"UNIFORM_SCALING"});
  const std::size_t target = *call.input.integer("TargetShardCount", 1);
  const auto stream = call.stream();
  const std::size_t current = stream->describe().open_shards;
  reshard(call, *stream, [&] {
    if (target > 2 * current || 2 * target < current || target > max_shards) {
      reject("LimitExceeded", cat("UpdateShardCount can go from half to double the ", current,
                                  " open shards, and up to ", max_shards, ". The target is ", target, "."));
    }
    return call.service.check_room_for_shards(target - std::min(target, current))
        .and_then([&] { return call.service.admit_daily(*stream, stream->recent_scalings, max_daily); })
        .transform([&] { stream->scale(target); });
  });
  call.answer({{"CurrentShardCount", current},
               {"StreamARN", stream->info.arn},
               {"StreamName", stream->info.name},
               {"TargetShardCount", target}});
}

void register_stream_consumer(Call& call) {
  const std::string& name =
      call.input.require({"StreamARN", "ConsumerName"}).text("ConsumerName", shapes::name);
  model::Tags tags;
  add_tags(tags, call.input.tags("Tags"));
  const auto consumer = value_or_throw(call.service.register_consumer(*call.stream(), name));
  consumer->tags = std::move(tags);
  call.answer({{"Consumer", describe_consumer(*consumer)}});
}

model::ConsumerRef find_consumer(const Call& call) {
  const std::string& arn = call.input.text("ConsumerARN", shapes::consumer_arn);
  const std::string& name = call.input.text("ConsumerName", shapes::name);
  if (!arn.empty()) return value_or_throw(call.service.find_consumer(arn, call.now));
  if (name.empty() || !call.input.has("StreamARN")) {
    reject("InvalidArgument", "Either ConsumerARN, or StreamARN and ConsumerName, must be given.");
  }
  return value_or_throw(call.service.find_consumer(call.stream_name(), name, call.now));
}

void describe_stream_consumer(Call& call) {
  const auto [stream, consumer] = find_consumer(call);
  call.answer({{"ConsumerDescription", describe_consumer(*consumer).set("StreamARN", stream->info.arn)}});
}

void deregister_stream_consumer(Call& call) { call.service.deregister_consumer(find_consumer(call)); }

constexpr Operation stream_table[] = {
    {"CreateStream", create_stream},
    {"DeleteStream", delete_stream},
    {"DeregisterStreamConsumer", deregister_stream_consumer},
    {"DescribeStreamConsumer", describe_stream_consumer},
    {"MergeShards", merge_shards},
    {"RegisterStreamConsumer", register_stream_consumer},
    {"SplitShard", split_shard},
    {"UpdateShardCount", update_shard_count},
};

}  // namespace

std::span<const Operation> stream_operations() { return stream_table; }

}  // namespace weir::server
