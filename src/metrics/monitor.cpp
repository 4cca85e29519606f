#include <list>
#include <mutex>
#include <thread>

#include "base/logger.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "metrics/formats.hpp"
#include "metrics/sockets.hpp"
#include "weir/metrics.hpp"

namespace weir {
namespace {

constexpr std::uint16_t statsd_port = 8125;

// The sources and the exporters that send. Shared with the handles that `watch` gives out.
class Hub {
 public:
  using Sources = std::list<MetricsSource>;

  explicit Hub(MonitorOptions options) : options_{std::move(options)}, log_{options_.log} {
    if (options_.interval < 1ms || options_.interval > 24h) {
      throw Error{ErrorCode::configuration, "the metrics interval must be between 1 ms and 24 hours"};
    }
    if (!options_.statsd.empty()) statsd_.emplace(options_.statsd, statsd_port);
  }

  const MonitorOptions& options() const { return options_; }
  bool sends() const { return statsd_ || options_.cloudwatch || options_.json; }

  Sources::iterator add(MetricsSource source) {
    const std::lock_guard lock{sources_mutex_};
    return sources_.insert(sources_.end(), std::move(source));
  }

  void remove(Sources::iterator source) {
    send();
    const std::lock_guard lock{sources_mutex_};
    sources_.erase(source);
  }

  MetricsSnapshot snapshot() {
    const std::lock_guard lock{sources_mutex_};
    MetricsSnapshot snapshot{.time = wall_clock(), .ready = !sources_.empty()};
    for (const MetricsSource& source : sources_) {
      try {
        source(snapshot);
      } catch (const std::exception& error) {
        snapshot.ready = false;
        snapshot.health.problems.push_back({.message = cat("cannot collect metrics: ", error.what())});
      }
    }
    return snapshot;
  }

  // A failing exporter is reported once, until it recovers, and never stops the application.
  void send() {
    if (!sends()) return;
    const std::lock_guard lock{sending_mutex_};
    try {
      if (!closed_) export_all(snapshot());
      failing_ = false;
    } catch (const std::exception& error) {
      if (!std::exchange(failing_, true)) log_.warning(cat("cannot send metrics: ", error.what()));
    }
  }

  // The writers can refer to things that end with the Monitor.
  void close() {
    send();
    const std::lock_guard lock{sending_mutex_};
    closed_ = true;
  }

 private:
  void export_all(MetricsSnapshot totals) {
    if (!options_.send_shards)
      std::erase_if(totals.metrics,
                    [](const Metric& metric) { return metric.name.starts_with("weir_shard_"); });
    if (options_.json) {
      for (const std::string& line : metrics::to_json_lines(totals)) options_.json(line);
    }
    const MetricsSnapshot increments = increments_.since_last(std::move(totals));
    if (options_.cloudwatch) {
      for (const std::string& line : metrics::to_cloudwatch_lines(increments, options_.cloudwatch_namespace))
        options_.cloudwatch(line);
    }
    if (statsd_) {
      for (const std::string& packet : metrics::to_statsd_packets(increments))
        value_or_throw(statsd_->send(packet));
    }
  }

  const MonitorOptions options_;
  const Logger log_;
  std::optional<metrics::UdpSender> statsd_;

  std::mutex sending_mutex_;  // Taken first. A blocked writer holds it, and probes must not wait for that.
  metrics::Increments increments_;
  bool failing_ = false;
  bool closed_ = false;

  std::mutex sources_mutex_;
  Sources sources_;
};

metrics::Page page_at(std::string_view path, Hub& hub) {
  if (path == "/metrics") {
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
            .body = to_prometheus(hub.snapshot())};
  }
  if (path != "/healthz" && path != "/readyz")
    return {.status = "404 Not Found", .body = "Try /metrics, /healthz or /readyz.\n"};
  const MetricsSnapshot snapshot = hub.snapshot();
  const bool good = path == "/healthz" ? snapshot.alive : snapshot.ready;
  return {good ? "200 OK" : "503 Service Unavailable", "application/json", metrics::to_health_json(snapshot)};
}

}  // namespace

class Monitor::Impl {
 public:
  explicit Impl(MonitorOptions given) : hub{std::make_shared<Hub>(std::move(given))} {
    const MonitorOptions& options = hub->options();
    if (options.port)
      server.emplace(options.host, *options.port,
                     [this](std::string_view path) { return page_at(path, *hub); });
    if (!hub->sends()) return;
    sender_ = std::jthread{[this](std::stop_token stop) {
      while (sleep_for(hub->options().interval, stop)) hub->send();
      hub->close();
    }};
  }

  const std::shared_ptr<Hub> hub;
  std::optional<metrics::PageServer> server;

 private:
  std::jthread sender_;
};

Monitor::Monitor(MonitorOptions options) : impl_{std::make_unique<Impl>(std::move(options))} {}
Monitor::Monitor(Monitor&&) noexcept = default;
Monitor& Monitor::operator=(Monitor&&) noexcept = default;
Monitor::~Monitor() = default;

std::shared_ptr<void> Monitor::watch(MetricsSource source) {
  const auto place = impl_->hub->add(std::move(source));
  return {&*place, [hub = impl_->hub, place](void*) { hub->remove(place); }};
}

MetricsSnapshot Monitor::snapshot() const { return impl_->hub->snapshot(); }
std::uint16_t Monitor::port() const { return impl_->server ? impl_->server->port() : 0; }

}  // namespace weir
