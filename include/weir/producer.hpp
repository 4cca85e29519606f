#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "weir/client.hpp"
#include "weir/error.hpp"
#include "weir/payload.hpp"
#include "weir/shard.hpp"
#include "weir/stream.hpp"

namespace weir {

// Views, which are copied before the call that takes them returns.
struct PutRequest {
  std::string_view partition_key;  // Without one, the record goes to any shard, in no order.
  std::string_view data;
  std::optional<HashKey> explicit_hash_key;
  std::string_view stream;  // Empty means the producer's own.
  std::uint64_t tag = 0;    // Comes back in the result.
};

enum class Stored { yes, no, maybe };

// Attempts in a row that failed in the same way.
struct FailedAttempts {
  Error cause;
  int times = 1;
};

struct PutResult {
  Stored stored = Stored::no;
  std::string shard_id;  // These three are set if the record is stored.
  std::string sequence_number;
  std::uint32_t sub_sequence_number = 0;
  // An earlier attempt got no clear answer, so the stream may hold a second copy, even behind later records.
  // It is also set after a reshard misplaced an aggregate, whose first copy only weir and KCL skip.
  bool may_be_duplicated = false;

  std::optional<Error> error;  // Set unless the record is stored.
  int attempts = 0;
  std::vector<FailedAttempts> history;  // Oldest first, and at most the last 8.
  std::uint64_t tag = 0;

  bool ok() const { return stored == Stored::yes; }
};

// Runs on the producer's result thread, one at a time, and in put order for the stored records of a key. It
// may put, but not flush, close or destroy the producer.
using PutCallback = std::function<void(const PutResult&)>;

struct ProducerOptions {
  std::string stream;  // A name or an ARN. It may be empty if every put names its own.
  bool aggregate = false;
  // Keeps each key's order by sending its next record, or aggregate, only once the last is stored.
  bool ordered = true;
  Compression compression = Compression::none;
  std::optional<LargePayloadOptions> large_payloads;
  std::optional<StreamSettings> create;  // Sets `stream` up first, as Client::ensure_stream does.
  PutCallback on_result;                 // For records that have no callback of their own.

  std::chrono::milliseconds linger{50};  // How long a record waits for others to fill a request.
  std::size_t max_buffered_bytes = std::size_t{32} << 20;  // All records that await their result.
  std::size_t max_aggregate_bytes = 51'200;
  std::size_t max_request_bytes = std::size_t{1} << 20;  // Up to 10 MiB. A larger record travels alone.
  std::size_t max_requests = 24;                         // In flight to each stream.
  // The most of a shard's quota to use: 0.5 is half. Without it, a shard is paced once it throttles.
  std::optional<double> rate_limit;
  // A record that is still unstored after this fails. Without it, retries go on until `close`.
  std::optional<std::chrono::milliseconds> record_lifetime;
  std::chrono::milliseconds close_timeout = std::chrono::seconds{25};  // For the destructor.
};

struct FlushResult {
  std::uint64_t pending = 0;  // Put before the call and still without a result. None after `close`.
  // Since the producer was made.
  std::uint64_t stored = 0;
  std::uint64_t failed = 0;
  std::uint64_t maybe_stored = 0;
  std::optional<Error> error;  // Unless `ok()`: the first failure, or else what holds the records up.

  bool ok() const { return pending == 0 && failed == 0 && maybe_stored == 0; }
};

// What most of the pending records are waiting for.
enum class Bottleneck {
  none,
  key_order,    // An earlier record of their key. Aggregation, more keys or `ordered = false` would help.
  shard_quota,  // Their shard's rate. Aggregation helps if records are below 1 KiB.
  errors,       // Requests are failing.
};

std::string_view to_string(Bottleneck bottleneck);

// Counted since the producer was made, over all its streams.
struct ProducerStats {
  std::uint64_t accepted_records = 0;
  std::uint64_t stored_records = 0;
  std::uint64_t failed_records = 0;
  std::uint64_t maybe_stored_records = 0;
  std::uint64_t stored_bytes = 0;    // With keys and framing, as the quota counts them.
  std::uint64_t stored_entries = 0;  // The service's records: an aggregate is one.
  std::uint64_t requests = 0;
  std::uint64_t retried_records = 0;  // Once for each further attempt.
  std::uint64_t throttled_records = 0;
  std::uint64_t misplaced_records = 0;  // Sent again because their aggregate met a reshard.
  std::uint64_t shard_map_refreshes = 0;

  // As of now.
  std::uint64_t pending_records = 0;
  std::uint64_t records_behind_key = 0;  // Pending behind an earlier record of the same key.
  std::size_t buffered_bytes = 0;
  std::size_t paced_shards = 0;
  Bottleneck bottleneck = Bottleneck::none;
  std::optional<Error> last_error;  // Of the latest attempt that failed.
};

// Batches, paces and retries records, to any number of streams. Any thread may call.
//
// Every accepted record gets exactly one result. That includes an invalid or oversized one, which fails at
// once and alone. Any other failure also fails the records queued behind it for the same key.
class Producer {
 public:
  // Looks up `options.stream`, and throws Error if it is missing or cannot be reached.
  Producer(const Client& client, ProducerOptions options, std::stop_token stop = {});
  Producer(Producer&&) noexcept;
  Producer& operator=(Producer&&) noexcept;
  ~Producer();  // Closes, within `close_timeout`.

  // These wait while the buffer is full. They throw ErrorCode::closed or ErrorCode::cancelled if they end
  // without accepting the record, which then gets no result.
  void put(std::string_view partition_key, std::string_view data, PutCallback on_result = {});
  void put(const PutRequest& record, PutCallback on_result = {}, std::stop_token stop = {});
  std::future<PutResult> put_future(const PutRequest& record, std::stop_token stop = {});
  // Returns false in place of waiting.
  [[nodiscard]] bool try_put(const PutRequest& record, PutCallback on_result = {});

  // Sends without lingering, and waits for the results and callbacks of the records put so far. Those that
  // miss the deadline stay queued.
  FlushResult flush(std::chrono::milliseconds timeout, std::stop_token stop = {});
  // Refuses new records and flushes. At the deadline, or on a stop request, the rest fail. No callback runs
  // after it returns. It may be called again.
  FlushResult close(std::chrono::milliseconds timeout, std::stop_token stop = {});

  ProducerStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
