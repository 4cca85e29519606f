#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "codec/aggregate_builder.hpp"
#include "producer/pending_record.hpp"

namespace weir::producer {

inline constexpr std::size_t max_request_entries = 500;
inline constexpr std::size_t service_max_bytes = std::size_t{10} << 20;  // Of a request, and of a record.

// One record as the service sees it.
struct Entry {
  RecordList members;  // Records of one key lie next to each other, in order.
  HashRange span;      // From the lowest of their hash keys to the highest.
  std::size_t size = 0;
  std::size_t followers = 0;  // Members that ride along behind another of their key.
  bool aggregated = false;
};

// Fills one request at a time from lists of records that are free to go.
class RequestBuilder {
 public:
  struct Limits {
    std::size_t aggregate_bytes = 0;  // None turns aggregation off.
    std::size_t record_bytes = 0;
  };

  explicit RequestBuilder(std::size_t max_request_bytes) : max_bytes_{max_request_bytes} {}

  void start();
  // Makes one entry from the front of `ready`. Returns null if the request is full.
  const Entry* add(RecordList& ready, const Limits& limits);
  bool empty() const { return entries_.empty(); }
  std::size_t bytes() const { return bytes_; }

  // The views last until the next `start`.
  std::span<const PutEntry> encode();
  std::vector<Entry> take_entries() { return std::exchange(entries_, {}); }

 private:
  void gather(RecordList& ready, std::size_t max_bytes, Entry& entry);

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::vector<Entry> entries_;
  AggregateBuilder aggregate_{true};
  std::string aggregates_;  // End to end, in the order of their entries.
  std::vector<PutEntry> encoded_;
};

}  // namespace weir::producer
