#include "model/service.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/refusal.hpp"
#include "model/token.hpp"

namespace weir::model {
namespace {

constexpr std::size_t max_creating = 5;

struct Quota {
  std::string_view operation;
  std::size_t per_second;
  bool per_stream = false;
};

constexpr Quota quotas[] = {
    {"AddTagsToStream", 5},
    {"CreateStream", 5},
    {"DecreaseStreamRetentionPeriod", 5, true},
    {"DeleteStream", 5},
    {"DeregisterStreamConsumer", 5, true},
    {"DescribeLimits", 1},
    {"DescribeStream", 10},
    {"DescribeStreamConsumer", 20, true},
    {"DescribeStreamSummary", 20},
    {"DryRun", 1, true},
    {"IncreaseStreamRetentionPeriod", 5, true},
    {"ListShards", 1000, true},
    {"ListStreamConsumers", 5, true},
    {"ListStreams", 5},
    {"ListTagsForStream", 5},
    {"MergeShards", 5},
    {"RegisterStreamConsumer", 5},
    {"RemoveTagsFromStream", 5},
    {"SplitShard", 5},
    {"UpdateShardCount", 10},
};

std::string label(std::string_view stream) { return cat("Stream ", stream, " under account ", account_id); }

std::unexpected<Error> no_stream(std::string_view name) {
  return refuse("ResourceNotFound", cat(label(name), " not found."));
}

Result<void> require_active(const Stream& stream) {
  if (stream.info.status == StreamStatus::active) return {};
  return refuse("ResourceInUse", cat(label(stream.info.name), " not ACTIVE, instead in state ",
                                     to_string(stream.info.status)));
}

std::unexpected<Error> bad_name(std::string_view name) {
  return refuse("Validation", cat("The name '", name, "' must be 1 to 128 characters of [a-zA-Z0-9_.-]."));
}

Result<void> check_entry(const StreamInfo& stream, const PutEntry& entry) {
  if (entry.partition_key.empty() && !stream.service_placement) {
    return refuse("Validation", "A record needs a PartitionKey unless the distribution strategy is AUTO.");
  }
  if (entry.partition_key.size() > 256 && count_characters(entry.partition_key) > 256) {
    return refuse("Validation", "A PartitionKey must have length less than or equal to 256.");
  }
  const std::size_t size = entry.partition_key.size() + entry.data.size();
  if (size > stream.max_record_bytes) {
    return refuse("Validation",
                  cat("A record of ", size, " bytes with its key passes the maximum record size of ",
                      "stream ", stream.name, ", which is ", stream.max_record_bytes, "."));
  }
  return {};
}

bool take_write_quota(ShardState& shard, std::size_t size, Timestamp now) {
  if (!shard.written_bytes.allows(size, now) || !shard.written_records.take(now)) return false;
  shard.written_bytes.spend(size);
  return true;
}

// Unlike Kinesis, DynamoDB Streams says when a position has expired.
Result<void> check_untrimmed(const Stream& stream, const ShardState& shard, Ordinal from) {
  if (!stream.info.dynamodb || from > shard.log.trimmed_through()) return {};
  return refuse("TrimmedDataAccess",
                "The operation attempted to read past the oldest stream record in a shard.");
}

std::string iterator_at(const Stream& stream, const ShardState& shard, Ordinal next) {
  return seal({Token::Kind::iterator, stream.now(), stream.info.name, stream.id(), shard.index, next});
}

}  // namespace

bool is_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
  return !name.empty() && name.size() <= 128 && name.find_first_not_of(allowed) == std::string_view::npos;
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string_view stream_name_of(std::string_view name_or_arn) {
  constexpr std::string_view marker = ":stream/";
  const std::size_t start = name_or_arn.find(marker);
  if (start == std::string_view::npos) return name_or_arn;
  const std::string_view rest = name_or_arn.substr(start + marker.size());
  return rest.substr(0, rest.find('/'));
}

Result<void> Service::admit(std::string_view operation, std::string_view stream, Timestamp now) {
  if (!options_.quotas) return {};
  const Quota* quota = std::ranges::find(quotas, operation, &Quota::operation);
  if (quota == std::end(quotas)) return {};
  const std::string key = cat(operation, " ", quota->per_stream ? stream : "");
  if (rates_.try_emplace(key, quota->per_second).first->second.take(now)) return {};
  return refuse(operation == "DryRun" ? "Throttling" : "LimitExceeded",
                cat("Rate exceeded for ", operation, " under account ", account_id, "."));
}

void Service::sweep(Timestamp now) {
  for (const auto& stream : streams(now)) stream->free_expired_records();
  for (auto rate = rates_.begin(); rate != rates_.end();) {
    rate = rate->second.allows(SIZE_MAX, now) ? rates_.erase(rate) : std::next(rate);
  }
}

Result<std::shared_ptr<Stream>> Service::create_stream(const std::string& name,
                                                       const StreamSettings& settings, Timestamp now) {
  if (!is_name(name)) return bad_name(name);
  if (find(name, now)) return refuse("ResourceInUse", cat(label(name), " already exists."));
  const int shards = settings.shards.value_or(4);
  if (shards < 1) return refuse("Validation", "A stream needs at least one shard.");
  if (settings.service_placement && settings.shards) {
    return refuse("InvalidArgument", "RecordDistributionStrategy AUTO needs an ON_DEMAND stream.");
  }
  if (auto room = check_room_for_shards(shards); !room) return std::unexpected{room.error()};
  std::size_t creating = 0, on_demand = 0;
  for (const auto& other : streams(now)) {
    creating += other->info.status == StreamStatus::creating;
    on_demand += other->info.on_demand;
  }
  if (options_.quotas && creating >= max_creating) {
    return refuse("LimitExceeded", cat("At most ", max_creating, " streams can be CREATING at once."));
  }
  if (options_.quotas && !settings.shards && on_demand >= max_on_demand_streams) {
    return refuse("LimitExceeded", cat("An account can have ", max_on_demand_streams, " on-demand streams."));
  }

  // Clients tell a stream from an earlier one of its name by the creation time.
  StreamInfo info{.name = name,
                  .arn = cat("arn:aws:kinesis:us-east-1:", account_id, ":stream/", name),
                  .status = StreamStatus::creating,
                  .created = std::max(now, last_erased_creation_ + 1ms),
                  .retention = settings.retention.value_or(24h),
                  .max_record_bytes = settings.max_record_bytes.value_or(mebibyte),
                  .kms_key = settings.kms_key,
                  .on_demand = !settings.shards,
                  .service_placement = settings.service_placement};
  last_stream_id_ = std::max<std::uint64_t>(last_stream_id_ + 1, now.time_since_epoch().count());
  auto stream = std::make_shared<Stream>(std::move(info), last_stream_id_, shards, stored_bytes_);
  stream->tags = settings.tags;
  stream->settles_at = now + options_.transition_time;
  streams_.emplace(name, stream);
  return stream;
}

Result<std::shared_ptr<Stream>> Service::find(std::string_view name_or_arn, Timestamp now) {
  const std::string_view name = stream_name_of(name_or_arn);
  const auto found = streams_.find(name);
  if (found == streams_.end()) return no_stream(name);
  std::shared_ptr<Stream> stream = found->second;
  stream->advance(now);
  if (stream->info.status != StreamStatus::deleting || stream->now() < stream->settles_at) return stream;
  erase(*stream);
  return no_stream(name);
}

Result<std::shared_ptr<Stream>> Service::find_usable(std::string_view name_or_arn, Timestamp now) {
  auto stream = find(name_or_arn, now);
  if (stream && (*stream)->info.status == StreamStatus::creating) return no_stream((*stream)->info.name);
  return stream;
}

Result<std::shared_ptr<Stream>> Service::find(std::string_view name, std::uint64_t id, Timestamp now) {
  auto stream = find(name, now);
  if (stream && (*stream)->id() != id) return no_stream(name);
  return stream;
}

std::vector<std::shared_ptr<Stream>> Service::streams(Timestamp now) {
  std::vector<std::shared_ptr<Stream>> all;
  all.reserve(streams_.size());
  for (const auto& [name, stream] : streams_) all.push_back(stream);
  std::erase_if(all, [&](const std::shared_ptr<Stream>& stream) { return !find(stream->info.name, now); });
  return all;
}

std::size_t Service::open_shards() const {
  std::size_t total = 0;
  for (const auto& [name, stream] : streams_) total += stream->describe().open_shards;
  return total;
}

Result<void> Service::update(Stream& stream, const std::function<Result<void>()>& change) const {
  return require_active(stream).and_then(change).transform([&] {
    stream.info.status = StreamStatus::updating;
    stream.settles_at = stream.now() + options_.transition_time;
  });
}

Result<void> Service::check_room_for_shards(std::size_t more) const {
  if (open_shards() + more <= max_open_shards) return {};
  return refuse("LimitExceeded", cat("This request would exceed the shard limit for the account ", account_id,
                                     ", which is ", max_open_shards, "."));
}

Result<void> Service::check_warm_throughput(bool on_demand) const {
  if (on_demand && on_demand_advantage) return {};
  return refuse("Validation",
                "Warm throughput needs an ON_DEMAND stream in an account with On-demand Advantage.");
}

Result<void> Service::admit_daily(const Stream& stream, std::deque<Timestamp>& recent,
                                  std::size_t limit) const {
  if (!options_.quotas) return {};
  while (!recent.empty() && stream.now() - recent.front() >= 24h) recent.pop_front();
  if (recent.size() >= limit) {
    return refuse("LimitExceeded",
                  cat(label(stream.info.name), " allows this change ", limit, " times in 24 hours."));
  }
  recent.push_back(stream.now());
  return {};
}

Result<void> Service::delete_stream(Stream& stream, bool with_consumers) {
  if (auto active = require_active(stream); !active) return active;
  if (!stream.consumers.empty() && !with_consumers) {
    return refuse("ResourceInUse",
                  cat(label(stream.info.name), " has registered consumers. Deregister them, ",
                      "or set EnforceConsumerDeletion."));
  }
  stream.info.status = StreamStatus::deleting;
  stream.settles_at = stream.now() + options_.transition_time;
  if (options_.transition_time == 0ms) erase(stream);
  return {};
}

void Service::erase(Stream& stream) {
  last_erased_creation_ = std::max(last_erased_creation_, stream.info.created);
  stream.erase();
  streams_.erase(streams_.find(stream.info.name));
}

Result<void> Service::check_put(const Stream& stream, std::span<const PutEntry> entries) {
  if (stream.info.status == StreamStatus::disabled) return require_active(stream);
  if (entries.empty() || entries.size() > 500) {
    return refuse("Validation", cat("A request must have 1 to 500 records, not ", entries.size(), "."));
  }
  std::size_t bytes = 0;
  for (const PutEntry& entry : entries) {
    if (auto valid = check_entry(stream.info, entry); !valid) return valid;
    bytes += entry.partition_key.size() + entry.data.size();
  }
  if (bytes > max_request_bytes) return refuse("InvalidArgument", "Records size exceeds 10 MB limit");

  const std::size_t cost = bytes + entries.size() * RecordLog::cost(0);
  if (stored_bytes_ + cost > options_.max_stored_bytes) sweep(stream.now());
  if (stored_bytes_ + cost <= options_.max_stored_bytes) return {};
  return refuse("LimitExceeded",
                cat("The local server keeps records in memory and has reached its limit of ",
                    options_.max_stored_bytes, " bytes. Delete a stream, or raise the limit."));
}

Result<std::vector<Receipt>> Service::put(Stream& stream, std::span<const PutEntry> entries,
                                          const FailEntry& fail_entry) {
  if (auto valid = check_put(stream, entries); !valid) return std::unexpected{valid.error()};
  std::vector<Receipt> receipts;
  receipts.reserve(entries.size());
  for (const PutEntry& entry : entries) {
    ShardState& shard = stream.place(entry);
    const std::size_t size = entry.partition_key.size() + entry.data.size();
    if (fail_entry && fail_entry(receipts.size(), shard.info.id)) {
      receipts.push_back({Receipt::Outcome::injected, &shard});
    } else if (options_.quotas && !take_write_quota(shard, size, stream.now())) {
      receipts.push_back({Receipt::Outcome::throttled, &shard});
    } else {
      receipts.push_back({Receipt::Outcome::stored, &shard, stream.append(shard, entry)});
    }
  }
  return receipts;
}

Result<std::string> Service::get_iterator(Stream& stream, std::string_view shard_id,
                                          const Position& from) const {
  const auto found = stream.shard(shard_id);
  if (!found) return std::unexpected{found.error()};
  ShardState& shard = **found;
  const auto first = stream.seek(shard, from);
  if (!first) return std::unexpected{first.error()};
  if (options_.quotas && !shard.iterators.take(stream.now())) {
    return shard_rate_exceeded(stream.info.name, shard_id);
  }
  return check_untrimmed(stream, shard, *first).transform([&] { return iterator_at(stream, shard, *first); });
}

Result<Poll> Service::get_records(std::string_view iterator, std::size_t limit, Timestamp now) {
  const auto token = unseal(iterator, Token::Kind::iterator, now);
  if (!token) return std::unexpected{token.error()};
  const auto found_stream = find(token->stream, token->stream_id, now);
  const auto found_shard =
      found_stream.and_then([&](const auto& stream) { return stream->shard(token->place); });
  if (!found_shard) return std::unexpected{found_shard.error()};
  const Stream& stream = **found_stream;
  ShardState& shard = **found_shard;
  if (auto kept = check_untrimmed(stream, shard, token->detail); !kept) return std::unexpected{kept.error()};
  if (options_.quotas && !(shard.polled_bytes.allows(1, now) && shard.polls.take(now))) {
    return shard_rate_exceeded(stream.info.name, shard.info.id);
  }

  Poll poll{stream.read(shard, token->detail, std::min(limit, options_.max_page_records), max_request_bytes)};
  if (options_.quotas) shard.polled_bytes.spend_on_read(poll.slice.bytes);
  if (!poll.slice.shard_end) poll.next_iterator = iterator_at(stream, shard, poll.slice.next);
  return poll;
}

Result<std::shared_ptr<Registration>> Service::register_consumer(Stream& stream, const std::string& name) {
  if (!is_name(name)) return bad_name(name);
  if (stream.info.status != StreamStatus::updating) {
    if (auto active = require_active(stream); !active) return std::unexpected{active.error()};
  }
  if (find_consumer(stream.info.name, name, stream.now())) {
    return refuse("ResourceInUse", cat("Consumer ", name, " under stream ", stream.info.name,
                                       " already exists for account ", account_id, "."));
  }
  const std::size_t limit = on_demand_advantage ? 50 : 20;
  if (stream.consumers.size() >= limit) {
    return refuse("LimitExceeded", cat(label(stream.info.name), " already has ", limit, " consumers."));
  }
  const std::size_t creating = std::ranges::count(stream.consumers, StreamConsumer::Status::creating,
                                                  [](const auto& other) { return other->info.status; });
  if (options_.quotas && creating >= max_creating) {
    return refuse("LimitExceeded", cat("At most ", max_creating, " consumers can be CREATING at once."));
  }

  // The ARN ends with the creation time in seconds, and must differ from that of any earlier registration.
  last_consumer_serial_ =
      std::max<std::uint64_t>(last_consumer_serial_ + 1, stream.now().time_since_epoch() / 1s);
  const StreamConsumer info{name, cat(stream.info.arn, "/consumer/", name, ":", last_consumer_serial_),
                            StreamConsumer::Status::creating};
  return stream.consumers.emplace_back(std::make_shared<Registration>(
      info, stream.now(), last_consumer_serial_, stream.now() + options_.transition_time));
}

Result<ConsumerRef> Service::find_consumer(std::string_view stream_arn, std::string_view name,
                                           Timestamp now) {
  const auto stream = find(stream_arn, now);
  if (!stream) return std::unexpected{stream.error()};
  for (const auto& consumer : (*stream)->consumers) {
    if (consumer->info.name == name) return ConsumerRef{*stream, consumer};
  }
  return refuse("ResourceNotFound",
                cat("Consumer ", name, " under stream ", (*stream)->info.name, " not found."));
}

Result<ConsumerRef> Service::find_consumer(std::string_view consumer_arn, Timestamp now) {
  const std::string_view last_part = consumer_arn.substr(consumer_arn.rfind('/') + 1);
  auto found = find_consumer(consumer_arn, last_part.substr(0, last_part.find(':')), now);
  if (!found || found->consumer->info.arn.ends_with(cat("/", last_part))) return found;
  return refuse("ResourceNotFound", cat("Consumer ", consumer_arn, " not found."));
}

void Service::deregister_consumer(const ConsumerRef& registered) const {
  registered.consumer->info.status = StreamConsumer::Status::deleting;
  registered.consumer->settles_at = registered.stream->now() + options_.transition_time;
  registered.stream->wake_watchers();
}

}  // namespace weir::model
