#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/consumer.hpp"
#include "weir/log.hpp"
#include "weir/producer.hpp"
#include "weir/reader.hpp"

// Metrics and health for Prometheus, StatsD, CloudWatch and logs. Link weir::metrics.
namespace weir {

using MetricLabels = std::map<std::string, std::string>;

struct Metric {
  enum class Kind { counter, gauge };

  std::string name;  // As Prometheus spells it: a counter ends in "_total", after any "_bytes" or "_seconds".
  std::string help;
  Kind kind = Kind::gauge;
  MetricLabels labels;
  double value = 0;
};

// What every exporter is fed.
struct MetricsSnapshot {
  Timestamp time{};
  std::vector<Metric> metrics;
  Health health;
  bool alive =
      true;  // False if a stream or the lease store cannot be read. A failing handler leaves it true.
  bool ready = true;

  // Each adds the metrics of one object, under these labels.
  void add(const ReadStatistics& statistics, const Health& verdict, const MetricLabels& labels = {});
  void add(const GroupStatistics& statistics, const MetricLabels& labels = {});
  void add(const ProducerStats& statistics, const MetricLabels& labels = {});
};

// Adds to a snapshot. It can add an application's own metrics too.
using MetricsSource = std::function<void(MetricsSnapshot&)>;

// These refer to the object, which must not move or end while it is watched. Labels tell two of a kind apart.
inline MetricsSource metrics_of(const Reader& reader, MetricLabels labels = {}) {
  return [&reader, own = std::move(labels)](MetricsSnapshot& snapshot) {
    snapshot.add(reader.statistics(), reader.health(), own);
  };
}

inline MetricsSource metrics_of(const Consumer& consumer, MetricLabels labels = {}) {
  return [&consumer, own = std::move(labels)](MetricsSnapshot& snapshot) {
    const ConsumerStatistics statistics = consumer.statistics();
    snapshot.add(statistics.reading, consumer.health(), own);
    snapshot.add(statistics.group, own);
    snapshot.ready = snapshot.ready && consumer.ready();
  };
}

inline MetricsSource metrics_of(const Producer& producer, MetricLabels labels = {}) {
  return [&producer, own = std::move(labels)](MetricsSnapshot& snapshot) {
    snapshot.add(producer.stats(), own);
  };
}

// Prometheus's text format, for an application that has its own HTTP server.
std::string to_prometheus(const MetricsSnapshot& snapshot);

// Takes one line of JSON, without its newline.
using LineWriter = std::function<void(std::string_view line)>;

// Writes the line and a newline to stderr at once. Any thread may call.
void write_line_to_stderr(std::string_view line);

// A callback for ClientOptions::log that writes each entry as a line of JSON.
LogCallback json_log(LogLevel least = LogLevel::info, LineWriter write = write_line_to_stderr);

// Every exporter is off until it is set.
struct MonitorOptions {
  std::optional<std::uint16_t> port;  // Serves /metrics, /healthz and /readyz. 0 takes a free port.
  std::string host = "127.0.0.1";

  // These are sent each `interval`, and once more when a source stops being watched.
  std::string statsd;     // "HOST" or "HOST:PORT", over UDP, with Datadog tags.
  LineWriter cloudwatch;  // Embedded-metric lines, for a log that CloudWatch collects.
  LineWriter json;        // One log line for each set of labels.
  std::chrono::milliseconds interval = std::chrono::seconds{10};
  bool send_shards = false;  // Send each shard's series too. They are billed one by one.
  std::string cloudwatch_namespace = "weir";

  LogCallback log;  // For the exporters' own troubles.
};

// Runs the exporters, on at most two threads of its own. Any thread may call.
//
// Make it before the Consumer, so that probes are answered during start-up: with nothing watched, it is alive
// and not ready.
class Monitor {
 public:
  // Throws Error if the port is taken or a host does not resolve.
  explicit Monitor(MonitorOptions options);
  Monitor(Monitor&&) noexcept;
  Monitor& operator=(Monitor&&) noexcept;
  ~Monitor();

  // The source is called, from the monitor's threads, until the last copy of the result is gone. Neither a
  // source nor a writer may call the monitor.
  [[nodiscard]] std::shared_ptr<void> watch(MetricsSource source);
  MetricsSnapshot snapshot() const;
  std::uint16_t port() const;  // 0 if it serves nothing.

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
