#include "group/shutdown.hpp"

#include <algorithm>

namespace weir::group {

Shutdown::Shutdown(Context& context, Holdings& holdings, Acquirer& acquirer, Scanner& scanner, Task done)
    : context_{context},
      holdings_{holdings},
      acquirer_{acquirer},
      scanner_{scanner},
      done_{std::move(done)},
      last_write_{context.now()},
      timer_{*context.loop} {
  acquirer_.close();
  if (!acquirer_.has_written()) finish_by(context_.now());
  scanner_.scan_by(context_.now());  // Requests for handovers are taken back while the leases drain.
  check_table_soon();
}

void Shutdown::finish_within(Duration timeout) {
  const Duration for_last_writes = std::min<Duration>(timeout / 4, 2s);
  holdings_.drain(context_.now() + timeout - for_last_writes);
  finish_by(context_.now() + timeout);
}

void Shutdown::on_scan(const std::vector<Lease>& rows, Instant started) {
  if (started < last_write_) return;
  if (!acquirer_.withdraw(rows) && holdings_.size() == 0 && !acquirer_.busy()) finish_by(context_.now());
}

void Shutdown::on_over(const Holding& holding) {
  report_.shards.push_back(holding.outcome());
  on_writes_idle();
}

void Shutdown::on_writes_idle() {
  last_write_ = context_.now();
  check_table_soon();
}

void Shutdown::check_table_soon() {
  if (holdings_.size() > 0) return;
  scanner_.scan_by(context_.now() + (context_.table.trouble() ? 200ms : 0ms));
  // By then a row that still names this worker has expired anyway.
  finish_by(context_.now() + context_.options.period);
}

void Shutdown::finish_by(Instant deadline) {
  if (deadline >= deadline_) return;
  deadline_ = deadline;
  timer_.at(deadline, [this] {
    holdings_.abandon();
    done_();
  });
}

}  // namespace weir::group
