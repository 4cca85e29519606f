#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weir/metrics.hpp"

namespace weir::metrics {

// Turns running totals into what was added since the last snapshot, which StatsD and CloudWatch expect.
class Increments {
 public:
  MetricsSnapshot since_last(MetricsSnapshot snapshot);

 private:
  std::map<std::pair<std::string, MetricLabels>, double> totals_;
};

// These two take increments.
std::vector<std::string> to_statsd_packets(const MetricsSnapshot& snapshot);
std::vector<std::string> to_cloudwatch_lines(const MetricsSnapshot& snapshot, std::string_view name_space);

std::vector<std::string> to_json_lines(const MetricsSnapshot& snapshot);
// The body of /healthz and /readyz.
std::string to_health_json(const MetricsSnapshot& snapshot);

}  // namespace weir::metrics
