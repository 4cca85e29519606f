#include "group/scanner.hpp"

#include <algorithm>

namespace weir::group {
namespace {

constexpr std::size_t bytes_per_read_unit = 4096;
constexpr int early_scans_per_interval = 20;

}  // namespace

Scanner::Scanner(Context& context, Handler handler)
    : context_{context},
      handler_{std::move(handler)},
      backoff_{100ms, context.options.scan_interval},
      timer_{*context.loop} {}

Duration Scanner::interval() const {
  const auto units =
      static_cast<std::int64_t>((billed_bytes_ + bytes_per_read_unit - 1) / bytes_per_read_unit * workers_);
  return std::max<Duration>(context_.options.scan_interval,
                            Duration{1s} * units / context_.options.read_budget);
}

void Scanner::scan_by(Instant due) {
  if (stopped_ || due >= due_) return;
  due_ = due;
  if (!busy_) timer_.at(due_, [this] { scan(); });
}

void Scanner::scan_soon() {
  if (interval() > context_.options.scan_interval) return;
  scan_by(std::max(context_.now(), last_end_ + interval() / early_scans_per_interval));
}

Duration Scanner::overdue_by() const { return context_.now() - unanswered_since_.value_or(context_.now()); }

void Scanner::stop() {
  stopped_ = true;
  timer_.cancel();
  epoch_.advance();
}

void Scanner::scan() {
  busy_ = true;
  if (!unanswered_since_) unanswered_since_ = context_.now();
  due_ = Instant::max();
  // A hung scan must not hold up a failover, and a slow one must get the time that it needs.
  const Duration limit =
      std::min<Duration>(std::max<Duration>({context_.options.period, 2s, last_took_ * 3}), 60s);
  context_.table.scan(limit, epoch_.token(), [this, started = context_.now()](Result<LeaseScan> scan) {
    on_scanned(std::move(scan), started);
  });
}

void Scanner::on_scanned(Result<LeaseScan> scan, Instant started) {
  busy_ = false;
  last_end_ = context_.now();
  last_took_ = last_end_ - started;
  const Instant asked = std::exchange(due_, Instant::max());
  if (!scan)
    return scan_by(last_end_ + (interval() - context_.options.scan_interval) +
                   backoff_.next(context_.loop->random()));

  backoff_.reset();
  unanswered_since_.reset();
  billed_bytes_ = scan->billed_bytes;
  std::ranges::sort(scan->leases, {}, scan_order);
  handler_(std::move(*scan), started);
  // The jitter keeps workers that started together from scanning, and colliding, in step.
  const Duration pause = context_.loop->random_between(interval() * 19 / 20, interval() * 21 / 20);
  scan_by(std::min(asked, std::max(started + pause, last_end_ + pause / 2)));
}

}  // namespace weir::group
