#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/logger.hpp"
#include "base/loop.hpp"
#include "producer/record_pool.hpp"

namespace weir::producer {

// Whether trying again is pointless. Credentials and KMS keys can be mended while records wait.
bool is_permanent(const Error& error);

Error too_large(std::size_t size, std::size_t limit, std::string_view stream);
std::shared_ptr<const PutOutcome> failure_outcome(const Error& error);

// Adds one failure to the histories of several records, which go on sharing what they shared.
class FailureNote {
 public:
  explicit FailureNote(Error cause) : cause_{std::move(cause)} {}
  const Error& cause() const { return cause_; }
  void add_to(PendingRecord& record);

 private:
  Error cause_;
  History before_;
  History after_;
};

// Overwrites `result`, reusing its memory. Any thread may call, for a record that `take_results` gave it.
void describe_result(const PendingRecord& record, PutResult& result);

// Owns every record from acceptance until its result is delivered, and keeps the counts. On the loop only.
class Ledger {
 public:
  struct Signals {
    std::function<void()> results_ready;  // `take_results` was empty and no longer is.
    std::function<void()> progress;       // Once after `watch`, on a result, freed memory or a look-up.
  };

  Ledger(Loop& loop, const ProducerOptions& options, Logger log, Signals signals);

  PendingRecord& accept(std::string_view key, std::string_view data, PutCallback on_result,
                        std::uint64_t tag);
  // The record must be in no list and no key's chain. It may be gone when this returns.
  void finish(PendingRecord& record, std::shared_ptr<const PutOutcome> outcome);

  // The finished records that have a callback to run. They hold their memory until they are released.
  RecordList take_results() { return std::move(results_); }
  void release(RecordList& delivered);

  // Records accepted from now on belong to a later round than the one returned.
  std::uint32_t end_flush_round() { return flush_round_++; }
  FlushResult flush_result(std::uint32_t round) const;
  void watch() { watched_ = true; }
  void signal_progress();

  std::size_t used_bytes() const { return pool_.used_bytes(); }
  std::size_t undelivered_bytes() const { return undelivered_bytes_; }
  std::size_t spare_bytes() const { return pool_.spare_bytes(); }
  ProducerStats& counts() { return counts_; }
  const ProducerStats& counts() const { return counts_; }

 private:
  void count_failure(const PendingRecord& record, bool has_callback);
  void free(PendingRecord& record);
  void trim_later();

  Loop& loop_;
  bool has_default_callback_;
  Logger log_;
  Signals signals_;
  bool watched_ = false;

  RecordPool pool_;
  Timer trim_timer_{loop_};
  RecordList results_;
  std::size_t undelivered_bytes_ = 0;

  std::uint32_t flush_round_ = 0;
  std::map<std::uint32_t, std::uint64_t> held_by_round_;
  ProducerStats counts_;
  std::optional<Error> first_failure_;
  Instant next_failure_log_;
};

}  // namespace weir::producer
