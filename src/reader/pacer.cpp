#include "reader/pacer.hpp"

#include <algorithm>

namespace weir {
namespace {

// Both stay a little inside the quota, for the jitter of the network.
constexpr Duration call_cost = 210ms;
constexpr double bytes_per_second = 0.985 * (2 << 20);

constexpr Duration longest_idle_interval = 1s;
constexpr std::size_t paced_page_bytes = 1 << 20;
constexpr int first_page_records = 250;

Duration scaled(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

}  // namespace

bool QuotaProbe::may_run_ahead(const void* caller, Instant now) {
  if (!undecided()) return unlimited();
  if (caller != prober_ && now < claim_end_) return false;
  prober_ = caller;
  claim_end_ = now + 1s;
  return true;
}

void QuotaProbe::on_success(Duration lead) {
  if (undecided() && lead > 3s) verdict_ = Verdict::unlimited;
  if (verdict_ == Verdict::enforced && --calls_to_next_probe_ == 0) verdict_ = Verdict::unknown;
}

void QuotaProbe::on_throttle(bool ran_ahead) {
  if (unlimited()) {
    verdict_ = Verdict::unknown;
  } else if (undecided() && ran_ahead) {
    verdict_ = Verdict::enforced;
    calls_to_next_probe_ = calls_between_probes_ *= 2;
  }
}

Duration PollPacer::wished_interval(Urgency urgency) const {
  if (urgency == Urgency::at_once || page_was_full_) return options_.busy_interval;
  if (urgency == Urgency::steady) {
    return options_.busy_interval > 0s ? Duration{options_.busy_interval} : call_cost;
  }
  const Duration growing = std::min(call_cost + call_cost * empty_pages_ / 4, longest_idle_interval);
  return std::max<Duration>(options_.busy_interval,
                            options_.idle_interval ? *options_.idle_interval : growing);
}

Instant PollPacer::due(Urgency urgency, Instant now) {
  if (last_limit_ == 0) return now;
  const Instant wished = last_call_ + wished_interval(urgency);
  if (now < wished) return probe_.unlimited() || probe_.undecided() ? wished : std::max(wished, quota_due_);
  if (now >= quota_due_) return now;
  if (!options_.probe_quotas) return quota_due_;
  if (!throttled_ && probe_.may_run_ahead(this, now)) return now;
  return probe_.undecided() ? std::min(quota_due_, now + 50ms) : quota_due_;
}

int PollPacer::limit(std::size_t memory) const {
  if (stored_record_bytes_ == 0) return std::min(options_.page_limit, first_page_records);
  std::size_t records = memory / unpacked_record_bytes_;
  if (!probe_.unlimited()) {
    // A small page is paid for soon, so other pollers get their turn.
    records = std::min(records, static_cast<std::size_t>(paced_page_bytes * share_) / stored_record_bytes_);
  }
  return static_cast<int>(std::clamp<std::size_t>(records, 1, options_.page_limit));
}

std::size_t PollPacer::expected_bytes(Urgency urgency, std::size_t memory) const {
  if (stored_record_bytes_ == 0 && urgency == Urgency::at_once) return memory;
  const bool behind = urgency == Urgency::at_once || page_was_full_;
  return std::max<std::size_t>(behind ? limit(memory) * unpacked_record_bytes_ : 0, 64 << 10);
}

void PollPacer::on_call(int limit, Instant now) {
  ran_ahead_ = now < quota_due_;
  const std::chrono::duration<double> elapsed = now - last_call_;
  share_ = std::min(1.0, share_ + 0.02 * elapsed.count());
  last_call_ = now;
  quota_due_ = std::max(quota_due_, now + scaled(call_cost, 1 / share_));
  last_limit_ = limit;
}

void PollPacer::on_page(const Page& page, Instant now) {
  const Duration byte_cost = scaled(1s, static_cast<double>(page.stored_bytes) / bytes_per_second);
  quota_due_ = last_call_ + scaled(std::max(call_cost, byte_cost), 1 / share_);
  throttled_ = false;

  // A server may allow bursts of a second's calls and of one 10 MiB reply, so bytes must lead by more.
  calls_paid_at_ = std::max(calls_paid_at_, last_call_) + call_cost;
  probe_.on_success(std::max<Duration>(calls_paid_at_ - now, bytes_paid_at_ - now - 7s));
  bytes_paid_at_ = std::max(bytes_paid_at_, last_call_) + byte_cost;
  if (!probe_.undecided()) calls_paid_at_ = bytes_paid_at_ = {};

  // Some servers report no lag while records are unread.
  page_was_full_ =
      std::cmp_greater_equal(page.stored_records, last_limit_) || page.stored_bytes >= paced_page_bytes;
  empty_pages_ = page.stored_records == 0 ? std::min(empty_pages_ + 1, 100) : 0;
  if (page.stored_records == 0) return;
  constexpr std::size_t sequence_number_bytes = 56;
  stored_record_bytes_ = std::max<std::size_t>(page.stored_bytes / page.stored_records, 1);
  unpacked_record_bytes_ = stored_record_bytes_ + sequence_number_bytes +
                           page.records.size() * sizeof(Record) / page.stored_records;
}

void PollPacer::on_throttle() {
  probe_.on_throttle(ran_ahead_);
  // One large reply to a rival throttles several calls in a row, which say no more than the first.
  if (!ran_ahead_ && !throttled_) share_ = std::max(0.15, share_ * 0.7);
  throttled_ = true;
}

}  // namespace weir
