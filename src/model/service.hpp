#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/stream.hpp"

namespace weir::model {

struct ServiceOptions {
  bool quotas = false;
  std::size_t max_stored_bytes = SIZE_MAX;
  std::chrono::milliseconds transition_time{0};
  std::chrono::milliseconds heartbeat{5000};
  std::size_t max_page_records = 10'000;
};

struct Receipt {
  enum class Outcome { stored, throttled, injected };
  Outcome outcome;
  const ShardState* shard;
  Ordinal ordinal = 0;
};

// Says whether an entry, given its place in the request and its shard, is to fail.
using FailEntry = std::function<bool(std::size_t, std::string_view)>;

struct Poll {
  Slice slice;
  std::string next_iterator;  // Empty at the end of the shard.
};

struct ConsumerRef {
  std::shared_ptr<Stream> stream;
  std::shared_ptr<Registration> consumer;
};

// Whether a stream or a consumer can have this name.
bool is_name(std::string_view name);
std::size_t count_characters(std::string_view text);
// The name in a stream's or a consumer's ARN. Other text comes back as it is.
std::string_view stream_name_of(std::string_view name_or_arn);

// One account: its streams and consumers, their states, and its limits. Looking a stream up brings it to the
// given time, which the calls that take that stream then use. One thread at a time.
class Service {
 public:
  static constexpr std::size_t max_open_shards = 20'000;
  static constexpr std::size_t max_on_demand_streams = 50;
  static constexpr std::size_t max_request_bytes = 10 * mebibyte;

  explicit Service(const ServiceOptions& options = {}) : options_{options} {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  const ServiceOptions& options() const { return options_; }
  void set_quotas(bool enabled) { options_.quotas = enabled; }
  std::size_t stored_bytes() const { return stored_bytes_; }
  bool on_demand_advantage = false;

  // Counts a call against its control-plane rate, if it has one and quotas are on.
  Result<void> admit(std::string_view operation, std::string_view stream, Timestamp now);
  // Frees expired records and finishes deletions.
  void sweep(Timestamp now);

  Result<std::shared_ptr<Stream>> create_stream(const std::string& name, const StreamSettings& settings,
                                                Timestamp now);
  Result<std::shared_ptr<Stream>> find(std::string_view name_or_arn, Timestamp now);
  // As `find`, but a stream that is still being created is not there yet.
  Result<std::shared_ptr<Stream>> find_usable(std::string_view name_or_arn, Timestamp now);
  // Finds the stream that a token was issued for, and not a later one of the same name.
  Result<std::shared_ptr<Stream>> find(std::string_view name, std::uint64_t id, Timestamp now);
  std::vector<std::shared_ptr<Stream>> streams(Timestamp now);  // By name.
  std::size_t open_shards() const;

  // Makes a change to an ACTIVE stream, which is then UPDATING for a while.
  Result<void> update(Stream& stream, const std::function<Result<void>()>& change) const;
  Result<void> check_room_for_shards(std::size_t more) const;
  Result<void> check_warm_throughput(bool on_demand) const;
  // Counts a change that the service allows only `limit` times in 24 hours.
  Result<void> admit_daily(const Stream& stream, std::deque<Timestamp>& recent, std::size_t limit) const;
  Result<void> delete_stream(Stream& stream, bool with_consumers);
  void erase(Stream& stream);

  Result<void> check_put(const Stream& stream, std::span<const PutEntry> entries);
  Result<std::vector<Receipt>> put(Stream& stream, std::span<const PutEntry> entries,
                                   const FailEntry& fail_entry = {});
  Result<std::string> get_iterator(Stream& stream, std::string_view shard_id, const Position& from) const;
  // A limit of 0 gives an empty page.
  Result<Poll> get_records(std::string_view iterator, std::size_t limit, Timestamp now);

  Result<std::shared_ptr<Registration>> register_consumer(Stream& stream, const std::string& name);
  Result<ConsumerRef> find_consumer(std::string_view stream_arn, std::string_view name, Timestamp now);
  Result<ConsumerRef> find_consumer(std::string_view consumer_arn, Timestamp now);
  void deregister_consumer(const ConsumerRef& registered) const;

 private:
  ServiceOptions options_;
  std::size_t stored_bytes_ = 0;
  std::map<std::string, std::shared_ptr<Stream>, std::less<>> streams_;
  std::map<std::string, Rate> rates_;
  std::uint64_t last_stream_id_ = 0;
  Timestamp last_erased_creation_{};
  std::uint64_t last_consumer_serial_ = 0;
};

}  // namespace weir::model
