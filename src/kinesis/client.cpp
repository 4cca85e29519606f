// The calls of Client that read and write records.
#include "weir/client.hpp"

#include "base/wait.hpp"
#include "kinesis/calls.hpp"
#include "kinesis/put_wire.hpp"
#include "kinesis/stream_name.hpp"

namespace weir {

using kinesis::Calls;

namespace {

std::string resolve(const Calls& calls, const std::string& stream) {
  return value_or_throw(wait_for<std::string>([&](auto done) { calls.resolve(stream, std::move(done)); }));
}

}  // namespace

Client::Client(const ClientOptions& options) : runtime_{aws::Runtime::create(options)} {}

StreamInfo Client::describe_stream(const std::string& stream, std::stop_token stop) const {
  return value_or_throw(
      wait_for<StreamInfo>([&](auto done) { Calls{runtime_, stop}.describe(stream, std::move(done)); }));
}

std::vector<Shard> Client::list_shards(const std::string& stream, const ShardQuery& query,
                                       std::stop_token stop) const {
  return value_or_throw(wait_for<std::vector<Shard>>(
      [&](auto done) { Calls{runtime_, stop}.list_shards(stream, query, std::move(done)); }));
}

std::map<std::string, std::vector<Shard>> Client::list_new_shards(
    const std::map<std::string, std::string>& last_seen, std::stop_token stop) const {
  std::map<std::string, std::vector<Shard>> shards;
  for (const auto& [stream, shard_id] : last_seen)
    shards[stream] = list_shards(stream, {.after_shard_id = shard_id}, stop);
  return shards;
}

std::string Client::get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                                 std::stop_token stop) const {
  const Calls calls{runtime_, stop};
  return value_or_throw(wait_for<std::string>(
      [&](auto done) { calls.get_iterator(resolve(calls, stream), shard_id, from, std::move(done)); }));
}

Page Client::get_records(const std::string& stream, const std::string& iterator, int limit,
                         const UnpackOptions& unpack, std::stop_token stop) const {
  const auto admit = [](std::size_t bytes, const auto& window) { window->open(bytes); };
  return value_or_throw(wait_for<Page>([&](auto done) {
    Calls{runtime_, stop}.get_records({stream, iterator, limit, unpack}, admit, std::move(done));
  }));
}

std::vector<PutOutcome> Client::put_records(const std::string& stream, std::span<const PutEntry> entries,
                                            std::stop_token stop) const {
  return value_or_throw(wait_for<std::vector<PutOutcome>>(
      [&](auto done) { Calls{runtime_, stop}.put_records(stream, entries, std::move(done)); }));
}

PutOutcome Client::put_record(const std::string& stream, const PutEntry& entry,
                              const std::string& after_sequence, std::stop_token stop) const {
  if (const auto checked = kinesis::check_put(stream, {&entry, 1}); !checked) {
    throw kinesis::in_call(checked.error(), stream, "PutRecord");
  }
  Json request = kinesis::request_for(stream).set("Data", Json::Blob{std::string{entry.data}});
  if (!entry.partition_key.empty()) request.set("PartitionKey", entry.partition_key);
  if (entry.explicit_hash_key) request.set("ExplicitHashKey", entry.explicit_hash_key->to_string());
  if (!after_sequence.empty()) request.set("SequenceNumberForOrdering", after_sequence);
  const Json reply = value_or_throw(wait_for<Json>(
      [&](auto done) { Calls{runtime_, stop}.call(stream, "PutRecord", request, std::move(done)); }));
  return {.shard_id = reply["ShardId"].text(), .sequence_number = reply["SequenceNumber"].text()};
}

}  // namespace weir
