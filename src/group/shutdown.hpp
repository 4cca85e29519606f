#pragma once

#include <functional>
#include <vector>

#include "group/acquirer.hpp"
#include "group/holdings.hpp"
#include "group/scanner.hpp"

namespace weir::group {

// A worker's exit. It drains and releases every lease, and ends once a scan shows no row that names the
// worker, or at the deadline.
class Shutdown {
 public:
  // `done` runs once, in a task of its own.
  Shutdown(Context& context, Holdings& holdings, Acquirer& acquirer, Scanner& scanner, Task done);

  // A later call can only bring the deadline forward.
  void finish_within(Duration timeout);
  void on_scan(const std::vector<Lease>& rows, Instant started);
  void on_over(const Holding& holding);
  void on_writes_idle();
  const StopReport& report() const { return report_; }

 private:
  void finish_by(Instant deadline);
  void check_table_soon();

  Context& context_;
  Holdings& holdings_;
  Acquirer& acquirer_;
  Scanner& scanner_;
  Task done_;
  StopReport report_;
  Instant deadline_ = Instant::max();
  Instant last_write_;
  Timer timer_;
};

}  // namespace weir::group
