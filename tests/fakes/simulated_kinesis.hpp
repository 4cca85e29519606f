#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/loop.hpp"
#include "kinesis/stream_api.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::test {

// The chance, from 0 to 1, that each attempt or event meets a fault.
struct FaultRates {
  double throttle = 0;
  double error = 0;             // InternalFailure.
  double lost_request = 0;      // A network error, and no effect.
  double lost_reply = 0;        // A network error after the effect.
  double late_request = 0;      // A timeout, and the effect up to one more attempt timeout later.
  double late_reply = 0;        // Up to twice the attempt timeout, so half of them time out.
  double silence = 0;           // A timeout, and no effect. For each event: the subscription goes quiet.
  double failed_entry = 0;      // For each entry of a put.
  double empty_page = 0;        // Of a poll.
  double stale_listing = 0;     // As before the last reshard, or with open parents, or with a child missing.
  double cut_subscription = 0;  // For each event.

  static FaultRates all(double rate) {
    return {rate, rate, rate, rate, rate, rate, rate, rate, rate, rate, rate};
  }
};

struct SimulationOptions {
  bool quotas = false;
  Duration min_latency = 1ms;  // Each way, drawn from the loop's seed.
  Duration max_latency = 5ms;
  Duration attempt_timeout = 10s;
  Duration call_timeout = 60s;  // For the calls that retry.
  Duration transition_time = 0s;
  Duration heartbeat = 5s;
  int max_page_records = 10'000;  // Lower it to spread few records over many pages and events.
  bool log_calls = true;
};

// One attempt that reached the service.
struct SimulatedCall {
  Instant time;
  int client = 0;
  std::string_view operation;  // "GetRecords"
  std::string stream;
  std::string shard;
  std::optional<ErrorCode> error;
  std::size_t records = 0;  // Stored or returned.
  std::size_t bytes = 0;
};

// Destroying a client drops its callbacks and ends its subscriptions. Requests under way still arrive.
class SimulatedClient : public StreamApi {
 public:
  virtual int id() const = 0;
  // While it is cut off, its requests, replies and events vanish.
  virtual void set_reachable(bool reachable) = 0;
};

// The local server's stream model behind StreamApi, with no sockets and no JSON. Use it on the loop only,
// which must outlive it. The methods here act at once, meet no quota or fault, and throw Error.
class SimulatedKinesis {
 public:
  explicit SimulatedKinesis(Loop& loop, const SimulationOptions& options = {});
  SimulatedKinesis(const SimulatedKinesis&) = delete;
  SimulatedKinesis& operator=(const SimulatedKinesis&) = delete;
  ~SimulatedKinesis();

  std::unique_ptr<SimulatedClient> connect();
  // For a worker with a view of the loop of its own, which can pause: callbacks go through its `post`.
  // It must outlive the client.
  std::unique_ptr<SimulatedClient> connect(Loop& client_loop);

  // Faults act as on LocalKinesis, and operations have the service's names: DescribeStreamSummary,
  // ListShards, GetShardIterator, GetRecords, SubscribeToShard, PutRecords, RegisterStreamConsumer and so on.
  // `silence` with a `delay` is a late request: it takes effect after the delay, and gets no reply.
  void script(const Fault& fault);
  void clear_faults();  // Scripted and random.
  void set_fault_rates(const FaultRates& rates);

  Timestamp now() const;
  // Moves only the service's clock, so that records and iterators age with no task run.
  void advance_clock(Duration by);

  // These return the stream's ARN. A stream answers to it and to its name.
  std::string create_stream(const std::string& name, int shards = 1);
  std::string create_stream(const std::string& name, const StreamSettings& settings);
  // As DynamoDB Streams: no lag, children, hash ranges, keys or fan-out; pages of 1,000; `trimmed` errors.
  // It also answers to "dynamodb:TABLE".
  std::string create_dynamodb_stream(const std::string& table, int shards = 1);
  void delete_stream(const std::string& stream);
  // Closes every shard and makes no children, as disabling a DynamoDB stream does.
  void disable_stream(const std::string& stream);
  void set_service_placement(const std::string& stream, bool enabled);

  // These return the ids of the new open shards.
  std::vector<std::string> split(const std::string& stream, const std::string& shard_id,
                                 std::optional<HashKey> at = {});
  std::string merge(const std::string& stream, const std::string& shard_id, const std::string& adjacent_id);
  std::string roll_over(const std::string& stream, const std::string& shard_id);  // One child.
  std::vector<std::string> scale(const std::string& stream, int shards);

  std::vector<Shard> shards(const std::string& stream) const;       // All that are unexpired.
  std::vector<Shard> open_shards(const std::string& stream) const;  // In the order of their ranges.
  std::vector<StreamConsumer> consumers(const std::string& stream) const;
  std::size_t open_subscriptions() const;

  LocalRecord put(const std::string& stream, std::string_view partition_key, std::string_view data,
                  std::optional<HashKey> explicit_hash_key = {});
  // The unexpired records of one shard, or of all shards with parents first. Within a stream, sequence
  // numbers have one length and rise in the order of storing, across shards too.
  std::vector<LocalRecord> records(const std::string& stream, const std::string& shard_id = {}) const;

  const std::vector<SimulatedCall>& calls() const;
  CallCounts counts(const std::string& operation = {}) const;  // Kept even without `log_calls`.

  struct World;

 private:
  std::shared_ptr<World> world_;
};

}  // namespace weir::test
