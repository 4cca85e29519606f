#include "multilang/session.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::multilang {
namespace {

constexpr std::string_view initialize = "initialize";
constexpr std::string_view process_records = "processRecords";
constexpr std::string_view shutdown_requested = "shutdownRequested";
constexpr std::string_view shard_ended = "shardEnded";
constexpr std::string_view lease_lost = "leaseLost";

constexpr int reads_per_turn = 16;  // So that a child that prints without end cannot starve the others.
constexpr std::size_t max_logged_bytes = 500;
constexpr Duration exit_after_close = 1s;  // A dying process closes its pipes just before it has a status.

Json initialize_message(const std::string& shard_id, const Position& checkpoint) {
  const bool at_record = checkpoint.kind == Position::Kind::after_sequence;
  const char* word = checkpoint.kind == Position::Kind::at_time ? "AT_TIMESTAMP" : "TRIM_HORIZON";
  return Json::object({{"shardId", shard_id},
                       {"sequenceNumber", at_record ? checkpoint.sequence_number : word},
                       {"subSequenceNumber", checkpoint.sub_sequence_number.value_or(0)}});
}

// Empty if the request names no valid position. Null stands for the last record delivered.
std::optional<Position> requested_position(const Json& request, const Position& delivered) {
  const Json& sequence = request["sequenceNumber"];
  const Json& member = request["subSequenceNumber"];
  if (sequence.is_null()) return delivered;
  const std::int64_t sub_sequence = member.is_null() ? 0 : member.integer().value_or(-1);
  if (!is_decimal(sequence.text()) || !std::in_range<std::uint32_t>(sub_sequence)) return std::nullopt;
  return Position::after(sequence.text(), static_cast<std::uint32_t>(sub_sequence));
}

// Processors branch on the names of KCL's exceptions.
std::string_view exception_name(const Error& error) {
  if (error.code() == ErrorCode::lease_lost || error.code() == ErrorCode::closed) return "ShutdownException";
  return error.retryable() ? "ThrottlingException" : "InvalidStateException";
}

}  // namespace

Session::Session(SessionHost& host, Loop& loop, const MultiLangOptions& options, const Logger& logger,
                 ShardEvent assigned)
    : host_{host},
      loop_{loop},
      options_{options},
      shard_{std::move(assigned.shard)},
      logger_{logger.about(shard_.stream, shard_.shard_id)},
      progress_{shard_.checkpoint},
      first_batch_hold_{std::move(assigned.hold)},
      restart_{options.restart.first, options.restart.max},
      step_timer_{loop},
      pump_timer_{loop},
      broken_timer_{loop},
      kill_timer_{loop} {}

void Session::start() {
  if (phase_ != Phase::down) return;
  try {
    channel_.emplace(options_.command);
    host_.watch(shard_.tenure, channel_->process());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::configuration) host_.fail(error);
    processor_failed(cat("did not start: ", error.cause()));
    return;
  }
  phase_ = Phase::running;
  call(initialize, initialize_message(shard_.shard_id, progress_.checkpoint()));
  pump();
}

void Session::handle(ShardEvent event) {
  using enum ShardEvent::Kind;
  if (phase_ == Phase::down || phase_ == Phase::running) last_checkpoint_hold_ = std::move(event.hold);
  shard_ended_ = shard_ended_ || event.kind == shard_end;
  revoked_ = revoked_ || event.kind == revoked;
  lost_ = event.kind == lost || event.kind == released;
  if (lost_) limit_time_left();
  if (phase_ == Phase::down && (revoked_ || lost_)) end();
  pump();
}

void Session::handle(Batch batch) {
  progress_.see(batch);
  if (!accepting_) return;
  progress_.add(std::move(batch));
  pump();
}

void Session::stop() {
  revoked_ = true;
  limit_time_left();
  if (phase_ == Phase::down) end();
  pump();
}

void Session::pump() {
  if (!channel_) return;
  // Whatever it wrote before it exited is still to be read, so the status is taken first.
  const std::optional<int> status = channel_->process().status();
  const bool all_read = read_messages();
  if (!channel_) return;
  next_call();
  write_messages();
  if (all_read) check_process(status);
}

void Session::write_messages() {
  channel_->flush();
  // Only now may a checkpoint cover the batch: one sent between two calls can be read after the second began.
  if (progress_.in_batch() && !channel_->sending_records()) progress_.mark_delivered();
}

bool Session::read_messages() {
  for (int reads = 0; channel_ && !storing_;) {
    if (const auto line = channel_->take_line()) {
      handle_line(*line);
    } else if (++reads > reads_per_turn) {
      pump_timer_.after({}, [this] { pump(); });
      return false;
    } else if (!channel_->receive()) {
      return true;
    }
  }
  return false;
}

void Session::handle_line(std::string_view line) {
  if (line.empty() || line == "\r") return;
  const Json message = line.starts_with('{') ? Json::parse(line).value_or(Json{}) : Json{};
  const std::string& action = message["action"].text();
  if (action == "checkpoint") {
    handle_checkpoint(message);
  } else if (action == "status") {
    handle_status(message["responseFor"].text());
  } else {
    logger_.warning(cat("the processor printed on stdout: ", line.substr(0, max_logged_bytes)));
  }
}

void Session::handle_checkpoint(const Json& request) {
  if (call_ == initialize || phase_ != Phase::running)
    return answer_checkpoint(request, "InvalidStateException");
  if (lost_) return answer_checkpoint(request, "ShutdownException");
  const auto position = requested_position(request, progress_.delivered());
  const bool moves = position != progress_.checkpoint();
  if (!position || !progress_.acknowledge(*position))
    return answer_checkpoint(request, "IllegalArgumentException");
  if (moves) restart_.reset();

  storing_ = true;
  step_timer_.cancel();
  host_.store_checkpoint(shard_.tenure, [this, request, gone = processor_.token()](Result<void> stored) {
    if (gone.stop_requested()) return;
    storing_ = false;
    answer_checkpoint(request, stored ? "" : exception_name(stored.error()));
    pump();
  });
}

void Session::answer_checkpoint(const Json& request, std::string_view error) {
  channel_->send(Json::object({{"action", "checkpoint"},
                               {"sequenceNumber", request["sequenceNumber"]},
                               {"subSequenceNumber", request["subSequenceNumber"]},
                               {"error", error.empty() ? Json{} : Json{error}}}));
  if (!call_.empty()) await_reply();
}

void Session::handle_status(const std::string& action) {
  if (call_.empty() || action != call_ || channel_->sending_records()) {
    return processor_failed(
        cat("reported the end of \"", action.substr(0, max_logged_bytes), "\" out of turn"));
  }
  if (call_ == shard_ended && !progress_.all_checkpointed() && !lost_) {
    return processor_failed("did not checkpoint the shard's last record");
  }
  const std::string_view done = std::exchange(call_, {});
  step_timer_.cancel();
  if (progress_.in_batch()) progress_.finish_batch();
  if (done == initialize) accept_batches();
  if (done == shutdown_requested || done == shard_ended) let_go();
  if (done == lease_lost || done == shard_ended) {
    phase_ = Phase::exiting;
    channel_->flush();
    channel_->process().close_input();
    limit_time_left();
  }
}

void Session::check_process(std::optional<int> status) {
  if (phase_ == Phase::exiting) {
    if (status) end();
  } else if (status) {
    processor_failed(cat("exited with status ", *status));
  } else if (channel_->broken() && !broken_timer_.pending()) {
    broken_timer_.after(exit_after_close, [this] { processor_failed("closed its stdin or stdout"); });
  }
}

void Session::next_call() {
  if (!call_.empty() || storing_ || phase_ == Phase::exiting) return;
  if (lost_ || phase_ == Phase::leaving) {
    let_go();
    call(lease_lost);
  } else if (shard_ended_ && progress_.all_delivered()) {
    call(shard_ended);
  } else if (revoked_) {
    call(shutdown_requested);
  } else if (progress_.has_waiting_batch()) {
    const Batch& batch = progress_.begin_batch();
    call_with_records(batch.records(), batch.lag());
  } else if (empty_call_due_) {
    call_with_records({}, 0ms);
  } else if (options_.empty_batch_interval && !step_timer_.pending()) {
    step_timer_.after(*options_.empty_batch_interval, [this] {
      empty_call_due_ = true;
      pump();
    });
  }
}

void Session::call(std::string_view action, Json message) {
  call_ = action;
  channel_->send(message.set("action", action));
  await_reply();
}

void Session::call_with_records(std::span<const Record> records,
                                std::optional<std::chrono::milliseconds> lag) {
  call_ = process_records;
  empty_call_due_ = false;
  channel_->send_records(records, lag);
  await_reply();
}

void Session::await_reply() {
  const Duration limit = options_.reply_timeout.value_or(options_.consumer.reading.stall_after);
  step_timer_.after(limit, [this, limit] {
    const std::string what = cat("has been silent for ", to_text(limit));
    if (options_.reply_timeout) return processor_failed(what);
    logger_.warning(
        cat("the processor ", what, " in ", call_, "; with timeoutInSeconds set it would be restarted"));
  });
}

// A batch from before a rewind would reach the new processor out of order.
void Session::accept_batches() {
  host_.after_batches_in_transit([this, gone = processor_.token()] {
    if (gone.stop_requested() || phase_ != Phase::running) return;
    accepting_ = true;
    host_.set_paused(shard_, false);
    first_batch_hold_.reset();
  });
}

void Session::processor_failed(std::string_view what) {
  const std::string report = cat("the processor ", what, call_.empty() ? "" : " in ", call_);
  if (revoked_ || lost_ || phase_ == Phase::leaving || phase_ == Phase::exiting) {
    logger_.warning(report);
    return end();
  }
  const Duration wait = restart_.next(loop_.random());
  logger_.error(cat(report, "; it starts again from its checkpoint in ", to_text(wait)));
  host_.set_paused(shard_, true);  // Its records would hold memory that the other shards need.
  discard_processor();
  phase_ = Phase::down;
  step_timer_.after(wait, [this] { start(); });
}

void Session::discard_processor() {
  channel_.reset();
  processor_.advance();
  progress_.rewind();
  call_ = {};
  accepting_ = storing_ = false;
  step_timer_.cancel();
  broken_timer_.cancel();
}

void Session::limit_time_left() {
  if (kill_timer_.pending() || phase_ == Phase::ended) return;
  kill_timer_.after(options_.shutdown_grace, [this] {
    processor_failed(cat("was killed, as it had not exited after ", to_text(options_.shutdown_grace)));
  });
}

// The lease can move on while the processor exits.
void Session::let_go() {
  phase_ = Phase::leaving;
  accepting_ = false;
  progress_.rewind();
  first_batch_hold_.reset();
  last_checkpoint_hold_.reset();
}

void Session::end() {
  discard_processor();
  let_go();
  kill_timer_.cancel();
  phase_ = Phase::ended;
  host_.session_ended(shard_.tenure);
}

}  // namespace weir::multilang
