#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"
#include "weir/read_options.hpp"
#include "weir/stream.hpp"

namespace weir {

// Learns whether a stream's server enforces the shard quotas, by letting one shard at a time run ahead of
// them.
class QuotaProbe {
 public:
  bool unlimited() const { return verdict_ == Verdict::unlimited; }
  bool undecided() const { return verdict_ == Verdict::unknown; }

  // Whether this caller may call before the quota allows.
  bool may_run_ahead(const void* caller, Instant now);
  // `lead` is how long the quota would take to pay for the caller's calls so far.
  void on_success(Duration lead);
  void on_throttle(bool ran_ahead);

 private:
  enum class Verdict { unknown, enforced, unlimited };

  Verdict verdict_ = Verdict::unknown;
  const void* prober_ = nullptr;
  Instant claim_end_;
  std::uint64_t calls_between_probes_ = 250;
  std::uint64_t calls_to_next_probe_ = 0;
};

// How soon a shard should be polled again, going by its last page.
enum class Urgency {
  idle,     // Nothing is being written.
  steady,   // It is near the tip, or in a stretch of empty pages.
  at_once,  // More is known to be there.
};

// When one shard polls, and for how many records: within 5 calls and 2 MiB a second, less the part that other
// pollers take.
class PollPacer {
 public:
  PollPacer(const PollOptions& options, QuotaProbe& probe) : options_{options}, probe_{probe} {}

  // When to call, or when to ask again.
  Instant due(Urgency urgency, Instant now);
  // `memory` is the most that a page should take.
  int limit(std::size_t memory) const;
  std::size_t expected_bytes(Urgency urgency, std::size_t memory) const;

  void on_call(int limit, Instant now);
  void on_page(const Page& page, Instant now);
  void on_throttle();

 private:
  Duration wished_interval(Urgency urgency) const;

  const PollOptions& options_;
  QuotaProbe& probe_;

  Instant last_call_;
  Instant quota_due_;  // When the quota has paid for the last reply.
  Instant calls_paid_at_;
  Instant bytes_paid_at_;
  bool ran_ahead_ = false;
  bool throttled_ = false;
  double share_ =
      1;  // Of the quota. It falls by a factor and rises by steps, so that rival pollers converge.

  int last_limit_ = 0;
  bool page_was_full_ = false;
  int empty_pages_ = 0;
  std::size_t stored_record_bytes_ = 0;
  std::size_t unpacked_record_bytes_ = 0;
};

}  // namespace weir
