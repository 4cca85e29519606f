#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "producer/stream_writer.hpp"

namespace weir::producer {

// A record whose payload is already compressed.
struct Offer {
  PutRequest record;
  bool via_s3 = false;
  std::optional<Error> defect;  // It is accepted, and fails at once with this.
  // From a result callback, which must not wait for the memory that only its own return frees.
  bool from_callback = false;
};

// Throws Error for options that cannot work.
void check_options(const ProducerOptions& options);

// The producer without threads or I/O. On the loop only. Before it is destroyed, its owner abandons what is
// pending and releases the results.
class Engine {
 public:
  Engine(Loop& loop, StreamApi& api, ProducerOptions options, const Logger& log, Ledger::Signals signals,
         Upload upload = {});

  // Starts looking the stream up, if that is new.
  StreamWriter& writer(std::string_view stream);

  // Returns false, and leaves `on_result` alone, if there is no room.
  bool try_put(const Offer& offer, PutCallback& on_result);
  // Sends what is lingering, and returns the round to pass to `flush_result`.
  std::uint32_t flush();
  FlushResult flush_result(std::uint32_t round) const;
  // Fails every pending record and cancels all calls. No put may follow.
  void abandon();

  Ledger& ledger() { return ledger_; }
  ProducerStats stats() const;

 private:
  bool has_room(const Offer& offer, const PutRequest& record, StreamWriter* target);

  Loop& loop_;
  ProducerOptions options_;
  Logger log_;
  Ledger ledger_;
  RequestBuilder builder_;
  Context context_;
  std::map<std::string, StreamWriter, std::less<>> writers_;
  StreamWriter* default_writer_ = nullptr;
};

}  // namespace weir::producer
