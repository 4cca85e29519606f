#include "metrics/formats.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <span>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace weir {
namespace {

constexpr std::size_t max_packet_bytes = 1432;  // What fits one Ethernet frame.
constexpr std::size_t max_cloudwatch_metrics = 100;

using Group = std::vector<const Metric*>;

// Metrics that are not finite have no spelling in StatsD or JSON.
template <class Key>
std::map<Key, Group> group_by(const MetricsSnapshot& snapshot, Key Metric::* key) {
  std::map<Key, Group> groups;
  for (const Metric& metric : snapshot.metrics) {
    if (std::isfinite(metric.value)) groups[metric.*key].push_back(&metric);
  }
  return groups;
}

std::string decimal(double value) {
  char digits[400];
  return {digits, std::to_chars(digits, digits + sizeof digits, value, std::chars_format::fixed).ptr};
}

Json number(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) < 0x1p53;
  return whole ? Json{static_cast<std::int64_t>(value)} : Json{value};
}

// Replaces all but ASCII letters, digits and `allowed`, so that the text cannot end the field that holds it.
std::string only(std::string_view text, std::string_view allowed) {
  std::string out{text};
  for (char& letter : out) {
    const bool plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                       (letter >= '0' && letter <= '9');
    if (!plain && !allowed.contains(letter)) letter = '_';
  }
  return out;
}

std::string prometheus_name(std::string_view name) {
  return cat(name.empty() || is_decimal(name.substr(0, 1)) ? "_" : "", only(name, ""));
}

std::string prometheus_text(std::string_view text, bool quoted) {
  std::string out;
  for (const char letter : text) {
    if (letter == '\\' || letter == '\n' || (quoted && letter == '"')) out += '\\';
    out += letter == '\n' ? 'n' : letter;
  }
  return out;
}

std::string prometheus_labels(const MetricLabels& labels) {
  std::string out;
  for (const auto& [name, value] : labels) {
    out += cat(out.empty() ? "{" : ",", prometheus_name(name), "=\"", prometheus_text(value, true), "\"");
  }
  return out.empty() ? out : out + '}';
}

// The name of an increment, which is no total.
std::string_view without_total(const Metric& metric) {
  constexpr std::string_view suffix = "_total";
  const std::string_view name = metric.name;
  return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
}

std::string statsd_line(const Metric& metric) {
  std::string line = only(without_total(metric), ".");
  if (line.starts_with("weir_")) line[4] = '.';
  line += cat(":", decimal(metric.value), metric.kind == Metric::Kind::counter ? "|c" : "|g");
  std::string_view separator = "|#";
  for (const auto& [name, value] : metric.labels) {
    line += cat(std::exchange(separator, ","), only(name, "-./"), ":", only(value, "-./:"));
  }
  return line;
}

const char* cloudwatch_unit(std::string_view name) {
  return name.ends_with("_bytes") ? "Bytes" : name.ends_with("_seconds") ? "Seconds" : "Count";
}

std::string cloudwatch_line(const MetricLabels& labels, std::span<const Metric* const> group, Timestamp time,
                            std::string_view name_space) {
  Json line = Json::object();
  Json dimensions = Json::array();
  Json definitions = Json::array();
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;  // CloudWatch would refuse the whole line.
    dimensions.push(name);
    line.set(name, value);
  }
  for (const Metric* metric : group) {
    const std::string_view name = without_total(*metric);
    definitions.push(Json::object({{"Name", name}, {"Unit", cloudwatch_unit(name)}}));
    line.set(name, number(metric->value));
  }
  const Json directive = Json::object(
      {{"Namespace", name_space}, {"Dimensions", Json::array({dimensions})}, {"Metrics", definitions}});
  line.set("_aws", Json::object({{"Timestamp", time.time_since_epoch().count()},
                                 {"CloudWatchMetrics", Json::array({directive})}}));
  return line.dump();
}

// Text from outside, such as a file name, need not be UTF-8, and JSON must be.
Json text_value(std::string_view text) {
  std::string out{text};
  if (!is_utf8(out)) std::ranges::replace_if(out, [](unsigned char byte) { return byte > 127; }, '?');
  return out;
}

Json& with_place(Json& object, std::string_view stream, std::string_view shard) {
  if (!stream.empty()) object.set("stream", text_value(stream));
  if (!shard.empty()) object.set("shard", text_value(shard));
  return object;
}

Json log_line(Timestamp time, LogLevel level, std::string_view message) {
  return Json::object(
      {{"time", to_iso8601(time)}, {"level", to_string(level)}, {"message", text_value(message)}});
}

}  // namespace

std::string to_prometheus(const MetricsSnapshot& snapshot) {
  std::string out;
  for (const auto& [given_name, group] : group_by(snapshot, &Metric::name)) {
    const std::string name = prometheus_name(given_name);
    out += cat("# HELP ", name, " ", prometheus_text(group[0]->help, false), "\n# TYPE ", name,
               group[0]->kind == Metric::Kind::counter ? " counter\n" : " gauge\n");
    for (const Metric* metric : group)
      out += cat(name, prometheus_labels(metric->labels), " ", decimal(metric->value), "\n");
  }
  return out;
}

void write_line_to_stderr(std::string_view line) {
  const std::string whole = cat(line, "\n");
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

LogCallback json_log(LogLevel least, LineWriter write) {
  return [least, out = std::move(write)](const LogEntry& entry) {
    if (entry.level < least) return;
    Json line = log_line(wall_clock(), entry.level, entry.message);
    out(with_place(line, entry.stream, entry.shard).dump());
  };
}

namespace metrics {

MetricsSnapshot Increments::since_last(MetricsSnapshot snapshot) {
  const auto before = std::exchange(totals_, {});
  for (Metric& metric : snapshot.metrics) {
    if (metric.kind != Metric::Kind::counter) continue;
    const auto last = before.find({metric.name, metric.labels});
    totals_[{metric.name, metric.labels}] = metric.value;
    // A total that fell has begun again, as when a shard is lost and won back.
    if (last != before.end() && last->second <= metric.value) metric.value -= last->second;
  }
  return snapshot;
}

std::vector<std::string> to_statsd_packets(const MetricsSnapshot& snapshot) {
  std::vector<std::string> packets;
  for (const Metric& metric : snapshot.metrics) {
    if (!std::isfinite(metric.value)) continue;
    const std::string line = statsd_line(metric);
    if (packets.empty() || packets.back().size() + 1 + line.size() > max_packet_bytes) {
      packets.push_back(line);
    } else {
      packets.back() += cat("\n", line);
    }
  }
  return packets;
}

std::vector<std::string> to_cloudwatch_lines(const MetricsSnapshot& snapshot, std::string_view name_space) {
  std::vector<std::string> lines;
  for (const auto& [labels, group] : group_by(snapshot, &Metric::labels)) {
    for (std::size_t first = 0; first < group.size(); first += max_cloudwatch_metrics) {
      const auto part =
          std::span{group}.subspan(first, std::min(max_cloudwatch_metrics, group.size() - first));
      lines.push_back(cloudwatch_line(labels, part, snapshot.time, name_space));
    }
  }
  return lines;
}

std::vector<std::string> to_json_lines(const MetricsSnapshot& snapshot) {
  std::vector<std::string> lines;
  for (const auto& [labels, group] : group_by(snapshot, &Metric::labels)) {
    Json names = Json::object();
    Json values = Json::object();
    for (const auto& [name, value] : labels) names.set(name, text_value(value));
    for (const Metric* metric : group) values.set(metric->name, number(metric->value));
    lines.push_back(log_line(snapshot.time, LogLevel::info, "statistics")
                        .set("labels", names)
                        .set("metrics", values)
                        .dump());
  }
  return lines;
}

std::string to_health_json(const MetricsSnapshot& snapshot) {
  Json problems = Json::array();
  for (const HealthProblem& problem : snapshot.health.problems) {
    using Kind = HealthProblem::Kind;
    const char* kind = problem.kind == Kind::source    ? "source"
                       : problem.kind == Kind::handler ? "handler"
                                                       : "lineage";
    Json entry = Json::object({{"kind", kind}, {"message", text_value(problem.message)}});
    problems.push(with_place(entry, problem.stream, problem.shard_id));
  }
  return Json::object({{"alive", snapshot.alive}, {"ready", snapshot.ready}, {"problems", problems}}).dump() +
         '\n';
}

}  // namespace metrics
}  // namespace weir
