#include "group/member.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace weir::group {
namespace {

constexpr Duration trouble_log_interval = 10s;

std::span<const Lease> rows_of(const LeaseScan& scan, const StreamKeys& keys) {
  return std::ranges::equal_range(scan.leases, keys.prefix, {}, &Lease::stream_name);
}

// A running worker outlasts what an operator can mend under it. One that is starting says so soon.
bool is_hopeless(const LeaseTable::Trouble& trouble, Instant now, bool started) {
  using enum ErrorCode;
  const ErrorCode code = trouble.latest.code();
  if (trouble.latest.retryable()) return !started && now - trouble.since >= (code == network ? 3s : 60s);
  return !started || !std::ranges::contains(std::array{io, credentials, access_denied, configuration}, code);
}

}  // namespace

Member::Member(const std::shared_ptr<Loop>& loop, StreamApi& api, const ConsumerOptions& options,
               const Logger& log, MemberListener& listener)
    : options_{options},
      listener_{listener},
      engine_{*loop, api, options.reading, log, *this},
      table_{loop, options.store, options.leases.period, counters_,
             [this](const LeaseTable::Trouble& trouble) { on_trouble(trouble); }},
      context_{.loop = loop,
               .api = api,
               .engine = engine_,
               .table = table_,
               .counters = counters_,
               .log = log,
               .options = options.leases,
               .worker = new_worker_id(options.worker_name, loop->random()),
               .beside_kcl = options.leases.kcl == KclPresence::present},
      liveness_{options.leases.kcl_failover},
      scanner_{context_, [this](LeaseScan scan, Instant started) { on_scan(std::move(scan), started); }},
      holdings_{context_,
                {.emit = [this](ShardEvent event) { listener_.on_event(std::move(event)); },
                 .on_confirmed = [this](const Holding& holding) { on_confirmed(holding); },
                 .on_over = [this](const Holding& holding) { on_over(holding); }}},
      acquirer_{context_, holdings_, liveness_, [this] { on_writes_idle(); }},
      start_timer_{*loop} {
  startup_.emplace(context_, options.group, options.streams, options.start.value_or(Position::oldest()),
                   [this](Result<std::vector<OpenedStream>> opened) { on_opened(std::move(opened)); });
}

void Member::on_opened(Result<std::vector<OpenedStream>> opened) {
  startup_.reset();
  if (!opened) return fail(opened.error());
  for (auto& [stream, listing] : *opened) {
    streams_.emplace_back(context_, std::move(stream), listing,
                          Upkeep::Hooks{.scan_soon = [this] { scanner_.scan_soon(); },
                                        .fail = [this](const Error& error) { fail(error); }});
    first_listings_.push_back(std::move(listing));
  }
  scanner_.scan_by(context_.now());
}

void Member::on_scan(LeaseScan scan, Instant started) {
  if (shutdown_) {
    holdings_.observe(scan.leases, started);
    return shutdown_->on_scan(scan.leases, started);
  }
  if (const auto matched = match_rows(scan); !matched) {
    return fail({matched.error().code(), matched.error().cause(), {.resource = table_.name()}});
  }
  scan_ = std::move(scan);
  liveness_.observe(scan_, started, context_.now());
  notice_kcl();
  holdings_.observe(scan_.leases, started);
  review_streams();
  if (rows_complete_ && !finished_) {
    acquirer_.balance(view_, scan_.kcl3 || scan_.kcl_leader, scanner_.interval() * 4 / 5);
    report_unowned();
  }
  scanner_.set_workers(acquirer_.workers());
  if (const auto verdict = liveness_.next_verdict()) scanner_.scan_by(*verdict);
  if (!acquirer_.busy()) on_writes_idle();
}

// Every scan is checked, since another worker may have begun the group on other streams at the same moment.
Result<void> Member::match_rows(const LeaseScan& scan) {
  std::vector<StreamInfo> infos;
  infos.reserve(streams_.size());
  for (const Upkeep& upkeep : streams_) infos.push_back(upkeep.stream().info);
  auto keys = match_streams(options_.group, infos, scan.leases);
  if (!keys) return std::unexpected{keys.error()};

  const auto listings = std::exchange(first_listings_, {});
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    GroupStream& stream = streams_[index].stream();
    stream.keys = std::move((*keys)[index]);
    if (listings.empty()) continue;
    const auto fit =
        check_first_rows(stream, rows_of(scan, stream.keys), listings[index], options_, context_.log);
    if (!fit) return fit;
  }
  return {};
}

void Member::notice_kcl() {
  if (context_.beside_kcl) return;
  context_.beside_kcl = shows_kcl(scan_, options_.leases.kcl) || !liveness_.live_kcl_leader().empty();
  if (context_.beside_kcl)
    context_.log.info("KCL has used this table, so every lease is renewed at its pace");
}

// The holder with the least id cleans up, or anyone if there is none.
bool Member::cleans(std::span<const Lease> rows) const {
  std::string_view least;
  for (const Lease& row : rows) {
    if (!is_weir_worker(row.holder()) || !liveness_.has_live_holder(row)) continue;
    if (least.empty() || row.holder() < least) least = row.holder();
  }
  return least.empty() || least == context_.worker;
}

void Member::review_streams() {
  view_.clear();
  bool complete = true;
  bool read_through = true;
  for (Upkeep& upkeep : streams_) {
    const GroupStream& stream = upkeep.stream();
    const auto rows = rows_of(scan_, stream.keys);
    const Survey found = upkeep.review(rows, liveness_, cleans(rows));
    const auto until = engine_.until(stream.name);
    if (found.wants_scan) scanner_.scan_soon();
    complete = complete && found.missing.empty() && !found.wants_scan;
    read_through = read_through && until && !found.listing_is_behind && found.childless == nullptr;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      view_.push_back({&stream, &rows[index], found.states[index], liveness_.has_live_holder(rows[index])});
      read_through = read_through && is_read_through(view_.back(), *until);
    }
  }
  rows_complete_ = rows_complete_ || complete;
  if (complete && read_through) finish();
}

void Member::report_unowned() {
  if (holdings_.size() < options_.leases.max_shards.value_or(SIZE_MAX)) return;
  const auto unowned = static_cast<std::size_t>(std::ranges::count_if(view_, [this](const RowView& entry) {
    return entry.state == RowState::readable && !entry.live &&
           liveness_.idle_for(*entry.row) >= options_.leases.period;
  }));
  if (std::exchange(unowned_reported_, unowned) == unowned || unowned == 0) return;
  context_.log.warning(cat(unowned, " shards have no worker, and this one is at its limit of ",
                           *options_.leases.max_shards, "; add workers or raise the limit"));
}

void Member::on_writes_idle() {
  if (shutdown_) return shutdown_->on_writes_idle();
  if (started_ || !rows_complete_) return;
  // Later than any report that the first writes were refused.
  start_timer_.after(0s, [this] {
    started_ = true;
    listener_.on_started();
  });
}

void Member::on_confirmed(const Holding& holding) {
  if (finished_ || shutdown_ || !holding.staying()) return;
  const auto until = engine_.until(engine_.key(holding.tenure()).stream);
  if (until && holding.row().read_through >= until) scanner_.scan_soon();
}

void Member::on_over(const Holding& holding) {
  if (shutdown_) return shutdown_->on_over(holding);
  if (is_finished(holding.row())) scanner_.scan_soon();
}

void Member::on_trouble(const LeaseTable::Trouble& trouble) {
  if (is_hopeless(trouble, context_.now(), started_)) {
    if (shutdown_) shutdown_->finish_within(0s);
    return fail(trouble.latest);
  }
  if (!started_ || context_.now() < next_trouble_log_) return;
  next_trouble_log_ = context_.now() + trouble_log_interval;
  context_.log.warning(cat("a call to the lease store failed and will be retried: ", trouble.latest.what()));
}

void Member::on_progress(Tenure tenure, const ShardProgress& progress) {
  if (Holding* holding = holdings_.find(tenure)) holding->on_progress(progress);
}

void Member::on_exhausted(Tenure tenure, bool shard_end) { holdings_.find(tenure)->on_exhausted(shard_end); }

void Member::on_shard_end(Tenure tenure, const std::vector<Shard>& children) {
  holdings_.find(tenure)->on_shard_end(children);
}

void Member::on_bound(Tenure tenure) { holdings_.find(tenure)->on_bound(); }

void Member::on_drained(Tenure tenure) { holdings_.find(tenure)->on_drained(); }

void Member::finish() {
  if (!std::exchange(finished_, true)) listener_.on_finished();
}

void Member::fail(const Error& error) {
  if (failure_) return;
  failure_ = error;
  listener_.on_failure(error);
  stop(options_.leases.drain_timeout);
}

void Member::stop(Duration timeout) {
  if (!shutdown_) {
    startup_.reset();
    start_timer_.cancel();
    for (Upkeep& upkeep : streams_) upkeep.stop();
    if (streams_.empty()) scanner_.stop();
    shutdown_.emplace(context_, holdings_, acquirer_, scanner_, [this] { on_shut_down(); });
  }
  shutdown_->finish_within(timeout);
}

void Member::on_shut_down() {
  scanner_.stop();
  acquirer_.abandon();
  for (const std::string& stream : options_.streams) engine_.close_stream(stream);
  listener_.on_stopped();
}

std::vector<ShardOwner> Member::owners() const {
  std::vector<ShardOwner> owners;
  for (const RowView& entry : view_) {
    // This worker knows its own leases better than the last scan does.
    const Holding* holding = holdings_.find(entry.row->key);
    owners.push_back(
        owner_of(holding == nullptr ? entry : RowView{entry.stream, &holding->row(), entry.state, true}));
  }
  return owners;
}

ConsumerStatistics Member::statistics() const {
  GroupStatistics group{.workers = acquirer_.workers(),
                        .held_shards = holdings_.size(),
                        .scan_interval = std::chrono::round<std::chrono::milliseconds>(scanner_.interval()),
                        .beside_kcl = context_.beside_kcl,
                        .total = counters_};
  count_shards(owners(), group);
  return {engine_.statistics(), group};
}

Health Member::health() const {
  using enum HealthProblem::Kind;
  Health health = engine_.health();
  if (failure_) health.problems.push_back({source, {}, {}, failure_->what()});
  if (shutdown_) return health;
  if (is_cut_off()) {
    const char* cause = table_.trouble() ? table_.trouble()->latest.what() : "a scan has had no reply";
    health.problems.push_back({source, {}, {}, cat("the lease store is failing: ", cause)});
  }
  for (const Upkeep& upkeep : streams_) upkeep.report(health);
  holdings_.report(options_.reading.stall_after, health);
  for (const auto& [stream, row, state, live] : view_) {
    if (state != RowState::readable || live || liveness_.idle_for(*row) < options_.reading.stall_after)
      continue;
    health.problems.push_back({lineage, stream->name, shard_id_of(*row), "no worker has taken the shard"});
  }
  return health;
}

bool Member::ready() const { return started_ && !shutdown_ && !is_cut_off() && !holdings_.any_lapsed(); }

bool Member::is_cut_off() const {
  const Duration failing = table_.trouble() ? context_.now() - table_.trouble()->since : 0s;
  return std::max(failing, scanner_.overdue_by()) >= options_.leases.period;
}

}  // namespace weir::group
