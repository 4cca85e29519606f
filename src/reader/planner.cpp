#include "reader/planner.hpp"

#include "base/hash_math.hpp"
#include "base/text.hpp"
#include "reader/position_kinds.hpp"
#include "reader/stream_plan.hpp"

namespace weir {
namespace {

using namespace position_kinds;

[[noreturn]] void refuse(std::string_view cause, const std::string& stream = {}) {
  throw Error{ErrorCode::invalid_argument, cause, {.resource = stream}};
}

void check(const Position& position, const std::string& stream) {
  const bool numbered = position.kind == at_sequence || position.kind == after_sequence;
  if (numbered ? !is_decimal(position.sequence_number) : !position.sequence_number.empty()) {
    refuse(cat("\"", position.sequence_number, "\" is not a sequence number"), stream);
  }
}

}  // namespace

ShardAssignment assign_by_hash_range(std::size_t index, std::size_t readers) {
  if (index >= readers)
    refuse(cat("there is no reader number ", index, " among ", readers, "; they count from 0"));
  return [index, width = std::max<Uint128>(~Uint128{0} / readers, 1), readers](const std::string&,
                                                                               const Shard& shard) {
    const Uint128 key = to_number(shard.range ? midpoint(*shard.range) : hash_key_of(shard.id));
    return std::min<Uint128>(key / width, readers - 1) == index;
  };
}

Planner::Planner(Loop& loop, StreamApi& api, ReaderOptions options, Logger logger, Events events)
    : loop_{loop},
      api_{api},
      options_{std::move(options)},
      logger_{std::move(logger)},
      events_{std::move(events)},
      engine_{loop, api, options_.reading, logger_, *this} {}

Planner::~Planner() = default;

void Planner::add_stream(const std::string& stream, const Position& start, Callback<void> done) {
  check(start, stream);
  if (start.kind == shard_end) refuse("the end of a shard is no place to start", stream);
  if (plans_.contains(stream)) refuse("the stream is already being read", stream);
  if (!options_.shards.empty() && !plans_.empty()) refuse("a list of shards is for one stream only", stream);
  if (start.kind == at_time && options_.reading.until && *options_.reading.until <= start.time) {
    refuse("`until` must be later than the start", stream);
  }
  std::optional<Snapshot::Stream> restored;
  if (options_.restore.streams.contains(stream)) restored = options_.restore.streams.at(stream);
  StreamPlan::Setting setting{
      loop_, api_, engine_, options_, logger_, stream, [this, stream] { review(stream); }};
  auto& plan = plans_[stream] = std::make_unique<StreamPlan>(std::move(setting), start, std::move(restored));
  review(stream);
  plan->open([this, stream, opened = std::move(done)](Result<void> result) mutable {
    if (result) options_.restore.streams.erase(stream);
    review(stream);
    opened(std::move(result));
  });
}

void Planner::remove_stream(const std::string& stream, Task done) {
  if (!plans_.contains(stream))
    throw Error{ErrorCode::not_found, "the stream is not being read", {.resource = stream}};
  engine_.close_stream(stream, std::move(done));
  plans_.erase(stream);
  unfinished_.erase(stream);
  failures_.erase(stream);
  events_.changed();
}

std::vector<std::string> Planner::streams() const {
  std::vector<std::string> names;
  names.reserve(plans_.size());
  for (const auto& [name, plan] : plans_) names.push_back(name);
  return names;
}

void Planner::review(const std::string& stream) {
  const StreamPlan& plan = *plans_.at(stream);
  plan.finished() ? void(unfinished_.erase(stream)) : void(unfinished_.insert(stream));
  if (plan.failure()) failures_.emplace(stream, *plan.failure());
  events_.changed();
}

void Planner::set_paused(const std::string& stream, const std::string& shard_id, bool paused) {
  engine_.set_paused(engine_.tenure_of(stream, shard_id), paused);
}

void Planner::seek(const std::string& stream, const std::string& shard_id, const Position& position) {
  check(position, stream);
  const Tenure tenure = engine_.tenure_of(stream, shard_id);
  if (!plans_.at(stream)->reads(shard_id)) {
    throw Error{
        ErrorCode::not_found, cat("the shard ", shard_id, " has reached `until`"), {.resource = stream}};
  }
  engine_.seek(tenure, position);
}

void Planner::observe(const Snapshot& others) {
  for (const auto& [name, other] : others.streams) {
    if (plans_.contains(name)) plans_.at(name)->observe(other);
  }
}

bool Planner::finished() const { return count_reached_ || (!plans_.empty() && unfinished_.empty()); }

std::optional<Error> Planner::failure() const {
  return failures_.empty() ? std::nullopt : std::optional{failures_.begin()->second};
}

Snapshot Planner::snapshot() const {
  Snapshot snapshot = options_.restore;
  for (const auto& [name, plan] : plans_) {
    if (plan->is_open()) snapshot.streams[name] = plan->snapshot();
  }
  return snapshot;
}

Health Planner::health() const {
  Health health = engine_.health();
  for (const auto& [name, plan] : plans_) plan->add_problems(health);
  for (const auto& [name, error] : failures_) {
    health.problems.push_back({HealthProblem::Kind::source, name, {}, error.what()});
  }
  return health;
}

void Planner::on_shard_end(Tenure tenure, const std::vector<Shard>& children) {
  const ShardKey key = engine_.key(tenure);
  plans_.at(key.stream)->on_shard_end(key.shard_id, children);
}

void Planner::on_bound(Tenure tenure) {
  plans_.at(engine_.key(tenure).stream)->on_bound(engine_.key(tenure).shard_id);
}

void Planner::on_count_reached() {
  count_reached_ = true;
  events_.changed();
}

void Planner::on_fatal(Tenure tenure, const Error& error) {
  plans_.at(engine_.key(tenure).stream)->on_fatal(error);
}

}  // namespace weir
