#include "reader/ledger.hpp"

#include <algorithm>

#include "reader/delivery.hpp"
#include "weir/batch.hpp"

namespace weir {

// The size of `entries_` if the batch is unknown or done.
std::size_t Ledger::index_of(std::uint64_t serial) const {
  const auto entry = std::ranges::lower_bound(entries_, serial, {}, &Entry::serial);
  const bool awaited = entry != entries_.end() && entry->serial == serial && !entry->done;
  return awaited ? static_cast<std::size_t>(entry - entries_.begin()) : entries_.size();
}

bool Ledger::awaits(std::uint64_t serial) const { return index_of(serial) < entries_.size(); }

std::size_t Ledger::records_done(std::uint64_t serial) const {
  return entries_[index_of(serial)].records_done;
}

const ShardProgress& Ledger::start_of(std::size_t index) const {
  return index == 0 ? acknowledged_ : entries_[index - 1].end;
}

void Ledger::set_end(Entry& entry, const Record& last, const ShardProgress& start, std::size_t records) {
  entry.end = {position_after(last), std::max(start.read_through, std::optional{last.arrival_time()})};
  tally_.outstanding = tally_.outstanding - std::exchange(entry.records, records) + records;
}

void Ledger::add(std::uint64_t serial, const Record& last, std::size_t records, Instant now) {
  entries_.push_back({.serial = serial, .since = now});
  shorten(last, records);
}

void Ledger::shorten(const Record& last, std::size_t records) {
  set_end(entries_.back(), last, start_of(entries_.size() - 1), records);
}

void Ledger::retain(std::uint64_t serial, std::shared_ptr<const void> claim) {
  if (awaits(serial)) entries_[index_of(serial)].claims.push_back(std::move(claim));
}

void Ledger::acknowledge(std::uint64_t serial) {
  if (!awaits(serial)) return;
  Entry& entry = entries_[index_of(serial)];
  entry.done = true;
  entry.claims.clear();
  advance();
}

void Ledger::acknowledge_through(std::uint64_t serial, const Position& position, std::size_t records) {
  const std::size_t index = index_of(serial);
  if (index == entries_.size()) return;
  Entry& entry = entries_[index];
  // A plain record is also named by its sequence number with a sub-sequence number of 0.
  Position last = entry.end.position;
  last.sub_sequence_number = last.sub_sequence_number.value_or(0);
  if (compare_positions(position, last) >= 0) return acknowledge(serial);
  if (position.kind != Position::Kind::after_sequence) return;
  if (compare_positions(position, entry.done_through.value_or(start_of(index).position)) <= 0) return;
  entry.done_through = position;
  entry.records_done = std::max(entry.records_done, records);
  changed_ |= index == 0;
  advance();
}

std::size_t Ledger::rewind(std::uint64_t serial) {
  const std::size_t index = index_of(serial);
  Entry& entry = entries_[index];
  const std::size_t records = entry.records_done;
  if (!entry.done_through) {
    drop_from(index);
    return 0;
  }
  entry.end = {*entry.done_through, start_of(index).read_through};
  tally_.outstanding -= std::exchange(entry.records, records) - records;
  entry.done = true;
  entry.claims.clear();
  drop_from(index + 1);
  advance();
  return records;
}

void Ledger::idle_through(std::optional<Timestamp> time) {
  if (time <= acknowledged_.read_through) return;
  acknowledged_.read_through = time;
  changed_ = true;
}

void Ledger::reset(ShardProgress start) {
  drop_from(0);
  acknowledged_ = std::move(start);
  changed_ = true;
}

void Ledger::drop_from(std::size_t index) {
  for (; entries_.size() > index; entries_.pop_back()) {
    tally_.outstanding -= entries_.back().records - entries_.back().records_counted;
  }
}

void Ledger::advance() {
  for (; !empty(); entries_.pop_front()) {
    Entry& entry = entries_.front();
    const std::size_t passed = entry.done ? entry.records : entry.records_done;
    const std::size_t newly_passed = passed - std::exchange(entry.records_counted, passed);
    acknowledged_records_ += newly_passed;
    tally_.acknowledged += newly_passed;
    tally_.outstanding -= newly_passed;
    if (!entry.done) {
      if (entry.done_through) acknowledged_.position = *entry.done_through;
      return;
    }
    acknowledged_ = std::move(entry.end);
    changed_ = true;
  }
}

}  // namespace weir
