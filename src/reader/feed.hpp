#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.hpp"
#include "reader/cursor.hpp"
#include "reader/page_source.hpp"
#include "reader/record_queue.hpp"
#include "weir/read_statistics.hpp"

namespace weir {

// Fills one shard's queue, and decides what each failed call means.
class Feed final : private PageReceiver {
 public:
  // `changed` runs after each page and each failure, and must answer with `demand`.
  Feed(ReadContext& context, StreamLink& link, const Shard& shard, const ShardProgress& from,
       RecordQueue& queue, Task changed);

  void demand(bool wanted);
  // Abandons what is under way. The caller empties the queue.
  void restart(const ShardProgress& from);

  const Cursor& cursor() const { return *cursor_; }
  bool done() const { return cursor_->at_shard_end() || cursor_->at_bound(); }
  const std::vector<Shard>& children() const { return children_; }
  const std::optional<Error>& fatal() const { return fatal_; }
  bool backing_off() const { return failing_since_.has_value(); }
  std::optional<std::chrono::milliseconds> lag() const { return lag_; }

  const ReadCounters& counters() const { return counters_; }
  void describe(ShardStatistics& statistics) const;
  // Why it makes no progress, if that has lasted too long or needs an operator.
  std::optional<HealthProblem> problem() const;

 private:
  Position opening() override;
  Urgency urgency() const override;
  void on_call_ended(Duration took) override;
  void on_page(Page page, Timestamp asked_at) override;
  void on_error(const Error& error) override;

  void count(const Page& page, Timestamp asked_at);
  void record(const Error& error);
  void recover(const Error& error);
  void on_refusal(const Error& error);
  void on_checked(const Error& refusal, Result<bool> has_expired);
  void report_gap(const Position& position);
  void back_off(Backoff& backoff);

  ReadContext& context_;
  StreamLink& link_;
  const std::string shard_id_;
  const Cursor::Rules rules_;
  const Logger logger_;
  RecordQueue& queue_;
  Task changed_;

  std::optional<Cursor> cursor_;
  std::vector<Shard> children_;
  std::optional<Position> last_gap_;
  std::optional<Error> fatal_;
  Urgency urgency_ = Urgency::at_once;

  bool unproven_ = false;  // No page has come since the service was given the position.
  bool checking_ = false;
  int refusals_ = 0;
  std::string consumer_arn_;  // As of the last check.
  Backoff error_backoff_;
  Backoff throttle_backoff_{200ms, 2s};
  RateLimit warnings_{1, 30s};
  std::optional<Instant> failing_since_;
  std::optional<Instant> waiting_since_;

  ReadCounters counters_;
  std::optional<std::chrono::milliseconds> lag_;
  std::optional<Instant> last_success_;
  Duration last_call_time_{0};
  Duration longest_call_time_{0};
  std::vector<Error> recent_errors_;

  std::unique_ptr<PageSource> source_;
  Timer retry_{context_.loop};
  Timer unanswered_{context_.loop};
  Epoch epoch_;
};

}  // namespace weir
