#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/error.hpp"
#include "weir/shard.hpp"
#include "weir/time.hpp"

// A Kinesis server for tests and development. Link weir::server.
namespace weir {

struct LocalStream {
  std::string name;
  int shards = 1;
};

struct LocalKinesisOptions {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;            // 0 takes any free port.
  std::vector<LocalStream> streams;  // Active from the start.
  bool quotas = false;               // Enforce the service's rates.
  // PEM files. With both, the port takes TLS as well as cleartext.
  std::string tls_certificate_file;
  std::string tls_key_file;
  // Records are kept in memory. Past this, writes are refused until some expire or a stream is deleted.
  std::size_t max_stored_bytes = std::size_t{4} << 30;
  std::chrono::milliseconds reply_delay{0};  // Added to every call, as distance would.
  // How long a stream or a consumer stays CREATING, UPDATING or DELETING.
  std::chrono::milliseconds transition_time{0};
  std::chrono::milliseconds heartbeat{5000};  // Between the empty events of an idle subscription.
  int max_http2_streams = 100;                // On one connection.
};

// Something to go wrong with later calls. A call meets the first fault that matches it, and only that one.
struct Fault {
  enum class Kind {
    throttle,            // The call is refused as over its rate.
    error,               // The call is refused with `error_type`. A subscription gets it as an event.
    partial_put,         // PutRecords fails its `entries` and stores the others.
    hang_up,             // The connection closes, and the call has no effect.
    store_then_hang_up,  // The call takes effect, and the connection closes with no reply.
    delay,               // The call takes effect at once, and its reply comes after `delay`.
    silence,             // The call has no effect and no reply. A subscription starts, then goes quiet.
    cut,                 // The connection closes halfway through the reply, or through an event.
    empty_page,          // GetRecords returns no records and does not move, even far behind the tip.
    stale_listing,       // The shards are listed as they were before the last reshard.
  };
  static constexpr int always = -1;

  Kind kind = Kind::throttle;
  std::string operation;  // As the service names it: "PutRecords". Empty matches all that the kind suits.
  std::string stream;     // A name. Empty matches all.
  std::string shard;      // Empty matches all. With partial_put, only entries for this shard fail.
  int skip = 0;           // Matching calls to let pass first.
  int times = 1;          // Calls to hit, or `always`.

  // As on the wire. By default "InternalFailure", but for partial_put the shard's throttling error.
  std::string error_type;
  std::vector<int> entries;  // Places in the request, from 0. Empty means 0, 2, 4... or all for `shard`.
  std::chrono::milliseconds delay{0};
  int after_events = 0;  // Events that a subscription gets before its error, silence or cut.
};

// A record as stored: aggregates stay packed.
struct LocalRecord {
  std::string data;
  std::string partition_key;
  std::string shard_id;
  std::string sequence_number;
  Timestamp arrival_time{};
};

struct CallCounts {
  std::uint64_t calls = 0;
  std::uint64_t throttled_calls = 0;
  std::uint64_t records = 0;  // Stored or delivered.
  std::uint64_t bytes = 0;    // Of those records, with their keys.
  std::uint64_t throttled_records = 0;
};

// Serves from two threads of its own between construction and destruction. Any thread may call. The methods
// throw Error, and none is subject to quotas, faults or `transition_time`, or shows in `counts`.
class LocalKinesis {
 public:
  // Returns once the port takes connections.
  explicit LocalKinesis(const LocalKinesisOptions& options = {});
  LocalKinesis(const LocalKinesis&) = delete;
  LocalKinesis& operator=(const LocalKinesis&) = delete;
  ~LocalKinesis();

  // "http://127.0.0.1:PORT", or "https://..." with a certificate.
  std::string endpoint() const;
  std::uint16_t port() const;

  void script(const Fault& fault);
  void clear_faults();
  // Closes every open connection, as a restart of the service's front end would.
  void drop_connections();

  // Moves the server's clock on, which ages records, iterators and subscriptions.
  void advance_clock(std::chrono::milliseconds by);
  Timestamp now() const;

  void create_stream(const std::string& name, int shards = 1);
  void delete_stream(const std::string& name);
  std::string stream_arn(const std::string& name) const;
  std::vector<Shard> shards(const std::string& stream) const;
  // Splits in the middle unless `at` names the second child's first key. Returns the children's ids.
  std::vector<std::string> split(const std::string& stream, const std::string& shard_id,
                                 std::optional<HashKey> at = {});
  // Returns the child's id.
  std::string merge(const std::string& stream, const std::string& shard_id, const std::string& adjacent_id);

  LocalRecord put(const std::string& stream, std::string_view partition_key, std::string_view data,
                  std::optional<HashKey> explicit_hash_key = {});
  // The unexpired records of one shard, or of all shards with parents first.
  std::vector<LocalRecord> records(const std::string& stream, const std::string& shard_id = {}) const;

  // Since the start, for one operation or for all.
  CallCounts counts(const std::string& operation = {}) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
