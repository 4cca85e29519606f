#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/record.hpp"
#include "weir/shard.hpp"
#include "weir/stream.hpp"

// KPL's aggregated record format, with no network. Link weir::codec.
namespace weir {

// The views last for the callback only.
struct Aggregate {
  std::string_view data;
  std::string_view partition_key;  // The first member's.
  HashKey explicit_hash_key;       // The first member's place, which takes the aggregate to the right shard.
  std::size_t records = 0;

  PutEntry entry() const { return {data, partition_key, explicit_hash_key}; }
};

struct AggregatorOptions {
  std::size_t max_bytes = 1 << 20;  // Data and partition key together, as Kinesis counts a record.
  // The open shards' ranges. Records in one range share aggregates; any other record shares only with its
  // own key. KCL drops aggregates that mix shards, so ranges must be current: Producer keeps them so.
  std::vector<HashRange> shard_ranges;
  std::size_t max_buffered_bytes = std::size_t{64} << 20;  // Past this, all open aggregates are handed over.
};

// Packs records into aggregates, keeping each key's order. One thread at a time. Destroying it discards
// what was not flushed.
class Aggregator {
 public:
  // `on_aggregate` runs inside `add` and `flush`, and must not call them. If it throws, the aggregate is
  // offered again later, and `add` may have taken only the first of its records. Throws Error if ranges
  // overlap.
  explicit Aggregator(std::function<void(const Aggregate&)> on_aggregate, AggregatorOptions options = {});
  Aggregator(Aggregator&&) noexcept;
  Aggregator& operator=(Aggregator&&) noexcept;
  ~Aggregator();

  // Copies the record. Throws Error if its key is invalid or it does not fit an aggregate by itself.
  void add(const PutEntry& record);
  // Faster, as it digests several full aggregates at once. If any record is invalid, none is added.
  void add(std::span<const PutEntry> records);
  void flush();

  std::size_t buffered_records() const;
  // The exact size of the open aggregates, with their partition keys.
  std::size_t buffered_bytes() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct DeaggregateOptions {
  bool check_digest = true;
  bool keep_invalid = false;  // Return a damaged aggregate whole, with a fault, in place of throwing.
};

// The user records within stored ones, as views of the same bytes. A plain record passes through. A damaged
// aggregate throws ErrorCode::bad_data, naming the enclosing record and the member.
std::vector<Record> deaggregate(std::span<const Record> stored, const DeaggregateOptions& options = {});
// The same, record by record. A damaged aggregate throws before any call.
void deaggregate(const Record& stored, const std::function<void(const Record&)>& on_record,
                 const DeaggregateOptions& options = {});

// One stored record of an event. What the event does not say is empty.
struct EventRecord {
  std::string data;  // Decoded from base64.
  std::string partition_key;
  std::string sequence_number;
  std::string shard_id;
  std::string stream_arn;
  std::string id;  // Lambda's eventID or Firehose's recordId.
  Timestamp arrival_time{};
  std::uint32_t sub_sequence_number = 0;  // Firehose unpacks aggregates itself.
  bool encrypted = false;

  // A view of this.
  Record record() const;
};

// Reads the JSON of a Lambda, Firehose or Analytics event or of a GetRecords reply, or an array of their
// records, or one record. Throws ErrorCode::bad_data, naming the record and the field.
std::vector<EventRecord> read_event(std::string_view json);

}  // namespace weir
