#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "aws/runtime.hpp"
#include "kinesis/page_sinks.hpp"
#include "kinesis/stream_api.hpp"

namespace weir::kinesis {

// The calls that both Client and StreamApi make. Each callback runs exactly once: on an I/O thread, or inside
// the call if it is refused before anything is sent.
struct Calls {
  std::shared_ptr<aws::Runtime> runtime;
  std::stop_token stop;
  bool retry = true;

  // Any operation with a JSON request and reply, on the service that `stream` belongs to.
  void call(const std::string& stream, const std::string& operation, const Json& request,
            Callback<Json> done) const;

  // Turns "dynamodb:TABLE" into the ARN of the table's stream, and leaves other names as they are.
  void resolve(const std::string& stream, Callback<std::string> done) const;
  void describe(const std::string& stream, Callback<StreamInfo> done) const;
  void list_shards(const std::string& stream, const ShardQuery& query,
                   Callback<std::vector<Shard>> done) const;

  void get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                    Callback<std::string> done) const;
  void get_records(const RecordsRequest& request, Admit admit, Callback<Page> done) const;
  void subscribe(const SubscribeRequest& request, Admit admit, std::function<void(Page)> on_page,
                 Callback<void> ended) const;
  void put_records(const std::string& stream, std::span<const PutEntry> entries,
                   Callback<std::vector<PutOutcome>> done) const;

  void register_consumer(const std::string& stream_arn, const std::string& name,
                         Callback<StreamConsumer> done) const;
  void describe_consumer(const std::string& stream_arn, const std::string& name,
                         Callback<StreamConsumer> done) const;
  void deregister_consumer(const std::string& consumer_arn, Callback<void> done) const;
};

// Gives an error found in a reply the resource and action that errors from the transport have.
Error in_call(const Error& error, const std::string& stream, std::string_view operation);

}  // namespace weir::kinesis
