#include "reader/shard_reader.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir {
namespace {

// Past these, fetching again is cheaper than keeping the memory from other shards.
constexpr Duration longest_buffered_backoff = 1s;
constexpr Duration slow_batch = 5s;

// The next page is fetched once less than this is queued.
constexpr std::size_t prefetch_bytes = 1 << 20;

}  // namespace

ShardReader::ShardReader(const Setting& setting, const Shard& shard, const ShardProgress& from, bool blocked)
    : context_{setting.context},
      host_{setting.host},
      listener_{setting.listener},
      tenure_{setting.tenure},
      key_{std::make_shared<const ShardKey>(setting.link.name(), shard.id)},
      ledger_{context_.tally, from},
      feed_{context_,
            setting.link,
            shard,
            from,
            queue_,
            [this] {
              update();
              host_.on_fetched();
            }},
      blocked_{blocked},
      redelivery_backoff_{context_.options.redelivery.first, context_.options.redelivery.max} {
  // The owner learns the tenure before it hears of it, and shards that start together know their number.
  beginning_.after(0s, [this] { update(); });
}

std::optional<std::uint64_t> ShardReader::open_batch() const {
  return open_ ? std::optional{open_->serial} : std::nullopt;
}

void ShardReader::update() {
  if (feed_.fatal()) queue_.clear();
  if (queue_.empty() && ledger_.empty() && !feed_.fatal())
    ledger_.idle_through(feed_.cursor().read_through());
  if (ledger_.take_change()) listener_.on_progress(tenure_, ledger_.acknowledged());

  parked_ = parked_ && (open_ || redelivery_.pending());
  feed_.demand(wants_records());
  if (gathering() && !batch_wait_.pending()) {
    const Instant ripe = queue_.oldest() + context_.options.batch.max_wait;
    if (ripe > context_.loop.now()) batch_wait_.at(ripe, [this] { update(); });
  }
  if (!deliverable()) deliverable_since_.reset();
  if (deliverable() && !deliverable_since_) deliverable_since_ = context_.loop.now();
  if (notice() == Notice::none) announced_ = Notice::none;
  if (notice() != announced_ && !announcement_.pending()) announcement_.after(0s, [this] { announce(); });
  host_.on_changed(*this);
}

bool ShardReader::gathering() const {
  const BatchOptions& batch = context_.options.batch;
  return batch.max_wait > 0s && !queue_.empty() && !hurried_ && !feed_.done() &&
         queue_.bytes() < batch.max_bytes &&
         queue_.records() < std::min<std::uint64_t>(batch.max_records, context_.records_allowed());
}

bool ShardReader::wants_records() const {
  if (halted() || parked_ || blocked_) return false;
  return queue_.empty() || gathering() || queue_.weight() < std::min(prefetch_bytes, context_.fair_share());
}

bool ShardReader::may_deliver() const {
  return !halted() && !blocked_ && !open_ && !redelivery_.pending() && context_.loop.now() < deadline_;
}

bool ShardReader::deliverable() const {
  if (queue_.empty() || !may_deliver()) return false;
  return !gathering() || context_.loop.now() >= queue_.oldest() + context_.options.batch.max_wait;
}

Delivery ShardReader::take() {
  const BatchOptions& batch = context_.options.batch;
  auto runs =
      queue_.take(std::min<std::uint64_t>(batch.max_records, context_.records_allowed()), batch.max_bytes);
  RecordQueue::Run whole = join(runs);
  open_.emplace(++last_serial_, context_.loop.now(), std::move(runs), whole.records, whole.storage);
  ledger_.add(last_serial_, whole.records.back(), whole.records.size(), open_->since);
  counters_.records += whole.records.size();
  ++counters_.batches;
  hurried_ = false;
  batch_wait_.cancel();
  if (ledger_.acknowledged_records() != acknowledged_at_rejection_) redelivery_backoff_.reset();
  update();
  return {{tenure_, last_serial_},  key_,        whole.records,
          std::move(whole.storage), feed_.lag(), redelivery_backoff_.failures() + 1};
}

void ShardReader::settle(std::uint64_t serial) {
  if (is_open(serial)) open_.reset();
  update();
}

void ShardReader::acknowledge(std::uint64_t serial) {
  ledger_.acknowledge(serial);
  settle(serial);
}

bool ShardReader::acknowledge_through(std::uint64_t serial, const Position& position) {
  const std::size_t records = is_open(serial) ? count_passed(open_->records, position) : 0;
  ledger_.acknowledge_through(serial, position, records);
  // A batch that a rewind has made void is still in the application's hands, until it reaches the end.
  const bool outstanding = is_open(serial) ? records < open_->records.size() : ledger_.awaits(serial);
  outstanding ? update() : acknowledge(serial);
  return outstanding;
}

void ShardReader::keep_first(std::uint64_t serial, std::size_t records) {
  if (!is_open(serial) || records >= open_->records.size()) return;
  const bool spent = records <= (ledger_.awaits(serial) ? ledger_.records_done(serial) : 0);
  if (ledger_.awaits(serial)) {
    if (spent) {
      records = ledger_.rewind(serial);
    } else {
      ledger_.shorten(open_->records[records - 1], records);
    }
    queue_.restore(open_->runs, records);
    hurried_ = true;
  }
  open_->records = open_->records.first(records);
  spent ? settle(serial) : update();
}

void ShardReader::defer(std::uint64_t serial) {
  if (!is_open(serial)) return;
  for (const RecordQueue::Run& run : open_->runs) ledger_.retain(serial, run.claim);
  settle(serial);
}

void ShardReader::reject(std::uint64_t serial) {
  if (!ledger_.awaits(serial)) return settle(serial);
  const std::size_t done = ledger_.rewind(serial);
  ++counters_.redeliveries;
  if (std::exchange(acknowledged_at_rejection_, ledger_.acknowledged_records()) !=
      acknowledged_at_rejection_) {
    redelivery_backoff_.reset();
  }
  if (redelivery_backoff_.failures() == 0) rejected_since_ = context_.loop.now();
  const Duration wait = redelivery_backoff_.next(context_.loop.random());
  redelivery_.after(wait, [this] { update(); });
  if (is_open(serial) && wait <= longest_buffered_backoff && !halted()) {
    queue_.restore(open_->runs, done);
  } else {
    discard();
    parked_ = true;
  }
  settle(serial);
}

void ShardReader::discard() {
  queue_.clear();
  feed_.restart(ledger_.handed_out());
}

void ShardReader::unblock() {
  blocked_ = false;
  update();
}

void ShardReader::deliver_until(Instant deadline) {
  const bool had_lapsed = context_.loop.now() >= std::exchange(deadline_, deadline);
  if (had_lapsed) update();
}

void ShardReader::drain() {
  draining_ = true;
  discard();
  update();
}

void ShardReader::set_paused(bool paused) {
  if (std::exchange(paused_, paused) == paused) return;
  if (paused && !(feed_.done() && queue_.empty())) discard();
  update();
}

void ShardReader::seek(const Position& position) {
  ledger_.reset({position});
  redelivery_.cancel();
  redelivery_backoff_.reset();
  discard();
  update();
}

void ShardReader::hurry() {
  hurried_ = true;
  update();
}

void ShardReader::shed() {
  if (!open_ || context_.loop.now() - open_->since < slow_batch || queue_.empty()) return;
  discard();
  parked_ = true;
  update();
}

ShardReader::Notice ShardReader::notice() const {
  const bool settled = ledger_.empty() && !open_ && !blocked_;
  if (draining_) return settled ? Notice::drained : Notice::none;
  if (feed_.fatal()) return Notice::fatal;
  if (!feed_.done() || !queue_.empty() || open_ || blocked_) return Notice::none;
  if (!settled) return Notice::exhausted;
  return feed_.cursor().at_shard_end() ? Notice::shard_end : Notice::bound;
}

// The listener may destroy this shard, so it gets copies and nothing follows the call.
void ShardReader::announce() {
  if (std::exchange(announced_, notice()) == announced_) return;
  switch (announced_) {
    case Notice::none:
      return;
    case Notice::exhausted:
      return listener_.on_exhausted(tenure_, feed_.cursor().at_shard_end());
    case Notice::shard_end:
      return listener_.on_shard_end(tenure_, std::vector{feed_.children()});
    case Notice::bound:
      return listener_.on_bound(tenure_);
    case Notice::drained:
      return listener_.on_drained(tenure_);
    case Notice::fatal:
      return listener_.on_fatal(tenure_, Error{*feed_.fatal()});
  }
}

ReadCounters ShardReader::counters() const {
  ReadCounters counters = counters_;
  counters.acknowledged = ledger_.acknowledged_records();
  return counters += feed_.counters();
}

ShardState ShardReader::state() const {
  if (feed_.fatal()) return ShardState::failed;
  if (draining_) return ShardState::draining;
  if (paused_) return ShardState::paused;
  if (notice() == Notice::shard_end || notice() == Notice::bound) return ShardState::finished;
  return feed_.backing_off() || redelivery_.pending() ? ShardState::backing_off : ShardState::reading;
}

std::optional<Instant> ShardReader::oldest_batch() const {
  if (!ledger_.empty()) return ledger_.oldest();
  return open_ ? std::optional{open_->since} : std::nullopt;
}

ShardStatistics ShardReader::statistics() const {
  ShardStatistics statistics{.stream = key_->stream,
                             .shard_id = key_->shard_id,
                             .state = state(),
                             .position = progress().position,
                             .read_through = progress().read_through,
                             .counters = counters(),
                             .buffered_bytes = queue_.bytes()};
  if (const auto since = oldest_batch()) {
    statistics.oldest_batch_age = std::chrono::floor<std::chrono::milliseconds>(context_.loop.now() - *since);
  }
  feed_.describe(statistics);
  return statistics;
}

std::optional<HealthProblem> ShardReader::problem() const {
  const Instant now = context_.loop.now();
  const auto stalled = [&](std::optional<Instant> since,
                           std::string_view what) -> std::optional<HealthProblem> {
    if (!since || now - *since < context_.options.stall_after) return std::nullopt;
    return HealthProblem{HealthProblem::Kind::handler, key_->stream, key_->shard_id,
                         cat(what, " for ", to_text(now - *since))};
  };
  const bool rejected = redelivery_backoff_.failures() > 0 &&
                        ledger_.acknowledged_records() == acknowledged_at_rejection_ && !paused_;
  // Deferred batches are held on purpose, often for long, unless the shard can do no more until they settle.
  const bool held_up = draining_ || feed_.done();
  const std::optional<Instant> out =
      held_up ? oldest_batch() : open_.transform([](auto& open) { return open.since; });
  if (auto found = stalled(out, "a batch has gone unacknowledged")) return found;
  if (auto found =
          stalled(rejected ? std::optional{rejected_since_} : std::nullopt, "batches have been dropped")) {
    return found;
  }
  if (auto found = feed_.problem()) return found;
  return stalled(deliverable() && context_.records_allowed() > 0 ? deliverable_since_ : std::nullopt,
                 "a batch has waited to be taken");
}

}  // namespace weir
