#include "reader/engine.hpp"

#include <deque>
#include <list>
#include <map>
#include <set>

#include "base/text.hpp"
#include "reader/shard_reader.hpp"

namespace weir {

class ReadEngine::Impl final : public ShardReader::Host {
 public:
  struct Slot {
    std::unique_ptr<ShardReader> reader;
    bool queued = false;
  };

  Impl(Loop& loop, StreamApi& api, ReadOptions options, Logger logger, ReadListener& owner)
      : context{loop, api, std::move(options), std::move(logger)}, listener{owner} {}

  ShardReader* find(Tenure tenure) const {
    const auto slot = slots.find(tenure);
    return slot == slots.end() ? nullptr : slot->second.reader.get();
  }

  void on_changed(ShardReader& shard) override {
    if (shard.gathering()) gathering.insert(shard.tenure());
    if (shard.deliverable() && !std::exchange(slots.at(shard.tenure()).queued, true)) {
      ready.push_back(shard.tenure());
      listener.on_ready();
    }
    if (context.options.count) review_count();
  }

  // While half of the budget is free any reply is admitted, so batches that are filling cannot block it.
  void on_fetched() override {
    if (gathering.empty() || !context.budget->half_full()) return;
    for (const Tenure tenure : std::exchange(gathering, {})) {
      if (ShardReader* const shard = find(tenure); shard != nullptr && shard->gathering()) shard->hurry();
    }
  }

  void review_count() {
    if (context.records_allowed() > 0 && !ready.empty()) listener.on_ready();
    if (context.tally.acknowledged < *context.options.count || std::exchange(count_reached, true)) return;
    count_notice.after(0s, [this] { listener.on_count_reached(); });
  }

  // For a call that ends a batch's turn, which may belong to a tenure that was dropped.
  void settle(Ticket ticket, void (ShardReader::*action)(std::uint64_t)) {
    if (ShardReader* const shard = find(ticket.tenure)) return (shard->*action)(ticket.serial);
    const auto orphan = orphans.extract({ticket.tenure, ticket.serial});
    if (orphan.empty()) return;
    blocked.erase(orphan.mapped());
    if (const auto heir = tenures.find(orphan.mapped()); heir != tenures.end()) find(heir->second)->unblock();
  }

  Health health() const {
    Health health;
    for (const auto& [key, tenure] : tenures) {
      if (auto problem = find(tenure)->problem()) health.problems.push_back(std::move(*problem));
    }
    return health;
  }

  void watch() {
    if (slots.empty()) return;
    watchdog.after(1s, [this] { watch(); });
    if (context.short_of_memory()) {
      for (const auto& [tenure, slot] : slots) slot.reader->shed();
    }
    if (context.loop.now() >= next_report) report_stalls();
  }

  void report_stalls() {
    constexpr std::size_t most_named = 5;
    const std::vector<HealthProblem> problems = health().problems;
    next_report = context.loop.now() + (problems.empty() ? context.options.stall_after / 10 : 60s);
    for (const HealthProblem& problem : std::span{problems}.first(std::min(problems.size(), most_named))) {
      context.logger.about(problem.stream, problem.shard_id).warning(problem.message);
    }
    if (problems.size() > most_named) {
      context.logger.warning(cat(problems.size() - most_named, " more shards make no progress"));
    }
  }

  ReadContext context;
  ReadListener& listener;
  std::map<std::string, std::unique_ptr<StreamLink>> links;
  std::list<std::unique_ptr<StreamLink>> closing;

  std::map<Tenure, Slot> slots;
  std::map<ShardKey, Tenure> tenures;
  Tenure last_tenure = 0;
  std::deque<Tenure> ready;    // Some may no longer have a batch.
  std::set<Tenure> gathering;  // Likewise.
  // Batches that were open when their tenure was dropped, and their shards.
  std::map<std::pair<Tenure, std::uint64_t>, ShardKey> orphans;
  std::set<ShardKey> blocked;

  ReadCounters retired;
  bool count_reached = false;
  Instant next_report;
  Timer count_notice{context.loop};
  Timer watchdog{context.loop};
};

ReadEngine::ReadEngine(Loop& loop, StreamApi& api, ReadOptions options, Logger logger,
                       ReadListener& listener) {
  validate(options);
  impl_ = std::make_unique<Impl>(loop, api, std::move(options), std::move(logger), listener);
  if (impl_->context.options.count) impl_->review_count();
}

ReadEngine::~ReadEngine() = default;

void ReadEngine::open_stream(const std::string& stream, Callback<StreamInfo> done) {
  std::unique_ptr<StreamLink>& link = impl_->links[stream];
  if (!link) link = std::make_unique<StreamLink>(impl_->context, stream);
  link->open(std::move(done));
}

void ReadEngine::close_stream(const std::string& stream, Task done) {
  for (auto next = impl_->tenures.lower_bound({stream});
       next != impl_->tenures.end() && next->first.stream == stream;) {
    drop(next++->second);
  }
  auto link = impl_->links.extract(stream);
  if (link.empty()) return done ? impl_->context.loop.post(std::move(done)) : void();
  const auto place = impl_->closing.insert(impl_->closing.end(), std::move(link.mapped()));
  (*place)->close([impl = impl_.get(), place, closed = std::move(done)]() mutable {
    impl->closing.erase(place);
    if (closed) closed();
  });
}

std::optional<Timestamp> ReadEngine::until(const std::string& stream) const {
  const auto link = impl_->links.find(stream);
  return link == impl_->links.end() ? impl_->context.options.until : link->second->until();
}

Timestamp ReadEngine::found_at(const std::string& stream) const {
  return impl_->links.at(stream)->found_at();
}

Tenure ReadEngine::start(const std::string& stream, const Shard& shard, ShardProgress from) {
  StreamLink& link = *impl_->links.at(stream);
  if (from.position.kind == Position::Kind::latest) from.position = Position::at(link.service_time());
  const Tenure tenure = ++impl_->last_tenure;
  auto reader = std::make_unique<ShardReader>(
      ShardReader::Setting{impl_->context, link, *impl_, impl_->listener, tenure}, shard, from,
      impl_->blocked.contains({stream, shard.id}));
  impl_->tenures[reader->key()] = tenure;
  impl_->slots[tenure].reader = std::move(reader);
  impl_->context.shards = impl_->slots.size();
  if (!impl_->watchdog.pending()) impl_->watchdog.after(1s, [this] { impl_->watch(); });
  return tenure;
}

void ReadEngine::deliver_until(Tenure tenure, Instant deadline) {
  if (ShardReader* const shard = impl_->find(tenure)) shard->deliver_until(deadline);
}

void ReadEngine::drain(Tenure tenure) {
  if (ShardReader* const shard = impl_->find(tenure)) shard->drain();
}

void ReadEngine::drop(Tenure tenure) {
  const ShardReader* const shard = impl_->find(tenure);
  if (shard == nullptr) return;
  if (const auto serial = shard->open_batch()) {
    impl_->orphans[{tenure, *serial}] = shard->key();
    impl_->blocked.insert(shard->key());
  }
  impl_->retired += shard->counters();
  impl_->tenures.erase(shard->key());
  impl_->gathering.erase(tenure);
  impl_->slots.erase(tenure);
  impl_->context.shards = impl_->slots.size();
  if (impl_->slots.empty()) impl_->watchdog.cancel();
  if (impl_->context.options.count) impl_->review_count();
}

void ReadEngine::set_paused(Tenure tenure, bool paused) {
  if (ShardReader* const shard = impl_->find(tenure)) shard->set_paused(paused);
}

void ReadEngine::seek(Tenure tenure, const Position& position) {
  ShardReader* const shard = impl_->find(tenure);
  if (shard == nullptr) return;
  const bool latest = position.kind == Position::Kind::latest;
  shard->seek(latest ? Position::at(impl_->links.at(shard->key().stream)->service_time()) : position);
}

Tenure ReadEngine::tenure_of(const std::string& stream, const std::string& shard_id) const {
  const auto found = impl_->tenures.find({stream, shard_id});
  if (found != impl_->tenures.end()) return found->second;
  throw Error{ErrorCode::not_found, cat("the shard ", shard_id, " is not being read"), {.resource = stream}};
}

const ShardKey& ReadEngine::key(Tenure tenure) const { return impl_->slots.at(tenure).reader->key(); }

const ShardProgress& ReadEngine::progress(Tenure tenure) const {
  return impl_->slots.at(tenure).reader->progress();
}

bool ReadEngine::ready() const { return !impl_->ready.empty() && impl_->context.records_allowed() > 0; }

std::optional<Delivery> ReadEngine::take() {
  while (ready()) {
    const auto slot = impl_->slots.find(impl_->ready.front());
    impl_->ready.pop_front();
    if (slot == impl_->slots.end()) continue;
    slot->second.queued = false;
    if (slot->second.reader->deliverable()) return slot->second.reader->take();
  }
  return std::nullopt;
}

void ReadEngine::acknowledge(Ticket ticket) { impl_->settle(ticket, &ShardReader::acknowledge); }
void ReadEngine::defer(Ticket ticket) { impl_->settle(ticket, &ShardReader::defer); }
void ReadEngine::reject(Ticket ticket) { impl_->settle(ticket, &ShardReader::reject); }

bool ReadEngine::acknowledge_through(Ticket ticket, const Position& position) {
  if (ShardReader* const shard = impl_->find(ticket.tenure))
    return shard->acknowledge_through(ticket.serial, position);
  return impl_->orphans.contains({ticket.tenure, ticket.serial});
}

void ReadEngine::keep_first(Ticket ticket, std::size_t records) {
  if (ShardReader* const shard = impl_->find(ticket.tenure)) shard->keep_first(ticket.serial, records);
}

std::unique_ptr<Reservation> ReadEngine::charge(std::size_t bytes) {
  return impl_->context.budget->charge(bytes);
}

ReadStatistics ReadEngine::statistics() const {
  const MemoryBudget& budget = *impl_->context.budget;
  ReadStatistics statistics{
      .total = impl_->retired, .memory_bytes = budget.used(), .memory_limit = budget.limit()};
  statistics.shards.reserve(impl_->tenures.size());
  for (const auto& [key, tenure] : impl_->tenures) {
    statistics.total += statistics.shards.emplace_back(impl_->find(tenure)->statistics()).counters;
  }
  return statistics;
}

Health ReadEngine::health() const { return impl_->health(); }

}  // namespace weir
