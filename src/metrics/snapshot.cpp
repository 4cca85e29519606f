#include <algorithm>

#include "base/text.hpp"
#include "weir/metrics.hpp"

namespace weir {
namespace {

// Adds the series that share one set of labels.
class Series {
 public:
  Series(MetricsSnapshot& snapshot, std::string_view prefix, MetricLabels labels)
      : metrics_{snapshot.metrics}, prefix_{prefix}, labels_{std::move(labels)} {}

  void counter(std::string_view name, auto value, std::string_view help) const {
    add(Metric::Kind::counter, cat(name, "_total"), to_number(value), help);
  }

  void gauge(std::string_view name, auto value, std::string_view help) const {
    add(Metric::Kind::gauge, name, to_number(value), help);
  }

  // What is unknown is left out, so that it cannot be read as 0.
  void gauge(std::string_view name, std::optional<std::chrono::milliseconds> value,
             std::string_view help) const {
    if (value) gauge(name, *value, help);
  }

 private:
  static double to_number(std::integral auto value) { return static_cast<double>(value); }
  static double to_number(std::chrono::duration<double> value) { return value.count(); }

  void add(Metric::Kind kind, std::string_view name, double value, std::string_view help) const {
    metrics_.push_back({cat(prefix_, name), std::string{help}, kind, labels_, value});
  }

  std::vector<Metric>& metrics_;
  std::string_view prefix_;
  MetricLabels labels_;
};

void add_counters(const Series& series, const ReadCounters& total) {
  series.counter("records", total.records, "Records handed out, repeats included.");
  series.counter("acknowledged_records", total.acknowledged, "Records that the position has passed.");
  series.counter("bytes", total.bytes, "Bytes fetched, as the service counts them.");
  series.counter("batches", total.batches, "Batches handed out.");
  series.counter("redeliveries", total.redeliveries, "Batches dropped without an acknowledgement.");
  series.counter("calls", total.calls, "Calls for iterators, pages and subscriptions.");
  series.counter("call_seconds", total.call_time, "Time spent in those calls.");
  series.counter("throttles", total.throttles, "Calls that were throttled.");
  series.counter("errors", total.errors, "Calls that failed otherwise.");
  series.counter("stray_records", total.stray_records,
                 "Delivered members of aggregates that hash outside their shard.");
  series.counter("dropped_records", total.dropped_records,
                 "Members of aggregates dropped for holding a stray.");
  series.counter("retention_gaps", total.retention_gaps, "Times that retention removed unread records.");
}

void add_shard(MetricsSnapshot& snapshot, const ShardStatistics& shard, MetricLabels labels) {
  labels["stream"] = shard.stream;
  labels["shard"] = shard.shard_id;
  const Series series{snapshot, "weir_shard_", std::move(labels)};
  series.counter("records", shard.counters.records, "Records handed out, repeats included.");
  series.counter("bytes", shard.counters.bytes, "Bytes fetched, as the service counts them.");
  series.counter("throttles", shard.counters.throttles, "Calls that were throttled.");
  series.counter("errors", shard.counters.errors, "Calls that failed otherwise.");
  series.gauge("lag_seconds", shard.lag, "How far the newest record is ahead of the last one fetched.");
  series.gauge("buffered_bytes", shard.buffered_bytes, "Fetched and not yet handed out.");
  series.gauge("silence_seconds", shard.since_last_success, "Time since the last page.");
  series.gauge("oldest_batch_seconds", shard.oldest_batch_age, "Age of the oldest unacknowledged batch.");
}

}  // namespace

void MetricsSnapshot::add(const ReadStatistics& statistics, const Health& verdict,
                          const MetricLabels& labels) {
  const Series series{*this, "weir_read_", labels};
  add_counters(series, statistics.total);
  std::optional<std::chrono::milliseconds> lag;
  for (const ShardStatistics& shard : statistics.shards) lag = std::max(lag, shard.lag);
  series.gauge("lag_seconds", lag, "The greatest lag of any shard being read.");
  series.gauge("shards", statistics.shards.size(), "Shards being read.");
  series.gauge("memory_bytes", statistics.memory_bytes, "Memory budget in use.");
  series.gauge("memory_limit_bytes", statistics.memory_limit, "Memory budget.");
  series.gauge("problems", verdict.problems.size(), "Problems with the source, the handler or the lineage.");
  for (const ShardStatistics& shard : statistics.shards) add_shard(*this, shard, labels);

  for (const HealthProblem& problem : verdict.problems) {
    health.problems.push_back(problem);
    if (problem.kind == HealthProblem::Kind::source) alive = false;
  }
}

void MetricsSnapshot::add(const GroupStatistics& statistics, const MetricLabels& labels) {
  const Series series{*this, "weir_group_", labels};
  const GroupCounters& total = statistics.total;
  series.gauge("workers", statistics.workers, "This worker, and the live ones that hold a lease.");
  series.gauge("held_shards", statistics.held_shards, "Shards that this worker holds.");
  series.gauge("readable_shards", statistics.readable_shards,
               "Unfinished shards whose parents are finished.");
  series.gauge("unowned_shards", statistics.unowned_shards, "Readable shards that no live worker holds.");
  series.gauge("waiting_shards", statistics.waiting_shards, "Shards that wait for a parent.");
  series.counter("leases_taken", total.leases_taken, "Leases taken.");
  series.counter("leases_released", total.leases_released, "Leases given up in good order.");
  series.counter("leases_lost", total.leases_lost, "Leases lost, whose latest work will be repeated.");
  series.counter("lapses", total.lapses, "Times that a shard stopped for want of a confirmed write.");
  series.counter("checkpoints", total.checkpoints, "Checkpoints stored.");
  series.counter("store_scans", total.store_scans, "Scans of the lease store.");
  series.counter("store_reads", total.store_reads, "Reads of single leases.");
  series.counter("store_writes", total.store_writes, "Writes to the lease store.");
  series.counter("store_errors", total.store_errors, "Failed calls to the lease store.");
  series.counter("handler_failures", total.handler_failures, "Times that the handler threw.");
  series.counter("dead_letters", total.dead_letters, "Records given up as dead letters.");
}

void MetricsSnapshot::add(const ProducerStats& statistics, const MetricLabels& labels) {
  const Series series{*this, "weir_put_", labels};
  series.counter("accepted_records", statistics.accepted_records, "Records accepted for sending.");
  series.counter("stored_records", statistics.stored_records, "Records stored.");
  series.counter("failed_records", statistics.failed_records, "Records not stored.");
  series.counter("maybe_stored_records", statistics.maybe_stored_records,
                 "Records whose outcome is unknown.");
  series.counter("stored_bytes", statistics.stored_bytes, "Bytes stored, as the quota counts them.");
  series.counter("stored_entries", statistics.stored_entries,
                 "The service's records stored; an aggregate is one.");
  series.counter("requests", statistics.requests, "Requests sent.");
  series.counter("retried_records", statistics.retried_records, "Further attempts at records.");
  series.counter("throttled_records", statistics.throttled_records,
                 "Attempts at records that were throttled.");
  series.counter("misplaced_records", statistics.misplaced_records, "Records sent again after a reshard.");
  series.gauge("pending_records", statistics.pending_records, "Records that have no result yet.");
  series.gauge("buffered_bytes", statistics.buffered_bytes, "Buffer in use.");
  series.gauge("paced_shards", statistics.paced_shards, "Shards held to their quota.");

  const bool failing = statistics.bottleneck == Bottleneck::errors;
  series.gauge("problems", failing, "1 while requests are failing.");
  // It stays alive, because a restart would lose the records that it is retrying.
  if (failing)
    health.problems.push_back(
        {.message = statistics.last_error ? statistics.last_error->what() : "puts are failing"});
}

}  // namespace weir
