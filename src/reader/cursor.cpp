#include "reader/cursor.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "reader/delivery.hpp"
#include "reader/position_kinds.hpp"

namespace weir {
namespace {

using namespace position_kinds;

// DynamoDB Streams reports no lag, and can give many empty pages before the next record.
constexpr int empty_pages_to_tip = 100;
// A closed shard should end instead, but some emulators never say so.
constexpr int empty_pages_to_closed_tip = 10;
constexpr int empty_pages_to_stuck = 5;

bool has_sequence(const Position& position) {
  return position.kind == at_sequence || position.kind == after_sequence;
}

}  // namespace

Cursor::Cursor(const Rules& rules, const ShardProgress& from)
    : rules_{rules}, position_{from.position}, through_{from.read_through} {
  if (position_.kind == at_time) {
    // DynamoDB rounds its times down, so a change made after the start can bear a time before it.
    if (rules.stream.dynamodb) position_.time = std::chrono::floor<std::chrono::seconds>(position_.time);
    through_ = std::max(through_, std::optional{position_.time});
    if (rules.until && from.position.time >= *rules.until) reach(from.position.time);
  }
  // A packed aggregate cannot be delivered in part, so one that may be unfinished comes again.
  if (!rules.unpacks && position_.sub_sequence_number > 0U)
    position_ = Position::at(position_.sequence_number);
}

bool Cursor::is_old(Timestamp time, Timestamp now) const {
  return std::max(time, rules_.stream.created) < now - rules_.stream.retention;
}

Position Cursor::opening(Timestamp now) {
  empty_pages_ = 0;
  auditing_ = position_.kind == after_sequence && (!through_ || may_have_expired(now));
  if (from_oldest_) return Position::oldest();
  // The service refuses a time in its future. What comes too early is skipped here.
  if (position_.kind == at_time) return Position::at(std::min(position_.time, now - 1s));
  return auditing_ ? Position::at(position_.sequence_number) : position_;
}

bool Cursor::fall_back() {
  if (from_oldest_ || position_.kind == oldest) return false;
  from_oldest_ = true;
  refused_ = has_sequence(position_);
  return true;
}

bool Cursor::try_oldest() {
  if (std::exchange(tried_oldest_, true)) return false;
  return from_oldest_ = on_trial_ = true;
}

bool Cursor::expire(Timestamp now) {
  position_ = Position::shard_end();
  return !through_ || may_have_expired(now);
}

// Only an empty page proves it, because some servers report no lag while records are unread.
bool Cursor::shows_tip(const Page& page) const {
  if (page.stored_records > 0 || page.shard_end()) return false;
  if (!page.lag) return !rules_.closed && empty_pages_ >= empty_pages_to_tip;
  return *page.lag == 0ms && (!rules_.closed || empty_pages_ >= empty_pages_to_closed_tip);
}

// Kinesis has no error for a position that has expired: it may refuse it, pass over it, or never move from
// it.
Cursor::Step Cursor::audit(const Page& page, Timestamp asked_at) {
  if (page.stored_records == 0 && !caught_up_ && !page.shard_end()) {
    const bool stuck = has_sequence(position_) && !from_oldest_ && empty_pages_ >= empty_pages_to_stuck &&
                       page.lag >= rules_.stream.retention - 1min;
    from_oldest_ |= stuck;
    return {.reopen = stuck};
  }
  const Record* const first = page.records.empty() ? nullptr : page.records.data();
  if (auditing_ || refused_) {
    const bool still_there = page.dropped_records > 0 ||
                             (first != nullptr && compare_sequence_numbers(first->sequence_number(),
                                                                           position_.sequence_number) <= 0);
    auditing_ = false;
    audited_ = true;
    return {.gap = !still_there, .misplaced = std::exchange(refused_, false) && still_there};
  }
  // The service may keep records past their time, and then an old first record shows that none was removed.
  if (audited_ || !may_have_expired(asked_at) ||
      (first != nullptr && is_old(first->arrival_time(), asked_at))) {
    return {};
  }
  return position_.kind == after_sequence ? Step{.reopen = true} : Step{.gap = true};
}

std::span<const Record> Cursor::new_records(const Page& page) const {
  if (position_.kind != at_time) return page.records.subspan(count_passed(page.records, position_));
  const auto in_time = [&](const Record& record) { return record.arrival_time() >= position_.time; };
  return {std::ranges::find_if(page.records, in_time), page.records.end()};
}

Cursor::Step Cursor::advance(const Page& page, Timestamp asked_at) {
  empty_pages_ = page.stored_records > 0 ? 0 : std::min(empty_pages_ + 1, empty_pages_to_tip);
  caught_up_ = shows_tip(page);
  if (std::exchange(on_trial_, false) && page.lag > 1min) {
    from_oldest_ = false;
    return {.reopen = true};
  }
  Step step = audit(page, asked_at);
  if (step.reopen || step.misplaced) return step;

  step.records = new_records(page);
  if (rules_.until) {
    const auto late = std::ranges::find_if(
        step.records, [&](const Record& record) { return record.arrival_time() >= *rules_.until; });
    if (late != step.records.end()) {
      step.records = {step.records.begin(), late};
      reach(*rules_.until);
      return step;
    }
  }
  if (!step.records.empty() || (page.dropped_records > 0 && position_.kind != at_time)) {
    position_ = Position::after(page.last_sequence_number);
    from_oldest_ = audited_ = false;
    reach(page.last_arrival_time);
  }
  if (caught_up_) reach(asked_at);
  if (page.shard_end() && !at_bound_) position_ = Position::shard_end();
  return step;
}

void Cursor::reach(Timestamp time) {
  through_ = std::max(through_, std::optional{time});
  at_bound_ = rules_.until && time >= *rules_.until;
}

}  // namespace weir
