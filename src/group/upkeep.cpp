#include "group/upkeep.hpp"

#include "base/text.hpp"

namespace weir::group {
namespace {

constexpr int listings_before_status_check = 5;
constexpr Duration childless_limit = 60s;

}  // namespace

Upkeep::Upkeep(Context& context, GroupStream stream, const std::vector<Shard>& listing, Hooks hooks)
    : context_{context},
      stream_{std::move(stream)},
      hooks_{std::move(hooks)},
      log_{context.log.about(stream_.name)},
      listing_{listing},
      relisting_{200ms, context.options.audit_interval},
      timer_{*context.loop} {
  schedule_listing(
      context_.loop->random_between(context_.options.audit_interval / 2, context_.options.audit_interval));
}

Survey Upkeep::review(std::span<const Lease> rows, const Liveness& liveness, bool clean) {
  Survey found = survey(stream_, rows, listing_, [&](const Lease& row) { return liveness.seen_before(row); });
  for (const Lease& row : found.missing) create(row);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (found.states[index] == RowState::recreated && !liveness.has_live_holder(rows[index]))
      remove(rows[index]);
  }
  for (const Lease* row : found.removable) {
    const bool is_old = liveness.idle_for(*row) >= context_.options.keep_finished;
    if (clean && is_old && !liveness.has_live_holder(*row)) remove(*row);
  }
  follow_up(found);
  return found;
}

void Upkeep::stop() {
  timer_.cancel();
  epoch_.advance();
}

void Upkeep::report(Health& health) const {
  if (childless_shard_.empty() || context_.now() - childless_since_ < childless_limit) return;
  health.problems.push_back({HealthProblem::Kind::lineage, stream_.name, childless_shard_,
                             "the shard is finished, and the service lists no children for it"});
}

void Upkeep::create(Lease row) {
  if (!busy_keys_.insert(row.key).second) return;
  row.beside_kcl = context_.beside_kcl;
  auto done = [this, key = row.key](const Result<Instant>& written) {
    busy_keys_.erase(key);
    if (busy_keys_.empty() && (written || lost_condition(written.error()))) hooks_.scan_soon();
  };
  context_.table.write(LeaseWrite::create(std::move(row)), epoch_.token(), std::move(done));
}

void Upkeep::remove(const Lease& row) {
  if (!busy_keys_.insert(row.key).second) return;
  context_.table.remove(row, epoch_.token(),
                        [this, key = row.key](const Result<void>&) { busy_keys_.erase(key); });
}

void Upkeep::follow_up(const Survey& found) {
  const std::string_view childless =
      found.childless != nullptr ? shard_id_of(*found.childless) : std::string_view{};
  if (childless != childless_shard_) {
    childless_shard_ = childless;
    childless_since_ = context_.now();
    relisting_.reset();
    listing_wanted_ = false;
  }
  if (!found.listing_is_behind && childless.empty()) {
    relisting_.reset();
    listing_wanted_ = false;
  } else if (!listing_now_ && !std::exchange(listing_wanted_, true)) {
    if (!childless.empty() && relisting_.failures() >= listings_before_status_check) refresh_status();
    schedule_listing(std::min(relisting_.next(context_.loop->random()), next_listing_ - context_.now()));
  }
}

void Upkeep::schedule_listing(Duration delay) {
  next_listing_ = context_.now() + delay;
  timer_.at(next_listing_, [this] { list(); });
}

void Upkeep::list() {
  listing_now_ = true;
  context_.api.list_shards(stream_.service_name(), {}, epoch_.token(),
                           [this](const Result<std::vector<Shard>>& shards) { on_listed(shards); });
}

void Upkeep::on_listed(const Result<std::vector<Shard>>& shards) {
  listing_now_ = false;
  schedule_listing(context_.options.audit_interval);
  const bool was_wanted = std::exchange(listing_wanted_, false);
  if (shards) {
    listing_ = Lineage{*shards};
    if (was_wanted) hooks_.scan_soon();
  } else if (shards.error().code() == ErrorCode::not_found) {
    hooks_.fail(shards.error());
  } else {
    log_.warning(cat("cannot list the shards: ", shards.error().what()));
  }
}

// The last shards of a DynamoDB stream that was turned off never get children.
void Upkeep::refresh_status() {
  context_.api.describe(stream_.service_name(), epoch_.token(), [this](const Result<StreamInfo>& info) {
    if (info) stream_.info.status = info->status;
  });
}

}  // namespace weir::group
