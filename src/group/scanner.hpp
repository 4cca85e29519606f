#pragma once

#include <functional>
#include <optional>

#include "base/backoff.hpp"
#include "group/context.hpp"

namespace weir::group {

// Scans the table, one scan at a time, as often as the read budget allows.
class Scanner {
 public:
  // The rows come sorted by `scan_order`.
  using Handler = std::function<void(LeaseScan scan, Instant started)>;

  Scanner(Context& context, Handler handler);

  // Asks for a scan that starts at this time or sooner, whatever the budget. The first call starts the
  // rounds.
  void scan_by(Instant due);
  // Asks for an early scan, which it gets unless the budget is what sets the pace.
  void scan_soon();
  // How many workers share the budget.
  void set_workers(std::size_t workers) { workers_ = workers; }
  Duration interval() const;
  // How long a scan has been due with none succeeding.
  Duration overdue_by() const;
  void stop();

 private:
  void scan();
  void on_scanned(Result<LeaseScan> scan, Instant started);

  Context& context_;
  const Handler handler_;
  std::size_t billed_bytes_ = 0;
  std::size_t workers_ = 1;
  Instant due_ = Instant::max();
  Instant last_end_;
  std::optional<Instant> unanswered_since_;
  Duration last_took_{};
  bool busy_ = false;
  bool stopped_ = false;
  Backoff backoff_;
  Timer timer_;
  Epoch epoch_;
};

}  // namespace weir::group
