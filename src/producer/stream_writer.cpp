#include "producer/stream_writer.hpp"

#include <algorithm>

#include "base/prefetch.hpp"
#include "base/text.hpp"

namespace weir::producer {
namespace {

// Replies reveal reshards at once. A raised size limit or a new kind of placement shows only in a look-up.
constexpr Duration layout_lifetime = 5min;
constexpr Duration unlisted_shard_patience = 30s;
constexpr Duration between_warnings = 10s;
constexpr std::size_t member_framing = 12;

bool is_shard_throttle(const Error& error) {
  return error.code() == ErrorCode::throttled && !error.context().service_code.starts_with("KMS");
}

}  // namespace

StreamWriter::StreamWriter(const Context& context, const std::string& stream, const Logger& log)
    : context_{context},
      stream_{stream},
      log_{log.about(stream)},
      map_{context.loop, context.api, stream, log_,
           [this](Result<Layout> layout) { on_layout(std::move(layout)); }},
      order_{context.loop.random()},
      uploads_{context.loop,
               stream,
               context.upload,
               {.done = [this](PendingRecord& record,
                               Result<std::string> pointer) { on_uploaded(record, std::move(pointer)); },
                .retrying = [this](const Error& error) { note_error(error, true); }}},
      lanes_{context.options.rate_limit} {
  map_.refresh();
}

std::optional<Result<void>> StreamWriter::lookup() const {
  if (layout_) return Result<void>{};
  if (last_error_) return std::unexpected{*last_error_};
  return std::nullopt;
}

void StreamWriter::on_layout(Result<Layout> layout) {
  if (layout) {
    if (layout_) ++context_.ledger.counts().shard_map_refreshes;
    if (layout->service_placement && !(layout_ && layout_->service_placement) && context_.options.aggregate) {
      log_.warning(
          "the service places this stream's records, so they go unaggregated: KCL would drop aggregates");
    }
    layout_ = std::move(*layout);
    layout_time_ = context_.loop.now();
    lanes_.rebuild(*layout_);
    route_arrivals();
  } else {
    // The first failure for the producer's own stream is thrown, and so needs no warning.
    note_error(layout.error(), layout.error().code() != ErrorCode::conflict && pending_ > 0);
    if (!layout_ && is_permanent(layout.error())) fail_queued(Instant::max(), layout.error());
  }
  judge_waiting();
  pump();
  context_.ledger.signal_progress();
}

void StreamWriter::add(PendingRecord& record) {
  const ProducerOptions& options = context_.options;
  const std::size_t size = record.size() + (options.aggregate ? member_framing : 0);
  const std::size_t enough = arrivals_worth_sending();
  if (layout_ && arrival_bytes_ + size > enough) send_arrivals();

  ++pending_;
  if (options.record_lifetime) {
    record.expiry = context_.loop.now() + *options.record_lifetime;
    if (!expiry_timer_.pending()) expire_later();
  }
  arrivals_.push_back(record);
  arrival_bytes_ += size;
  if (!layout_) return map_.refresh();
  if (arrival_bytes_ >= enough || (!options.aggregate && arrivals_.size() == max_request_entries)) {
    send_arrivals();
  } else if (!linger_timer_.pending()) {
    linger_timer_.after(options.linger, [this] { send_arrivals(); });
  }
}

// A full request, or a full aggregate for each shard, but never much of the buffer.
std::size_t StreamWriter::arrivals_worth_sending() const {
  const ProducerOptions& options = context_.options;
  const std::size_t aggregates = options.aggregate ? lanes_.all().size() * options.max_aggregate_bytes : 0;
  return std::min(std::max(options.max_request_bytes, aggregates), options.max_buffered_bytes / 16);
}

void StreamWriter::send_arrivals() {
  if (!layout_ || arrivals_.empty()) return;
  if (context_.loop.now() > layout_time_ + layout_lifetime) {
    layout_time_ = context_.loop.now();
    map_.refresh();
  }
  route_arrivals();
  pump();
}

void StreamWriter::route_arrivals() {
  constexpr std::size_t keys_at_once = 256;
  linger_timer_.cancel();
  arrival_bytes_ = 0;
  while (!arrivals_.empty()) {
    arrival_keys_.clear();
    for (auto* record = arrivals_.first(); record != nullptr && arrival_keys_.size() < keys_at_once;
         record = record->next) {
      arrival_keys_.push_back(record->key());
    }
    arrival_digests_.resize(arrival_keys_.size());
    md5_each(arrival_keys_, arrival_digests_);
    for (const Md5& digest : arrival_digests_) route(*arrivals_.pop(), digest);
  }
}

void StreamWriter::route(PendingRecord& record, const Md5& key_digest) {
  if (!record.needs_upload && record.size() > layout_->max_record_bytes) {
    --pending_;
    return context_.ledger.finish(
        record, failure_outcome(too_large(record.size(), layout_->max_record_bytes, stream_)));
  }
  const HashKey key_hash = key_digest.as_hash_key();
  record.key_digest = key_hash.low;
  if (!record.explicit_hash) record.hash = key_hash;
  if (layout_->service_placement) record.ordered = false;
  order_.join(record);
  if (!record.behind_key) make_ready(record);
}

void StreamWriter::make_ready(PendingRecord& record) {
  if (record.needs_upload) return uploads_.add(record);
  lanes_.push_back(record);
}

void StreamWriter::on_uploaded(PendingRecord& record, Result<std::string> pointer) {
  if (pointer && record.key_size + pointer->size() > layout_->max_record_bytes) {
    pointer =
        fail(ErrorCode::limit_exceeded, "the kept keys make the S3 pointer larger than a record", {stream_});
  }
  if (pointer) {
    record.pointer = std::make_unique<std::string>(std::move(*pointer));
    record.needs_upload = false;
    make_ready(record);
  } else {
    RecordList failed;
    failed.push_back(record);
    fail_keys(failed, pointer.error());
  }
  pump();
}

bool StreamWriter::is_backed_up(const PutRequest& record) {
  if (!layout_) return false;
  const HashKey key_hash = hash_key_of(record.partition_key);
  const HashKey hash = record.explicit_hash_key.value_or(key_hash);
  return lanes_.of(hash).backed_up(context_.loop.now()) ||
         order_.has_backlog(record.partition_key, key_hash.low, hash);
}

void StreamWriter::pump() {
  const Instant now = context_.loop.now();
  std::optional<Instant> wake = rest_.until();
  if (now >= rest_.until()) {
    while (has_room_in_flight() && send_request(now)) {
    }
    wake = has_room_in_flight() ? lanes_.next_wake() : std::nullopt;  // A reply comes here anyway.
  }
  if (!wake) return pump_timer_.cancel();
  pump_timer_.at(*wake, [this] { pump(); });
}

// Requests hold encoded copies, so they are kept to a part of the buffer. While they fail, one probes.
bool StreamWriter::has_room_in_flight() const {
  if (in_flight_.empty()) return true;
  return !rest_.failing() && in_flight_.size() < context_.options.max_requests &&
         bytes_in_flight_ < context_.options.max_buffered_bytes / 4;
}

bool StreamWriter::send_request(Instant now) {
  RequestBuilder& builder = context_.builder;
  builder.start();
  Lane* lane = nullptr;
  for (bool full = false; !full && (lane = lanes_.start_turn(now)) != nullptr; lanes_.end_turn(*lane)) {
    // Plain records are safe on any shard, so they keep writing going while a range is in doubt.
    const bool aggregate = context_.options.aggregate && !lane->shard_id.empty() && !lane->stale;
    const std::size_t record_bytes = layout_->max_record_bytes;
    const RequestBuilder::Limits limits{
        aggregate ? std::min(context_.options.max_aggregate_bytes, record_bytes) : 0, record_bytes};
    while (!full && !lane->ready.empty() && lane->free_at() <= now) {
      const Entry* entry = builder.add(lane->ready, limits);
      full = entry == nullptr;
      if (!full && lane->pacer) lane->pacer->spend(entry->size, now);
    }
  }
  if (builder.empty()) return false;

  const std::span<const PutEntry> encoded = builder.encode();
  const auto sent = in_flight_.insert(in_flight_.end(), {builder.take_entries(), builder.bytes(), now});
  bytes_in_flight_ += sent->bytes;
  ++context_.ledger.counts().requests;
  context_.api.put_records(
      stream_, encoded, epoch_.token(),
      [this, sent](Result<std::vector<PutOutcome>> reply) { on_reply(sent, std::move(reply)); });
  return true;
}

void StreamWriter::on_reply(std::list<Request>::iterator sent, Result<std::vector<PutOutcome>> reply) {
  Request request = std::move(*sent);
  in_flight_.erase(sent);
  bytes_in_flight_ -= request.bytes;
  if (reply) {
    rest_.succeeded();
    const auto outcomes = std::make_shared<const std::vector<PutOutcome>>(std::move(*reply));
    std::optional<FailureNote> note;
    for (std::size_t i = 0; i < request.entries.size(); ++i) {
      constexpr std::size_t ahead = 8;
      if (i + ahead < request.entries.size())
        prefetch(request.entries[i + ahead].members.first(), sizeof(PendingRecord));
      const PutOutcome& outcome = (*outcomes)[i];
      if (!outcome.error) {
        on_entry_stored(request.entries[i], {outcomes, &outcome}, request.sent);
        continue;
      }
      if (!note || std::string_view{note->cause().what()} != outcome.error->what())
        note.emplace(*outcome.error);
      on_entry_failed(request.entries[i], *note, request.sent);
    }
  } else {
    on_request_failed(request, reply.error());
  }
  requeue();
  pump();
}

void StreamWriter::on_request_failed(Request& request, const Error& error) {
  FailureNote note{error};
  if (is_permanent(error) || is_shard_throttle(error)) {
    for (Entry& entry : request.entries) on_entry_failed(entry, note, request.sent);
    return;
  }
  note_error(error, true);
  rest_.back_off(request.sent, context_.loop.now(), context_.loop.random());
  for (Entry& entry : request.entries) retry(entry, note);
}

void StreamWriter::on_entry_failed(Entry& entry, FailureNote& note, Instant sent) {
  const Error& error = note.cause();
  if (is_permanent(error)) {
    note_error(error, false);
    RecordList firsts = end_attempt(entry, note);
    return fail_keys(firsts, error);
  }
  const Instant now = context_.loop.now();
  Lane& lane = lanes_.of(entry.span.first);
  if (error.code() == ErrorCode::throttled)
    context_.ledger.counts().throttled_records += entry.members.size();
  if (is_shard_throttle(error) && lane.pacer) {
    lane.pacer->throttled(now);
    lane.rest.failed(now);
  } else {
    lane.rest.back_off(sent, now, context_.loop.random());
  }
  note_error(error, lane.rest.failing_for(now) >= between_warnings);
  retry(entry, note);
}

void StreamWriter::on_entry_stored(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome,
                                   Instant sent) {
  Lane& lane = lanes_.of(entry.members.first()->hash);
  lane.rest.succeeded();
  if (outcome->shard_id == lane.shard_id) return judge(entry, outcome, lane.range);

  const std::optional<HashRange> range = map_.range_of(outcome->shard_id);
  // A request that is older than the layout may well have reached a shard that has closed since.
  if (!lane.shard_id.empty() && (!range || sent >= layout_time_)) {
    lane.stale = true;
    map_.refresh();
  }
  if (range || !entry.aggregated) return judge(entry, outcome, range.value_or(HashRange{}));
  unjudged_.emplace_back(std::move(entry), outcome, context_.loop.now());
  map_.refresh();
}

// The test by which KCL, and our reader, drop a whole aggregate.
void StreamWriter::judge(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome,
                         HashRange shard_range) {
  if (!entry.aggregated ||
      (shard_range.contains(entry.span.first) && shard_range.contains(entry.span.last))) {
    return complete(entry, outcome);
  }
  context_.ledger.counts().misplaced_records += entry.members.size();
  FailureNote note{
      {ErrorCode::conflict,
       cat("the aggregate landed on ", outcome->shard_id, ", which does not cover all of its records"),
       {.resource = stream_, .may_have_applied = true}}};
  retry(entry, note);
}

void StreamWriter::judge_waiting() {
  unjudged_.remove_if([this](Unjudged& waiting) {
    if (const auto range = map_.range_of(waiting.outcome->shard_id)) {
      judge(waiting.entry, waiting.outcome, *range);
    } else if (layout_->service_placement || context_.loop.now() > waiting.since + unlisted_shard_patience) {
      FailureNote note{
          {ErrorCode::conflict,
           cat("the aggregate landed on ", waiting.outcome->shard_id, ", whose range is unknown"),
           {.resource = stream_, .may_have_applied = true}}};
      retry(waiting.entry, note);
    }
    return waiting.entry.members.empty();
  });
  requeue();
  if (!unjudged_.empty()) map_.refresh();
}

void StreamWriter::complete(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome) {
  ProducerStats& counts = context_.ledger.counts();
  ++counts.stored_entries;
  counts.stored_bytes += entry.size;
  pending_ -= entry.members.size();
  std::uint32_t place = 0;
  while (PendingRecord* record = entry.members.pop()) {
    ++record->attempts;
    record->sub_sequence_number = place++;
    PendingRecord* successor = order_.leave(*record);
    if (successor != nullptr && successor != entry.members.first()) make_ready(*successor);
    context_.ledger.finish(*record, outcome);
  }
}

// Returns the members that are first of their keys. The others stay in the chains behind those.
RecordList StreamWriter::end_attempt(Entry& entry, FailureNote& note) {
  RecordList firsts;
  while (PendingRecord* record = entry.members.pop()) {
    ++record->attempts;
    if (note.cause().context().may_have_applied) record->may_be_stored = true;
    note.add_to(*record);
    if (!record->behind_key) firsts.push_back(*record);
  }
  return firsts;
}

void StreamWriter::retry(Entry& entry, FailureNote& note) {
  context_.ledger.counts().retried_records += entry.members.size();
  RecordList firsts = end_attempt(entry, note);
  while (PendingRecord* record = firsts.pop()) to_retry_.push_front(*record);
}

// Retries go ahead of newer records, in the order that they had.
void StreamWriter::requeue() {
  while (PendingRecord* record = to_retry_.pop()) lanes_.push_front(*record);
}

// Sending a key's later records would leave a hole in its order, so they fail too, lingering ones included.
void StreamWriter::fail_keys(RecordList& firsts, const Error& error) {
  if (layout_) route_arrivals();
  const auto outcome = failure_outcome(error);
  std::shared_ptr<const PutOutcome> successors_outcome;
  while (PendingRecord* record = firsts.pop()) {
    for (bool first = true; record != nullptr; first = false) {
      const bool shares_cause = first || error.code() == ErrorCode::closed;
      if (!shares_cause && !successors_outcome) {
        successors_outcome = failure_outcome(
            {error.code(), cat("an earlier record of this key failed: ", error.cause()), error.context()});
      }
      --pending_;
      PendingRecord* successor = order_.leave(*record);
      context_.ledger.finish(*std::exchange(record, successor), shares_cause ? outcome : successors_outcome);
    }
  }
}

void StreamWriter::fail_queued(Instant expiring_by, const Error& error) {
  RecordList firsts;
  lanes_.move_expired(expiring_by, firsts);
  uploads_.move_expired(expiring_by, firsts);
  if (!firsts.empty()) fail_keys(firsts, error);

  RecordList unrouted;
  arrivals_.move_expired(expiring_by, unrouted);
  pending_ -= unrouted.size();
  const auto outcome = failure_outcome(error);
  while (PendingRecord* record = unrouted.pop()) context_.ledger.finish(*record, outcome);
}

Error StreamWriter::giving_up(ErrorCode code, std::string_view cause) const {
  return {
      code, last_error_ ? cat(cause, "; the last error was ", last_error_->what()) : cat(cause), {stream_}};
}

void StreamWriter::expire_later() {
  const Duration lifetime = *context_.options.record_lifetime;
  expiry_timer_.after(std::max<Duration>(lifetime / 10, 10ms), [this, lifetime] {
    fail_queued(context_.loop.now(),
                giving_up(ErrorCode::timeout, cat("not stored within ", to_text(lifetime))));
    pump();
    if (pending_ > 0) expire_later();
  });
}

void StreamWriter::abandon() {
  epoch_.advance();
  if (layout_) route_arrivals();
  FailureNote note{{ErrorCode::closed,
                    "no answer came before the producer closed",
                    {.resource = stream_, .may_have_applied = true}}};
  RecordList firsts;
  const auto cut_short = [&](Entry& entry) {
    RecordList more = end_attempt(entry, note);
    firsts.append(more);
  };
  for (Request& request : in_flight_) std::ranges::for_each(request.entries, cut_short);
  for (Unjudged& waiting : unjudged_) cut_short(waiting.entry);
  in_flight_.clear();
  bytes_in_flight_ = 0;
  unjudged_.clear();

  const Error error = giving_up(ErrorCode::closed, "the producer closed before the record was confirmed");
  fail_keys(firsts, error);
  fail_queued(Instant::max(), error);
}

void StreamWriter::note_error(const Error& error, bool worth_a_warning) {
  last_error_ = error;
  context_.ledger.counts().last_error = error;
  if (!worth_a_warning || context_.loop.now() < next_warning_) return;
  next_warning_ = context_.loop.now() + between_warnings;
  log_.warning(cat(pending_, " records are waiting: ", error.what()));
}

void StreamWriter::add_gauges(ProducerStats& stats) const {
  const Instant now = context_.loop.now();
  std::size_t behind = order_.records_behind();
  for (const Request& request : in_flight_) {
    for (const Entry& entry : request.entries) behind -= entry.followers;
  }
  stats.records_behind_key += behind;

  Bottleneck bottleneck = behind * 2 > pending_ ? Bottleneck::key_order : Bottleneck::none;
  for (const Lane& lane : lanes_.all()) {
    if (lane.pacer && lane.pacer->pacing(now)) ++stats.paced_shards;
    if (lane.backed_up(now)) {
      bottleneck =
          std::max(bottleneck, lane.rest.until() > now ? Bottleneck::errors : Bottleneck::shard_quota);
    }
  }
  if (pending_ > 0 && (rest_.failing() || (!layout_ && last_error_))) bottleneck = Bottleneck::errors;
  stats.bottleneck = std::max(stats.bottleneck, bottleneck);
}

}  // namespace weir::producer
