// Tags, retention, encryption and the other settings of streams and of the account.
#include <algorithm>

#include "base/text.hpp"
#include "server/operations.hpp"

namespace weir::server {
namespace {

using model::Stream;

std::shared_ptr<Stream> update(const Call& call, const std::function<void(Stream&)>& change) {
  auto stream = call.stream();
  value_or_throw(call.service.update(*stream, [&]() -> Result<void> {
    change(*stream);
    return {};
  }));
  return stream;
}

// Those of the stream or the consumer that the request names. The service keeps either alive.
model::Tags& tags_of(const Call& call) {
  const std::string& arn = call.input.text("ResourceARN", shapes::stream_arn);
  if (arn.empty()) return call.stream()->tags;
  if (arn.contains("/consumer/"))
    return value_or_throw(call.service.find_consumer(arn, call.now)).consumer->tags;
  return value_or_throw(call.service.find(arn, call.now))->tags;
}

void tag(Call& call) {
  const model::Tags more = call.input.require({"Tags"}).tags("Tags");
  add_tags(tags_of(call), more);
}

void untag(Call& call) {
  const auto keys = call.input.require({"TagKeys"}).texts("TagKeys", 50, shapes::tag_key);
  model::Tags& tags = tags_of(call);
  for (const std::string& key : keys) tags.erase(key);
}

void list_tags(Call& call) {
  const std::size_t limit = call.input.integer("Limit", 1, 50).value_or(50);
  const model::Tags& tags = tags_of(call);
  auto next = tags.upper_bound(call.input.text("ExclusiveStartTagKey", shapes::tag_key));
  Json::Array list;
  for (; next != tags.end() && list.size() < limit; ++next) {
    list.push_back(Json::object({{"Key", next->first}, {"Value", next->second}}));
  }
  if (call.input.has("ResourceARN")) return call.answer({{"Tags", list}});
  call.answer({{"HasMoreTags", next != tags.end()}, {"Tags", list}});
}

template <bool increase>
void change_retention(Call& call) {
  const std::int64_t hours = *call.input.require({"RetentionPeriodHours"}).integer("RetentionPeriodHours");
  if (hours < 24 || hours > 8760) {
    reject("InvalidArgument", cat("The retention period must be from 24 to 8760 hours, not ", hours, "."));
  }
  update(call, [&](Stream& stream) {
    const std::int64_t current = stream.info.retention.count();
    if (increase ? hours < current : hours > current) {
      reject("InvalidArgument",
             cat("The requested retention period (", hours, " hours) cannot be ",
                 increase ? "shorter" : "longer", " than the existing ", current, " hours."));
    }
    stream.info.retention = std::chrono::hours{hours};
  });
}

template <bool start>
void change_encryption(Call& call) {
  const std::string& key = call.input.require({"EncryptionType", "KeyId"}).text("KeyId", {1, 2048});
  if (call.input.choice("EncryptionType", {"NONE", "KMS"}) != "KMS") {
    reject("InvalidArgument", "The only valid EncryptionType is KMS.");
  }
  update(call, [&](Stream& stream) { stream.info.kms_key = start ? key : ""; });
}

template <bool enable>
void change_monitoring(Call& call) {
  static constexpr std::string_view known[] = {"IncomingBytes",
                                               "IncomingRecords",
                                               "IteratorAgeMilliseconds",
                                               "OutgoingBytes",
                                               "OutgoingRecords",
                                               "ReadProvisionedThroughputExceeded",
                                               "WriteProvisionedThroughputExceeded"};
  const auto is_metric = [](std::string_view name) {
    return name == "ALL" || std::ranges::contains(known, name);
  };
  auto names =
      call.input.require({"ShardLevelMetrics"})
          .texts("ShardLevelMetrics", std::size(known), {1, 64, is_metric, "ALL or a metric's name"});
  if (std::ranges::contains(names, "ALL")) names = {std::begin(known), std::end(known)};
  Json::Array before;
  const auto changed = update(call, [&](Stream& stream) {
    before.assign(stream.shard_metrics.begin(), stream.shard_metrics.end());
    for (const std::string& name : names) {
      stream.shard_metrics.erase(name);
      if (enable) stream.shard_metrics.insert(name);
    }
  });
  call.answer({{"CurrentShardLevelMetrics", before},
               {"DesiredShardLevelMetrics",
                Json::Array(changed->shard_metrics.begin(), changed->shard_metrics.end())},
               {"StreamARN", changed->info.arn},
               {"StreamName", changed->info.name}});
}

void update_max_record_size(Call& call) {
  const std::int64_t kibibytes =
      *call.input.require({"MaxRecordSizeInKiB"}).integer("MaxRecordSizeInKiB", 1024, 10'240);
  update(call, [&](Stream& stream) { stream.info.max_record_bytes = kibibytes * 1024; });
}

void update_stream_mode(Call& call) {
  const Input details = call.input.require({"StreamARN", "StreamModeDetails"}).nested("StreamModeDetails");
  const bool on_demand =
      details.require({"StreamMode"}).choice("StreamMode", {"PROVISIONED", "ON_DEMAND"}) == "ON_DEMAND";
  const auto warm = call.input.integer("WarmThroughputMiBps", 0);
  if (warm) value_or_throw(call.service.check_warm_throughput(on_demand));
  update(call, [&](Stream& stream) {
    if (!on_demand && stream.info.service_placement) {
      reject("InvalidArgument", "A stream with the distribution strategy AUTO must stay ON_DEMAND.");
    }
    if (on_demand == stream.info.on_demand) return;
    value_or_throw(call.service.admit_daily(stream, stream.recent_mode_changes, 2));
    stream.info.on_demand = on_demand;
    stream.warm_throughput = warm;
  });
}

void update_distribution_strategy(Call& call) {
  const bool automatic = call.input.require({"StreamARN", "RecordDistributionStrategy"})
                             .choice("RecordDistributionStrategy", {"AUTO", "USER_PARTITION_KEY"}) == "AUTO";
  const auto stream = call.stream();
  if (!stream->info.on_demand)
    reject("InvalidArgument", "A distribution strategy needs an ON_DEMAND stream.");
  stream->info.service_placement = automatic;
}

void update_warm_throughput(Call& call) {
  const auto warm = call.input.require({"WarmThroughputMiBps"}).integer("WarmThroughputMiBps", 0, 10'240);
  const auto changed = update(call, [&](Stream& stream) {
    value_or_throw(call.service.check_warm_throughput(stream.info.on_demand));
    stream.warm_throughput = warm;
  });
  call.answer({{"StreamARN", changed->info.arn},
               {"StreamName", changed->info.name},
               {"WarmThroughput", describe_warm_throughput(*changed)}});
}

constexpr std::string_view commitment = "MinimumThroughputBillingCommitment";

void describe_account_settings(Call& call) {
  const Json status = Json::object({{"Status", call.service.on_demand_advantage ? "ENABLED" : "DISABLED"}});
  call.answer({{std::string{commitment}, status}});
}

void update_account_settings(Call& call) {
  const Input wanted = call.input.require({commitment}).nested(commitment);
  call.service.on_demand_advantage =
      wanted.require({"Status"}).choice("Status", {"ENABLED", "DISABLED"}) == "ENABLED";
  describe_account_settings(call);
}

constexpr Operation setting_table[] = {
    {"AddTagsToStream", tag},
    {"DecreaseStreamRetentionPeriod", change_retention<false>},
    {"DescribeAccountSettings", describe_account_settings},
    {"DisableEnhancedMonitoring", change_monitoring<false>},
    {"EnableEnhancedMonitoring", change_monitoring<true>},
    {"IncreaseStreamRetentionPeriod", change_retention<true>},
    {"ListTagsForResource", list_tags},
    {"ListTagsForStream", list_tags},
    {"RemoveTagsFromStream", untag},
    {"StartStreamEncryption", change_encryption<true>},
    {"StopStreamEncryption", change_encryption<false>},
    {"TagResource", tag},
    {"UntagResource", untag},
    {"UpdateAccountSettings", update_account_settings},
    {"UpdateMaxRecordSize", update_max_record_size},
    {"UpdateStreamMode", update_stream_mode},
    {"UpdateStreamRecordDistributionStrategy", update_distribution_strategy},
    {"UpdateStreamWarmThroughput", update_warm_throughput},
};

}  // namespace

std::span<const Operation> setting_operations() { return setting_table; }

void add_tags(model::Tags& tags, const model::Tags& more) {
  constexpr std::size_t max_tags = 50;
  model::Tags merged = more;
  merged.insert(tags.begin(), tags.end());
  if (merged.size() > max_tags)
    reject("InvalidArgument", cat("A resource can have at most ", max_tags, " tags."));
  tags = std::move(merged);
}

}  // namespace weir::server
