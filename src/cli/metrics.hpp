#pragma once

#include <memory>
#include <optional>

#include "cli/command.hpp"
#include "cli/session.hpp"
#include "weir/metrics.hpp"

namespace weir::cli {

struct MetricsFlags {
  MonitorOptions monitor;
  bool cloudwatch = false;
  bool log = false;
};

void add_metrics_flags(Command& command, MetricsFlags& flags);

// The exporters that the flags ask for, which may be none. Make it first, so that probes are answered early.
class Metrics {
 public:
  Metrics(const MetricsFlags& flags, Session& session);

  // The source is exported for as long as the result is kept.
  [[nodiscard]] std::shared_ptr<void> watch(MetricsSource source) {
    return monitor_ ? monitor_->watch(std::move(source)) : nullptr;
  }

 private:
  std::optional<Monitor> monitor_;
};

}  // namespace weir::cli
