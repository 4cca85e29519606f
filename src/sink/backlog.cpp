#include "sink/backlog.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::sink {

using Kind = ShardEvent::Kind;

Backlog::Backlog(const FileSinkOptions& options)
    : layout_{std::make_shared<Layout>(options.format, options.file_per_record)},
      max_file_bytes_{options.max_file_bytes},
      max_wait_{options.max_wait},
      max_buffered_bytes_{options.max_buffered_bytes} {}

void Backlog::handle(const ShardEvent& event) {
  const std::uint64_t tenure = event.shard.tenure;
  if (event.kind == Kind::assigned) {
    const Shard& shard = shards_[tenure] = {.held = event.shard, .open = RangeBuilder::resume(event.shard)};
    if (shard.open) rebuilding_.insert(tenure);
    return;
  }
  if (!holds(tenure)) return;
  if (event.kind == Kind::released || event.kind == Kind::lost) return abandon(tenure);
  // A half rebuilt range can only be left to the next holder.
  if (event.kind == Kind::revoked && rebuilding_.contains(tenure)) return abandon(tenure);
  // The last batch may be on its way here still, so `add` also looks at this.
  Shard& shard = shards_.at(tenure);
  shard.ending = event.kind;
  seal_if_allowed(shard);
}

void Backlog::hold(Batch& batch) {
  if (holds(batch.tenure())) shards_.at(batch.tenure()).tokens.push_back(batch.defer());
}

void Backlog::add(std::uint64_t tenure, std::span<const Record>& records, Instant now) {
  if (!holds(tenure)) {
    records = {};
    return;
  }
  Shard& shard = shards_.at(tenure);
  if (!shard.open) {
    shard.open.emplace(shard.held, layout_, max_file_bytes_);
    shard.due = now + max_wait_;
    open_by_age_.emplace(shard.due, tenure);
  }
  const std::size_t before = shard.open->cost();
  records = records.subspan(shard.open->add(records));
  open_bytes_ += shard.open->cost() - before;
  if (shard.open->complete()) seal(shard);
  if (shard.ending || hurried_) seal_if_allowed(shard);
  // A quarter is left for the ranges being published, so that filling and publishing overlap.
  while (open_bytes_ > max_buffered_bytes_ / 4 * 3 && !open_by_age_.empty())
    seal(shards_.at(open_by_age_.begin()->second));
}

void Backlog::check_rebuilds(bool count_reached) {
  for (auto next = rebuilding_.begin(); next != rebuilding_.end();) {
    Shard& shard = shards_.at(*next++);
    if (shard.ending == Kind::shard_end) {
      seal(shard);
    } else if ((shard.ending || count_reached) && !shard.open->empty()) {
      throw Error{ErrorCode::conflict,
                  "an earlier worker left a file unfinished that reaches past this run's bound; run again "
                  "with a later one",
                  {.resource = cat(shard.held.stream, " ", shard.held.shard_id)}};
    }
  }
}

void Backlog::hurry() {
  hurried_ = true;
  while (!open_by_age_.empty()) seal(shards_.at(open_by_age_.begin()->second));
}

void Backlog::seal_if_allowed(Shard& shard) {
  if (shard.open && !shard.open->rebuilding()) seal(shard);
}

void Backlog::seal(Shard& shard) {
  const std::uint64_t tenure = shard.held.tenure;
  open_by_age_.erase({shard.due, tenure});
  rebuilding_.erase(tenure);
  open_bytes_ -= shard.open->cost();
  if (!shard.open->empty()) {
    if (shard.sealed.empty() && !shard.publishing) ready_.push_back(tenure);
    sealed_bytes_ += shard.sealed.emplace_back(std::move(*shard.open).finish()).cost;
    ++sealed_ranges_;
  }
  shard.open.reset();
}

std::optional<Backlog::Work> Backlog::take(Instant now) {
  while (!open_by_age_.empty() && open_by_age_.begin()->first <= now)
    seal(shards_.at(open_by_age_.begin()->second));
  while (!ready_.empty() && !holds(ready_.front())) ready_.pop_front();
  if (ready_.empty()) return std::nullopt;
  Shard& shard = shards_.at(ready_.front());
  ready_.pop_front();
  Work work{shard.held.tenure, shard.held.stream, shard.held.shard_id, std::move(shard.sealed.front())};
  shard.sealed.pop_front();
  shard.publishing = true;
  return work;
}

std::optional<Instant> Backlog::next_due() const {
  if (open_by_age_.empty()) return std::nullopt;
  return open_by_age_.begin()->first;
}

void Backlog::published(const Work& work) {
  if (!holds(work.tenure)) return;
  Shard& shard = shards_.at(work.tenure);
  for (; !shard.tokens.empty(); shard.tokens.pop_front()) {
    shard.tokens.front().ack_through(work.range.prepared.position);
    if (shard.tokens.front()) break;
  }
  shard.publishing = false;
  if (!shard.sealed.empty()) ready_.push_back(work.tenure);
}

void Backlog::abandon(std::uint64_t tenure) {
  const auto entry = shards_.extract(tenure);
  if (!entry) return;
  const Shard& shard = entry.mapped();
  if (shard.open) open_bytes_ -= shard.open->cost();
  for (const Range& range : shard.sealed) release(range);
  open_by_age_.erase({shard.due, tenure});
  rebuilding_.erase(tenure);
}

void Backlog::abandon_all() {
  while (!shards_.empty()) abandon(shards_.begin()->first);
}

void Backlog::release(const Range& range) {
  sealed_bytes_ -= range.cost;
  --sealed_ranges_;
}

}  // namespace weir::sink
