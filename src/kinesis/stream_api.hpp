#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/logger.hpp"
#include "base/loop.hpp"
#include "base/memory_gate.hpp"
#include "base/result.hpp"
#include "base/time.hpp"
#include "weir/position.hpp"
#include "weir/stream.hpp"

namespace weir {

class Client;

struct RecordsRequest {
  std::string stream;
  std::string iterator;
  int limit = 10'000;  // Lowered to the service's own maximum.
  UnpackOptions unpack;
  std::shared_ptr<MemoryGate> gate;  // Optional. The page's storage holds the reservation.
};

struct SubscribeRequest {
  std::string consumer_arn;
  std::string shard_id;
  Position from;
  UnpackOptions unpack;
  std::shared_ptr<MemoryGate> gate;  // Asked for each event; while it waits, so does the server.
  // Silence for this long ends the subscription with a timeout. Waiting at the gate does not count.
  Duration idle_limit = std::chrono::seconds{30};
};

// All that the state machines know of Kinesis and DynamoDB Streams. The simulator implements it too.
//
// Calls are made on the loop. A callback runs on the loop, never inside the call that started it, and never
// once its stop was requested. Every call has a deadline.
class StreamApi {
 public:
  virtual ~StreamApi() = default;

  // These retry what can pass until the call's deadline, and give up within seconds on an unreachable
  // endpoint.
  virtual void describe(const std::string& stream, std::stop_token, Callback<StreamInfo>) = 0;
  virtual void list_shards(const std::string& stream, const ShardQuery&, std::stop_token,
                           Callback<std::vector<Shard>>) = 0;
  virtual void register_consumer(const std::string& stream_arn, const std::string& name, std::stop_token,
                                 Callback<StreamConsumer>) = 0;
  virtual void describe_consumer(const std::string& stream_arn, const std::string& name, std::stop_token,
                                 Callback<StreamConsumer>) = 0;
  virtual void deregister_consumer(const std::string& consumer_arn, std::stop_token, Callback<void>) = 0;

  // These make one attempt, because the caller paces the shard. A DynamoDB stream is named by its ARN here.
  // A position with a sub-sequence number starts AT its record; the caller skips the members that are done.
  virtual void get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                            std::stop_token, Callback<std::string>) = 0;
  virtual void get_records(RecordsRequest, std::stop_token, Callback<Page>) = 0;
  // `ended` gets no error when the server finishes the subscription in the ordinary way.
  virtual void subscribe(SubscribeRequest, std::stop_token, std::function<void(Page)> on_page,
                         Callback<void> ended) = 0;
  // The entries are encoded before this returns.
  virtual void put_records(const std::string& stream, std::span<const PutEntry>, std::stop_token,
                           Callback<std::vector<PutOutcome>>) = 0;

  // What the stream's own clock reads now, going by its replies so far.
  virtual TimeBounds service_time(const std::string& stream) = 0;
};

std::unique_ptr<StreamApi> make_stream_api(const Client& client, std::shared_ptr<Loop> loop);

// Writes to the log callback in the client's options.
Logger logger_of(const Client& client);

}  // namespace weir
