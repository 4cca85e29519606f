#include "producer/request_builder.hpp"

#include <algorithm>

#include "codec/aggregate_format.hpp"

namespace weir::producer {

void RequestBuilder::start() {
  bytes_ = 0;
  aggregates_.clear();
}

const Entry* RequestBuilder::add(RecordList& ready, const Limits& limits) {
  PendingRecord& first = *ready.first();
  const std::size_t room = empty() ? service_max_bytes : max_bytes_ - std::min(max_bytes_, bytes_);
  // A record that looks like an aggregate goes inside a real one, or readers would take it apart.
  const bool must_wrap = limits.aggregate_bytes > 0 && aggregate_format::is_framed(first.data());
  constexpr std::size_t most_wrapping = 2048;
  const std::size_t wrapped_size =
      must_wrap ? std::min(first.size() + most_wrapping, limits.record_bytes) : 0;
  const std::size_t largest = std::max({first.size(), wrapped_size, limits.aggregate_bytes});
  if (entries_.size() == max_request_entries || largest > room) return nullptr;

  if (empty())
    entries_.reserve(limits.aggregate_bytes > 0 ? 32 : std::min(ready.size(), max_request_entries));
  Entry& entry = entries_.emplace_back();
  entry.span = {first.hash, first.hash};
  if (must_wrap || first.size() < limits.aggregate_bytes) gather(ready, largest, entry);
  if (entry.members.empty()) entry.members.push_back(*ready.pop());
  entry.aggregated = aggregate_.count() > (must_wrap ? 0 : 1);
  entry.size = entry.aggregated ? aggregate_.size() : first.size();
  if (entry.aggregated) aggregate_.append_to(aggregates_);
  if (aggregate_.count() > 0) aggregate_.clear();
  bytes_ += entry.size;
  return &entry;
}

// An aggregate is stored whole or not at all, so a key's later records may ride along with its first.
void RequestBuilder::gather(RecordList& ready, std::size_t max_bytes, Entry& entry) {
  while (!ready.empty() && aggregate_.add(ready.first()->entry(), max_bytes)) {
    PendingRecord* record = ready.pop();
    entry.span = {std::min(entry.span.first, record->hash), std::max(entry.span.last, record->hash)};
    do {
      entry.members.push_back(*record);
      entry.followers += record->behind_key ? 1 : 0;
      record = record->successor;
    } while (record != nullptr && !record->needs_upload && aggregate_.add(record->entry(), max_bytes));
  }
}

std::span<const PutEntry> RequestBuilder::encode() {
  encoded_.clear();
  std::vector<std::span<char>> aggregates;
  char* next_aggregate = aggregates_.data();
  for (const Entry& entry : entries_) {
    // An aggregate goes where its first member would.
    PutEntry& put = encoded_.emplace_back(entry.members.first()->entry());
    if (!entry.aggregated) continue;
    put.data =
        std::string_view{aggregates.emplace_back(next_aggregate, entry.size - put.partition_key.size())};
    next_aggregate += put.data.size();
  }
  write_digests(aggregates);
  return encoded_;
}

}  // namespace weir::producer
