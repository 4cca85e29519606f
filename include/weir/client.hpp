#pragma once

#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/client_options.hpp"
#include "weir/position.hpp"
#include "weir/stream.hpp"

namespace weir {

namespace aws {
class Runtime;
}

// Typed calls to Kinesis and DynamoDB Streams. Any thread may call; copies share connections and credentials.
//
// A `stream` is a name, a Kinesis ARN, a DynamoDB stream ARN or "dynamodb:TABLE". Each call blocks, retries
// what can pass within its deadline, and throws Error. A stop request ends any wait with
// ErrorCode::cancelled.
class Client {
 public:
  // Finds the region, credentials and endpoints as every AWS tool does. Makes no call.
  explicit Client(const ClientOptions& options = {});

  StreamInfo describe_stream(const std::string& stream, std::stop_token stop = {}) const;
  std::vector<std::string> list_streams(std::stop_token stop = {}) const;
  // Every page of the listing, or an error: never a part of it.
  std::vector<Shard> list_shards(const std::string& stream, const ShardQuery& query = {},
                                 std::stop_token stop = {}) const;
  // Takes each stream with the last shard id seen in it, or with "" for all of its shards.
  std::map<std::string, std::vector<Shard>> list_new_shards(
      const std::map<std::string, std::string>& last_seen, std::stop_token stop = {}) const;

  // An iterator addresses whole stored records, so a position inside an aggregate starts at that aggregate.
  std::string get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                           std::stop_token stop = {}) const;
  Page get_records(const std::string& stream, const std::string& iterator, int limit = 10'000,
                   const UnpackOptions& unpack = {}, std::stop_token stop = {}) const;

  // One request, and one outcome for each entry. Failed entries are not sent again; Producer does that.
  std::vector<PutOutcome> put_records(const std::string& stream, std::span<const PutEntry> entries,
                                      std::stop_token stop = {}) const;
  // `after_sequence`, from an earlier put of the same key, makes this record's number greater.
  PutOutcome put_record(const std::string& stream, const PutEntry& entry,
                        const std::string& after_sequence = {}, std::stop_token stop = {}) const;

  // These return once the stream is active again, or gone.
  StreamInfo create_stream(const std::string& name, const StreamSettings& settings = {},
                           std::stop_token stop = {}) const;
  // Creates the stream if it is missing. On one that exists it adds tags, raises retention and the record
  // size, and turns encryption on; it lowers nothing and leaves the shards alone.
  StreamInfo ensure_stream(const std::string& stream, const StreamSettings& settings = {},
                           std::stop_token stop = {}) const;
  StreamInfo wait_until_active(const std::string& stream, std::stop_token stop = {}) const;
  // Splits in the middle of the shard's range unless `at` names the second child's first key.
  void split_shard(const std::string& stream, const std::string& shard_id, std::optional<HashKey> at = {},
                   std::stop_token stop = {}) const;
  void merge_shards(const std::string& stream, const std::string& shard_id, const std::string& adjacent_id,
                    std::stop_token stop = {}) const;
  void scale_stream(const std::string& stream, int shards, std::stop_token stop = {}) const;
  // Fails while fan-out consumers are registered, unless `with_consumers`.
  void delete_stream(const std::string& stream, bool with_consumers = false, std::stop_token stop = {}) const;
  std::map<std::string, std::string> list_tags(const std::string& stream, std::stop_token stop = {}) const;

  // Removes a fan-out registration. Returns false if there was none of that name.
  bool deregister_consumer(const std::string& stream, const std::string& name,
                           std::stop_token stop = {}) const;

  // For the library's other layers.
  const std::shared_ptr<aws::Runtime>& runtime() const { return runtime_; }

 private:
  std::shared_ptr<aws::Runtime> runtime_;
};

}  // namespace weir
