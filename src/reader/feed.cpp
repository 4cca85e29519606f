#include "reader/feed.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir {
namespace {

using std::chrono::duration_cast;
using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr std::size_t errors_kept = 5;
// One refusal may be chance, and one listing may be stale.
constexpr int refusals_to_believe = 2;
constexpr int refusals_to_expiry = 3;

bool needs_operator(const Error& error) {
  return error.code() == ErrorCode::access_denied || error.code() == ErrorCode::credentials ||
         error.code() == ErrorCode::configuration;
}

bool is_refusal(const Error& error) {
  return error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::not_found ||
         error.code() == ErrorCode::trimmed;
}

// A subscription that is in use will be free within seconds.
bool is_throttle(const Error& error) {
  return error.code() == ErrorCode::throttled || error.code() == ErrorCode::conflict;
}

std::string position_text(const Position& position) {
  if (position.kind == Position::Kind::at_time) return to_iso8601(position.time);
  return position.sequence_number.empty() ? "the start of the shard"
                                          : "sequence number " + position.sequence_number;
}

}  // namespace

Feed::Feed(ReadContext& context, StreamLink& link, const Shard& shard, const ShardProgress& from,
           RecordQueue& queue, Task changed)
    : context_{context},
      link_{link},
      shard_id_{shard.id},
      rules_{link.info(), link.until(), shard.closed(), context.options.deaggregate},
      logger_{context.logger.about(link.name(), shard.id)},
      queue_{queue},
      changed_{std::move(changed)},
      cursor_{std::in_place, rules_, from},
      consumer_arn_{link.consumer_arn()},
      error_backoff_{context.options.retry.first, context.options.retry.max} {
  // Where the service places records itself, a key says nothing about the shard.
  const UnpackOptions unpack{context.options.deaggregate,
                             link.info().service_placement ? std::nullopt : shard.range,
                             context.options.drop_strays};
  const auto make = context.options.fan_out.wanted() ? make_subscriber : make_poller;
  source_ = make({context, link, *this, shard.id, unpack});
}

void Feed::demand(bool wanted) {
  if (done() || fatal_) source_->reset();
  wanted = wanted && !done() && !fatal_;
  if (!wanted) waiting_since_.reset();
  if (wanted && !waiting_since_) waiting_since_ = context_.loop.now();
  source_->demand(wanted && !checking_ && !retry_.pending());
}

void Feed::restart(const ShardProgress& from) {
  source_->reset();
  epoch_.advance();
  unanswered_.cancel();
  cursor_.emplace(rules_, from);
  urgency_ = Urgency::at_once;
  checking_ = false;
  refusals_ = 0;
  failing_since_.reset();
}

Position Feed::opening() {
  unproven_ = true;
  Position position = cursor_->opening(link_.service_time());
  // kinesalite never answers a start at a time while it has no record that late.
  if (position.kind == Position::Kind::at_time && !link_.info().dynamodb &&
      !context_.options.fan_out.wanted()) {
    unanswered_.after(1s, [this] {
      if (!cursor_->try_oldest()) return;
      source_->reset();
      changed_();
    });
  }
  return position;
}

Urgency Feed::urgency() const {
  if (urgency_ == Urgency::at_once || !rules_.until) return urgency_;
  const milliseconds left = *rules_.until - link_.service_time();
  if (left <= 0s && lag_.value_or(0ms) == 0ms) return Urgency::at_once;
  return left < 3s ? Urgency::steady : urgency_;
}

void Feed::on_call_ended(Duration took) {
  unanswered_.cancel();
  ++counters_.calls;
  counters_.call_time += duration_cast<microseconds>(took);
  last_call_time_ = took;
  longest_call_time_ = std::max(longest_call_time_, took);
}

void Feed::on_page(Page page, Timestamp asked_at) {
  const Position before = cursor_->position();
  const Cursor::Step step = cursor_->advance(page, asked_at);
  if (step.misplaced) {
    fatal_ = recent_errors_.back();
    return changed_();
  }
  count(page, asked_at);
  if (step.reopen) source_->reset();
  if (step.gap) report_gap(before);
  if (!fatal_ && !step.records.empty()) {
    auto claim = context_.budget->claim(page);
    queue_.push({step.records, page.storage, std::move(claim), page.stored_bytes, page.memory_bytes,
                 context_.loop.now()});
  }
  children_ = std::move(page.children);
  changed_();
}

void Feed::count(const Page& page, Timestamp asked_at) {
  link_.set_read();
  if (failing_since_ && error_backoff_.failures() > 1) logger_.info("reading works again");
  last_success_ = context_.loop.now();
  failing_since_.reset();
  waiting_since_.reset();
  error_backoff_.reset();
  throttle_backoff_.reset();
  unproven_ = false;
  refusals_ = 0;

  counters_.bytes += page.stored_bytes;
  counters_.stray_records += page.stray_records;
  counters_.dropped_records += page.dropped_records;
  const bool empty = page.stored_records == 0;
  lag_ = page.lag;
  if (!lag_ && !empty) lag_ = std::max(asked_at - page.last_arrival_time, 0ms);
  if (cursor_->caught_up()) lag_ = 0ms;
  const bool behind = !empty && page.lag != 0ms;
  urgency_ = behind ? Urgency::at_once : cursor_->caught_up() ? Urgency::idle : Urgency::steady;
}

void Feed::on_error(const Error& error) {
  record(error);
  recover(error);
  changed_();
}

void Feed::record(const Error& error) {
  const Instant now = context_.loop.now();
  ++(is_throttle(error) ? counters_.throttles : counters_.errors);
  if (recent_errors_.size() == errors_kept) recent_errors_.erase(recent_errors_.begin());
  recent_errors_.push_back(error);
  if (!failing_since_) failing_since_ = now;
  // A failure or two is routine, and a refusal ends in a gap or a fatal error, which have their own reports.
  const bool notable = !is_throttle(error) && !is_refusal(error) && error_backoff_.failures() > 1;
  const bool loud = notable && warnings_.allow(now) && context_.warnings.allow(now);
  logger_.log(loud ? LogLevel::warning : LogLevel::debug, cat(error.what(), "; trying again"));
}

void Feed::recover(const Error& error) {
  if (is_throttle(error)) return back_off(throttle_backoff_);
  if (is_refusal(error)) return on_refusal(error);
  // Once reading has worked, rights or keys that go missing may come back.
  if (needs_operator(error) && !link_.was_read()) {
    fatal_ = error;
    return;
  }
  // Emulators of DynamoDB Streams fail on a start at a time, instead of refusing it.
  if (link_.info().dynamodb && unproven_ && error.code() == ErrorCode::unavailable &&
      cursor_->position().kind == Position::Kind::at_time && error_backoff_.failures() > 0) {
    cursor_->fall_back();
    source_->reset();
  }
  // Some servers answer a bad iterator with an internal error.
  if (!error.retryable() || error_backoff_.failures() % 3 == 2) source_->reset();
  back_off(error_backoff_);
}

void Feed::on_refusal(const Error& error) {
  source_->reset();
  checking_ = true;
  link_.check(shard_id_, epoch_.token(), [this, error](Result<bool> has_expired) {
    checking_ = false;
    on_checked(error, std::move(has_expired));
    changed_();
  });
}

void Feed::on_checked(const Error& refusal, Result<bool> has_expired) {
  if (!has_expired) {
    if (has_expired.error().code() == ErrorCode::not_found) fatal_ = has_expired.error();
    record(has_expired.error());
    return back_off(error_backoff_);
  }
  // A registration that has been renewed explains the refusal.
  if (std::exchange(consumer_arn_, link_.consumer_arn()) != link_.consumer_arn()) return;
  // What was refused was an iterator or a continuation, and not the position.
  if (!unproven_) return;
  ++refusals_;
  if (*has_expired) {
    if (refusals_ < refusals_to_expiry) return;
    const Position position = cursor_->position();
    if (cursor_->expire(link_.service_time())) report_gap(position);
    failing_since_.reset();
  } else if (refusals_ >= refusals_to_believe) {
    refusals_ = 0;
    if (!cursor_->fall_back()) fatal_ = refusal;
  }
}

void Feed::report_gap(const Position& position) {
  if (std::exchange(last_gap_, position) == position) return;
  ++counters_.retention_gaps;
  const std::string message =
      cat("retention has passed ", position_text(position), ", so any records just after it expired unread");
  logger_.warning(message);
  if (context_.options.on_gap) context_.options.on_gap({link_.name(), shard_id_, position});
  if (context_.options.stop_at_gap) {
    fatal_ = Error{ErrorCode::trimmed, message, {.resource = cat(link_.name(), " ", shard_id_)}};
  }
}

void Feed::back_off(Backoff& backoff) {
  retry_.after(backoff.next(context_.loop.random()), [this] { changed_(); });
}

void Feed::describe(ShardStatistics& statistics) const {
  statistics.lag = lag_;
  statistics.last_call_time = duration_cast<microseconds>(last_call_time_);
  statistics.longest_call_time = duration_cast<microseconds>(longest_call_time_);
  statistics.recent_errors = recent_errors_;
  if (last_success_)
    statistics.since_last_success = duration_cast<milliseconds>(context_.loop.now() - *last_success_);
}

std::optional<HealthProblem> Feed::problem() const {
  const auto report = [this](HealthProblem::Kind kind, std::string message) {
    return HealthProblem{kind, link_.name(), shard_id_, std::move(message)};
  };
  const Instant now = context_.loop.now();
  if (fatal_) return report(HealthProblem::Kind::source, fatal_->what());
  if (failing_since_ &&
      (now - *failing_since_ >= context_.options.stall_after || needs_operator(recent_errors_.back()))) {
    return report(HealthProblem::Kind::source, cat("calls have failed for ", to_text(now - *failing_since_),
                                                   ": ", recent_errors_.back().what()));
  }
  const PollOptions& poll = context_.options.poll;
  const Duration patience =
      context_.options.stall_after + std::max(poll.busy_interval, poll.idle_interval.value_or(1s));
  if (!waiting_since_ || now - *waiting_since_ < patience) return std::nullopt;
  const bool starved = context_.short_of_memory();
  return report(starved ? HealthProblem::Kind::handler : HealthProblem::Kind::source,
                cat("nothing has been fetched for ", to_text(now - *waiting_since_),
                    starved ? ", because the memory budget is used up" : ""));
}

}  // namespace weir
