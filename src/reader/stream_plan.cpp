#include "reader/stream_plan.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "reader/position_kinds.hpp"

namespace weir {
namespace {

using namespace position_kinds;

// A listing can be stale, so a shard has expired only if several in a row lack it.
constexpr int absences_to_expiry = 3;
constexpr int absences_to_forget = 20;

}  // namespace

StreamPlan::StreamPlan(Setting setting, Position start, std::optional<Snapshot::Stream> restored)
    : setting_{std::move(setting)}, start_{std::move(start)}, restored_{std::move(restored)} {}

// A start at latest passes over the shards that had closed before it, so they are listed before it is fixed.
void StreamPlan::open(Callback<void> done) {
  if (start_.kind != latest || restored_) return open_stream(std::move(done));
  setting_.api.list_shards(
      setting_.name, {}, epoch_.token(),
      [this, opened = std::move(done)](const Result<std::vector<Shard>>& listing) mutable {
        // A stream that is still being created cannot be listed, and has no closed shard.
        if (!listing && listing.error().code() != ErrorCode::conflict)
          return opened(std::unexpected{listing.error()});
        if (listing) lineage_ = Lineage{*listing};
        open_stream(std::move(opened));
      });
}

void StreamPlan::open_stream(Callback<void> done) {
  setting_.engine.open_stream(
      setting_.name, [this, opened = std::move(done)](Result<StreamInfo> info) mutable {
        if (!info) return opened(std::unexpected{info.error()});
        info_ = std::move(*info);
        address_ = info_.dynamodb ? info_.arn : setting_.name;
        listed_at_ = setting_.api.service_time(address_).earliest;
        setting_.api.list_shards(
            address_, {}, epoch_.token(),
            [this, last = std::move(opened)](const Result<std::vector<Shard>>& listing) mutable {
              last(listing.and_then([this](const auto& shards) { return begin(shards); }));
            });
      });
}

Result<void> StreamPlan::check_start() const {
  const auto refuse = [&](ErrorCode code, std::string_view cause) {
    return fail(code, cause, {.resource = setting_.name});
  };
  if (restored_ && restored_->created != info_.created) {
    return refuse(ErrorCode::conflict,
                  "the snapshot is of an earlier stream with this name; start without it");
  }
  const std::vector<std::string>& subset = setting_.options.shards;
  for (const std::string& id : subset) {
    const bool known = lineage_.find(id) != nullptr || (restored_ && restored_->shards.contains(id));
    if (!known) return refuse(ErrorCode::not_found, cat("there is no shard ", id));
  }
  if (restored_) return {};
  if (!start_.sequence_number.empty() && (subset.empty() ? lineage_.shards().size() : subset.size()) != 1) {
    return refuse(ErrorCode::invalid_argument, "a sequence number belongs to one shard, so name that shard");
  }
  return {};
}

Result<void> StreamPlan::begin(const std::vector<Shard>& listing) {
  const Lineage before_start = std::exchange(lineage_, Lineage{listing});
  if (auto checked = check_start(); !checked) return checked;
  for (const Shard& shard : listing) nodes_[shard.id].since = setting_.loop.now();

  if (restored_) {
    restore(*std::exchange(restored_, std::nullopt));
  } else if (start_.kind == latest) {
    start_ = Position::at(setting_.engine.found_at(setting_.name));
    for (const Shard& shard : listing) {
      if (before_start.superseded(shard.id)) finish(shard.id, std::nullopt);
    }
  } else if (!start_.sequence_number.empty()) {
    const std::vector<std::string>& subset = setting_.options.shards;
    nodes_[subset.empty() ? listing.front().id : subset.front()].progress = {std::exchange(start_, {})};
  }
  std::vector<std::string> ids;
  ids.reserve(nodes_.size());
  for (const auto& [id, node] : nodes_) ids.push_back(id);
  consider(std::move(ids));
  open_ = true;
  schedule_listing();
  return {};
}

void StreamPlan::restore(const Snapshot::Stream& restored) {
  start_ = restored.start;
  for (const auto& [id, progress] : restored.shards) {
    // An unfinished shard that is no longer listed is still started, which reports the gap.
    if (lineage_.add({.id = id})) nodes_[id].absences = absences_to_expiry;
    nodes_[id].progress = progress;
    if (progress.position.kind == shard_end) finish(id, progress.read_through);
  }
}

bool StreamPlan::selected(const Shard& shard) const {
  const ReaderOptions& options = setting_.options;
  if (options.key && shard.range && !shard.range->contains(*options.key)) return false;
  return options.shards.empty() || std::ranges::contains(options.shards, shard.id);
}

bool StreamPlan::ours(const Shard& shard) const {
  return selected(shard) &&
         (!setting_.options.assignment || setting_.options.assignment(setting_.name, shard));
}

StreamPlan::State StreamPlan::next_state(const Shard& shard) const {
  bool blocked = false;
  // A shard with a position of its own has had its parents finished before.
  for (const std::string& id :
       nodes_.at(shard.id).progress ? std::span<const std::string>{} : shard.parents) {
    const auto parent = nodes_.find(id);
    if (parent == nodes_.end()) continue;
    if (parent->second.state == State::beyond) return State::beyond;
    blocked |= parent->second.state != State::finished && parent->second.state != State::passed;
  }
  if (blocked) return State::waiting;
  if (!selected(shard)) return State::passed;
  return ours(shard) ? State::reading : State::elsewhere;
}

ShardProgress StreamPlan::starting_point(const Shard& shard) const {
  ShardProgress from{start_};
  for (const std::string& id : shard.parents) {
    if (const auto parent = nodes_.find(id); parent != nodes_.end() && parent->second.progress) {
      from.read_through = std::max(from.read_through, parent->second.progress->read_through);
    }
  }
  // A start time matters only if the parents closed before it.
  if (from.read_through > start_.time) from.position = Position::oldest();
  return from;
}

void StreamPlan::consider(std::vector<std::string> ids) {
  for (std::size_t next = 0; next < ids.size(); ++next) {
    const auto found = nodes_.find(ids[next]);
    if (found == nodes_.end() || found->second.state != State::waiting) continue;
    Node& node = found->second;
    const Shard& shard = *lineage_.find(found->first);
    node.state = next_state(shard);
    if (node.state == State::reading) {
      ++reading_;
      node.tenure =
          setting_.engine.start(setting_.name, shard, node.progress.value_or(starting_point(shard)));
    } else if (node.state == State::beyond || node.state == State::passed) {
      for (const Shard* child : lineage_.children_of(shard.id)) ids.push_back(child->id);
    }
  }
}

void StreamPlan::consider_children(const std::string& id) {
  std::vector<std::string> ids;
  for (const Shard* child : lineage_.children_of(id)) ids.push_back(child->id);
  consider(std::move(ids));
}

void StreamPlan::learn(const Shard& shard) {
  if (!lineage_.add(shard)) return;
  nodes_[shard.id] = {.since = setting_.loop.now()};
  for (const std::string& parent : shard.parents)
    nodes_.try_emplace(parent, State::unseen, setting_.loop.now());
}

void StreamPlan::finish(const std::string& id, std::optional<Timestamp> read_through) {
  Node& node = nodes_.at(id);
  node.state = State::finished;
  node.since = setting_.loop.now();
  node.progress = {Position::shard_end(), read_through};
}

void StreamPlan::on_shard_end(const std::string& id, const std::vector<Shard>& children) {
  const Tenure tenure = std::exchange(nodes_.at(id).tenure, 0);
  finish(id, setting_.engine.progress(tenure).read_through);
  setting_.engine.drop(tenure);
  --reading_;
  for (const Shard& child : children) learn(child);
  consider_children(id);
  const auto unknown = [&](const std::string& parent) { return lineage_.find(parent) == nullptr; };
  const auto has_unknown_parent = [&](const Shard& child) {
    return std::ranges::any_of(child.parents, unknown);
  };
  if (awaits_children(id, nodes_.at(id)) || std::ranges::any_of(children, has_unknown_parent) ||
      needs_last_listing()) {
    list_soon();
  }
  setting_.changed();
}

void StreamPlan::on_bound(const std::string& id) {
  nodes_.at(id).state = State::beyond;
  --reading_;
  consider_children(id);
  if (needs_last_listing()) list_soon();
  setting_.changed();
}

void StreamPlan::on_fatal(const Error& error) {
  if (!failure_) failure_ = error;
  setting_.changed();
}

void StreamPlan::observe(const Snapshot::Stream& other) {
  if (!open_ || other.created != info_.created) return;
  const std::optional<Timestamp> until = setting_.engine.until(setting_.name);
  for (const auto& [id, progress] : other.shards) {
    const Shard* const shard = lineage_.find(id);
    if (shard == nullptr || ours(*shard) || nodes_.at(id).state == State::finished) continue;
    if (progress.position.kind == shard_end) {
      finish(id, progress.read_through);
      if (awaits_children(id, nodes_.at(id))) list_soon();
    } else if (until && progress.read_through >= *until) {
      nodes_.at(id).state = State::beyond;
    }
    consider_children(id);
  }
  setting_.changed();
}

bool StreamPlan::reads(const std::string& id) const {
  return nodes_.contains(id) && nodes_.at(id).state == State::reading;
}

bool StreamPlan::awaits_children(const std::string& id, const Node& node) const {
  return node.state == State::finished && node.absences < absences_to_expiry &&
         setting_.options.shards.empty() && info_.status != StreamStatus::disabled &&
         !lineage_.children_complete(id);
}

// Another reader's shard may have split before `until`, and left a child for this one.
bool StreamPlan::needs_last_listing() const {
  const std::optional<Timestamp> until = setting_.engine.until(setting_.name);
  return setting_.options.assignment && reading_ == 0 && until && listed_at_ < *until;
}

bool StreamPlan::finished() const {
  if (!open_ || reading_ > 0 || needs_last_listing()) return false;
  if (setting_.options.assignment && !setting_.engine.until(setting_.name)) return false;
  return std::ranges::none_of(nodes_, [this](const auto& entry) {
    const auto& [id, node] = entry;
    return awaits_children(id, node) || (node.state == State::waiting && ours(*lineage_.find(id)));
  });
}

void StreamPlan::list_soon() {
  listing_backoff_.reset();
  if (listing_ || std::exchange(hurried_, true)) return;
  timer_.after(setting_.loop.random_between(0s, 100ms), [this] { refresh(); });
}

// The slow listings find what nothing else announces, such as the second child of a DynamoDB shard.
void StreamPlan::schedule_listing() {
  const bool incomplete =
      needs_last_listing() || std::ranges::any_of(nodes_, [this](const auto& entry) {
        return entry.second.state == State::unseen || awaits_children(entry.first, entry.second);
      });
  if (!incomplete) listing_backoff_.reset();
  Loop& loop = setting_.loop;
  timer_.after(incomplete ? listing_backoff_.next(loop.random()) : loop.random_between(20s, 40s),
               [this] { refresh(); });
}

void StreamPlan::refresh() {
  listing_ = true;
  hurried_ = false;
  if (!info_.dynamodb || listing_backoff_.failures() < 2) return list(info_.status);
  // The leaves of a DynamoDB stream that was turned off never get children.
  setting_.api.describe(address_, epoch_.token(),
                        [this](const Result<StreamInfo>& info) { list(info ? info->status : info_.status); });
}

// The status counts only together with a listing made after it.
void StreamPlan::list(StreamStatus status) {
  const Timestamp asked_at = setting_.api.service_time(address_).earliest;
  setting_.api.list_shards(address_, {}, epoch_.token(),
                           [this, asked_at, status](const Result<std::vector<Shard>>& listing) {
                             listing_ = false;
                             if (listing) {
                               listed_at_ = asked_at;
                               info_.status = status;
                               on_listing(*listing);
                             } else {
                               on_listing_error(listing.error());
                             }
                             schedule_listing();
                             setting_.changed();
                           });
}

void StreamPlan::on_listing(const std::vector<Shard>& listing) {
  for (auto& [id, node] : nodes_) ++node.absences;
  std::vector<std::string> ids;
  for (const Shard& shard : listing) {
    learn(shard);
    nodes_.at(shard.id).absences = 0;
  }
  for (auto entry = nodes_.begin(); entry != nodes_.end();) {
    const auto& [id, node] = *entry;
    const bool holds_nothing = node.state != State::waiting && node.tenure == 0;
    if (holds_nothing &&
        node.absences >= (node.state == State::unseen ? absences_to_expiry : absences_to_forget)) {
      lineage_.erase(id);
      entry = nodes_.erase(entry);
      continue;
    }
    if (node.state == State::waiting) ids.push_back(id);
    ++entry;
  }
  consider(std::move(ids));

  Health health;
  if (setting_.loop.now() >= next_warning_) add_problems(health);
  if (health.healthy()) return;
  next_warning_ = setting_.loop.now() + 60s;
  setting_.logger.about(setting_.name, health.problems.front().shard_id)
      .warning(health.problems.front().message);
}

void StreamPlan::on_listing_error(const Error& error) {
  if (error.code() == ErrorCode::not_found) return on_fatal(error);
  if (setting_.loop.now() < next_warning_) return;
  next_warning_ = setting_.loop.now() + 60s;
  setting_.logger.about(setting_.name).warning(cat(error.what(), "; trying again"));
}

Snapshot::Stream StreamPlan::snapshot() const {
  Snapshot::Stream stream{info_.created, start_};
  for (const auto& [id, node] : nodes_) {
    if (node.tenure == 0 && (!node.progress || node.state == State::elsewhere)) continue;
    stream.shards.emplace_hint(stream.shards.end(), id,
                               node.tenure != 0 ? setting_.engine.progress(node.tenure) : *node.progress);
  }
  return stream;
}

void StreamPlan::add_problems(Health& health) const {
  const auto elsewhere = [this](const std::string& id) {
    return nodes_.contains(id) && nodes_.at(id).state == State::elsewhere;
  };
  for (const auto& [id, node] : nodes_) {
    const Duration age = setting_.loop.now() - node.since;
    if (age < setting_.options.reading.stall_after) continue;
    const Shard* const shard = lineage_.find(id);
    std::string message;
    if (awaits_children(id, node)) {
      message = cat("the shard ended ", to_text(age), " ago, and its children are not listed");
    } else if (node.state == State::waiting && std::ranges::any_of(shard->parents, elsewhere) &&
               ours(*shard)) {
      message =
          cat("the shard has waited ", to_text(age), " to observe that another reader finished its parent");
    }
    if (!message.empty())
      health.problems.push_back({HealthProblem::Kind::lineage, setting_.name, id, message});
  }
}

}  // namespace weir
