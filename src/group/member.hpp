#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "group/acquirer.hpp"
#include "group/holdings.hpp"
#include "group/liveness.hpp"
#include "group/scanner.hpp"
#include "group/shutdown.hpp"
#include "group/startup.hpp"
#include "group/upkeep.hpp"
#include "weir/consumer.hpp"

namespace weir::group {

// These run on the loop, and must not call the member.
class MemberListener {
 public:
  virtual ~MemberListener() = default;
  virtual void on_started() = 0;
  virtual void on_batch_ready() = 0;
  virtual void on_event(ShardEvent event) = 0;
  virtual void on_finished() = 0;
  // The member then stops by itself.
  virtual void on_failure(const Error& error) = 0;
  virtual void on_stopped() = 0;
};

// One worker of a group, with no thread and no I/O of its own: scan, decide, write. On the loop only. The API
// and the listener must outlive it.
class Member final : private ReadListener {
 public:
  // The options have been through `checked`, and name a store.
  Member(const std::shared_ptr<Loop>& loop, StreamApi& api, const ConsumerOptions& options, const Logger& log,
         MemberListener& listener);

  ReadEngine& engine() { return engine_; }
  Holdings& holdings() { return holdings_; }
  GroupCounters& counters() { return counters_; }
  const std::string& worker_id() const { return context_.worker; }

  void stop(Duration timeout);
  void fail(const Error& error);
  // Complete after `on_stopped`.
  StopReport stop_report() const { return shutdown_ ? shutdown_->report() : StopReport{}; }

  std::vector<ShardOwner> owners() const;
  ConsumerStatistics statistics() const;
  Health health() const;
  bool ready() const;

 private:
  void on_ready() override { listener_.on_batch_ready(); }
  void on_progress(Tenure, const ShardProgress&) override;
  void on_exhausted(Tenure, bool shard_end) override;
  void on_shard_end(Tenure, const std::vector<Shard>& children) override;
  void on_bound(Tenure) override;
  void on_drained(Tenure) override;
  void on_count_reached() override { finish(); }
  void on_fatal(Tenure, const Error& error) override { fail(error); }

  void on_opened(Result<std::vector<OpenedStream>> opened);
  void on_scan(LeaseScan scan, Instant started);
  Result<void> match_rows(const LeaseScan& scan);
  void notice_kcl();
  bool cleans(std::span<const Lease> rows) const;
  void review_streams();
  void report_unowned();
  void on_writes_idle();
  void on_confirmed(const Holding& holding);
  void on_over(const Holding& holding);
  void on_trouble(const LeaseTable::Trouble& trouble);
  bool is_cut_off() const;
  void finish();
  void on_shut_down();

  const ConsumerOptions options_;
  MemberListener& listener_;
  GroupCounters counters_;
  ReadEngine engine_;
  LeaseTable table_;
  Context context_;
  Liveness liveness_;
  Scanner scanner_;
  std::deque<Upkeep> streams_;
  Holdings holdings_;
  Acquirer acquirer_;
  std::optional<Startup> startup_;
  std::optional<Shutdown> shutdown_;

  std::vector<std::vector<Shard>> first_listings_;  // Until the first scan.
  LeaseScan scan_;
  View view_;
  bool rows_complete_ = false;  // Some scan has shown every row that the listings call for.
  bool started_ = false;
  bool finished_ = false;
  std::optional<Error> failure_;
  std::size_t unowned_reported_ = 0;
  Instant next_trouble_log_;
  Timer start_timer_;
};

}  // namespace weir::group
