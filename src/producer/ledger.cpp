#include "producer/ledger.hpp"

#include "base/text.hpp"

namespace weir::producer {
namespace {

constexpr std::size_t max_history = 8;
constexpr Duration trim_period = 2s;
constexpr Duration between_failure_logs = 10s;

}  // namespace

bool is_permanent(const Error& error) {
  if (error.context().service_code.starts_with("KMS")) return false;
  return error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::not_found ||
         error.code() == ErrorCode::access_denied || error.code() == ErrorCode::limit_exceeded;
}

Error too_large(std::size_t size, std::size_t limit, std::string_view stream) {
  return {ErrorCode::limit_exceeded,
          cat("the record has ", size, " bytes with its key, and the limit is ", limit),
          {std::string{stream}}};
}

std::shared_ptr<const PutOutcome> failure_outcome(const Error& error) {
  return std::make_shared<const PutOutcome>(PutOutcome{.error = error});
}

void FailureNote::add_to(PendingRecord& record) {
  if (!after_ || record.history != before_) {
    before_ = record.history;
    auto history = before_ ? *before_ : std::vector<FailedAttempts>{};
    if (!history.empty() && history.back().cause.code() == cause_.code() &&
        history.back().cause.context().service_code == cause_.context().service_code) {
      ++history.back().times;
    } else {
      if (history.size() == max_history) history.erase(history.begin());
      history.push_back({cause_});
    }
    after_ = std::make_shared<const std::vector<FailedAttempts>>(std::move(history));
  }
  record.history = after_;
}

void describe_result(const PendingRecord& record, PutResult& result) {
  const PutOutcome& outcome = *record.outcome;
  const Stored if_failed = record.may_be_stored ? Stored::maybe : Stored::no;
  result.stored = outcome.error ? if_failed : Stored::yes;
  result.shard_id = outcome.shard_id;
  result.sequence_number = outcome.sequence_number;
  result.sub_sequence_number = record.sub_sequence_number;
  result.may_be_duplicated = record.may_be_stored && (!outcome.error || record.attempts > 1);
  result.error = outcome.error;
  result.attempts = record.attempts;
  result.history.clear();
  if (record.history) result.history = *record.history;
  result.tag = record.tag;
}

Ledger::Ledger(Loop& loop, const ProducerOptions& options, Logger log, Signals signals)
    : loop_{loop},
      has_default_callback_{static_cast<bool>(options.on_result)},
      log_{std::move(log)},
      signals_{std::move(signals)},
      pool_{options.max_buffered_bytes} {}

PendingRecord& Ledger::accept(std::string_view key, std::string_view data, PutCallback on_result,
                              std::uint64_t tag) {
  std::uint64_t& held = held_by_round_[flush_round_];
  PendingRecord& record = pool_.create(key, data);
  record.on_result = std::move(on_result);
  record.tag = tag;
  record.flush_round = flush_round_;
  ++held;
  ++counts_.accepted_records;
  ++counts_.pending_records;
  return record;
}

void Ledger::finish(PendingRecord& record, std::shared_ptr<const PutOutcome> outcome) {
  const bool has_callback = has_default_callback_ || record.on_result;
  record.outcome = std::move(outcome);
  --counts_.pending_records;
  if (record.outcome->error) {
    count_failure(record, has_callback);
  } else {
    ++counts_.stored_records;
  }
  if (has_callback) {
    undelivered_bytes_ += RecordPool::block_size(record);
    results_.push_back(record);
    if (results_.size() == 1) signals_.results_ready();
  } else {
    free(record);
  }
  signal_progress();
}

void Ledger::count_failure(const PendingRecord& record, bool has_callback) {
  ++(record.may_be_stored ? counts_.maybe_stored_records : counts_.failed_records);
  const Error& error = *record.outcome->error;
  if (!first_failure_) first_failure_ = error;
  if (has_callback || loop_.now() < next_failure_log_) return;
  next_failure_log_ = loop_.now() + between_failure_logs;
  log_.error(cat("gave up on a record (", counts_.failed_records + counts_.maybe_stored_records,
                 " so far): ", error.what()));
}

void Ledger::release(RecordList& delivered) {
  while (PendingRecord* record = delivered.pop()) {
    undelivered_bytes_ -= RecordPool::block_size(*record);
    free(*record);
  }
  signal_progress();
}

void Ledger::free(PendingRecord& record) {
  const auto held = held_by_round_.find(record.flush_round);
  if (--held->second == 0) held_by_round_.erase(held);
  pool_.destroy(record);
  if (!trim_timer_.pending()) trim_later();
}

void Ledger::trim_later() {
  trim_timer_.after(trim_period, [this] {
    pool_.trim();
    if (pool_.spare_bytes() > 0) trim_later();
  });
}

void Ledger::signal_progress() {
  if (std::exchange(watched_, false)) signals_.progress();
}

FlushResult Ledger::flush_result(std::uint32_t round) const {
  FlushResult result{.stored = counts_.stored_records,
                     .failed = counts_.failed_records,
                     .maybe_stored = counts_.maybe_stored_records,
                     .error = first_failure_};
  for (const auto& [held_round, held] : held_by_round_) result.pending += held_round <= round ? held : 0;
  return result;
}

}  // namespace weir::producer
