#include "weir/metrics.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <mutex>

#include "base/child_process.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "metrics/formats.hpp"
#include "support/servers.hpp"

namespace weir {
namespace {

constexpr const char* awkward = "a\"b\\c\nd|e,f";

ReadStatistics reading(std::uint64_t records, std::size_t shards = 1) {
  ReadStatistics statistics{.total = {.records = records}};
  for (std::size_t i = 0; i < shards; ++i) {
    statistics.shards.push_back({.stream = "orders",
                                 .shard_id = cat("s", i),
                                 .lag = 1500ms + i * 1s,
                                 .counters = {.records = records}});
  }
  return statistics;
}

MetricsSnapshot everything(const MetricLabels& labels) {
  MetricsSnapshot snapshot{.time = Timestamp{1'800'000'000'123ms}};
  snapshot.add(reading(12'345'678'901, 2), {}, labels);
  snapshot.add(GroupStatistics{.held_shards = 2}, labels);
  snapshot.add(ProducerStats{.stored_bytes = 7}, labels);
  return snapshot;
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

Descriptor connect_to(std::uint16_t port) {
  Descriptor client{socket(AF_INET, SOCK_STREAM, 0)};
  const sockaddr_in address = loopback(port);
  EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return client;
}

std::string receive_all(const Descriptor& socket, int flags, std::string_view separator = "") {
  std::string text;
  char block[4096];
  for (ssize_t count = 0; (count = recv(socket.get(), block, sizeof block, flags)) > 0;) {
    text.append(block, static_cast<std::size_t>(count)).append(separator);
  }
  return text;
}

std::string ask(const Monitor& monitor, const std::string& request) {
  const Descriptor client = connect_to(monitor.port());
  send(client.get(), request.data(), request.size(), MSG_NOSIGNAL);
  return receive_all(client, 0);
}

std::string get(const Monitor& monitor, std::string_view path) {
  return ask(monitor, cat("GET ", path, " HTTP/1.1\r\nHost: x\r\n\r\n"));
}
std::string status(const std::string& response) { return response.substr(9, 3); }

TEST(Prometheus, ItsOwnParserReadsEveryValueAndLabelBack) {
  Monitor monitor{{.port = 0}};
  const auto watched =
      monitor.watch([](MetricsSnapshot& snapshot) { snapshot = everything({{"group", awkward}}); });
  const std::string parsed = test::output_of({"python", "-c", R"py(
import json, sys, urllib.request
from prometheus_client.parser import text_string_to_metric_families
families = list(text_string_to_metric_families(urllib.request.urlopen(sys.argv[1]).read().decode()))
assert len({f.name for f in families}) == len(families) and all(f.documentation for f in families)
print(json.dumps({s.name + s.labels.get("shard", ""): [s.value, f.type, s.labels["group"]] for f in families for s in f.samples}))
)py",
                                              cat("http://127.0.0.1:", monitor.port(), "/metrics")});
  const Json samples = Json::parse(parsed).value();
  EXPECT_EQ(samples.members().size(), everything({}).metrics.size());
  const auto& records = samples["weir_read_records_total"].items();
  EXPECT_EQ(records.at(0).number(), 12'345'678'901.0);
  EXPECT_EQ(records.at(1).text(), "counter");
  EXPECT_EQ(records.at(2).text(), awkward);
  EXPECT_EQ(samples["weir_shard_lag_secondss0"].items().at(0).number(), 1.5);
  EXPECT_EQ(samples["weir_read_lag_seconds"].items().at(0).number(), 2.5);
  EXPECT_TRUE(samples["weir_shard_silence_secondss0"].is_null());
}

TEST(Probes, FollowStartUpAndTellAFailingHandlerFromAFailingSource) {
  Monitor monitor{{.port = 0}};
  const auto probes = [&] {
    return cat(status(get(monitor, "/healthz")), " ", status(get(monitor, "/readyz?full")));
  };
  const auto with = [&](const Health& health) {
    return monitor.watch([health](MetricsSnapshot& snapshot) { snapshot.add(reading(0, 0), health); });
  };
  EXPECT_EQ(probes(), "200 503");
  const auto spare = with({});
  EXPECT_EQ(probes(), "200 200");
  const auto stuck = with({{{HealthProblem::Kind::handler, "orders", "s0", "held for 5m"}}});
  const auto retrying = monitor.watch(
      [](MetricsSnapshot& snapshot) { snapshot.add(ProducerStats{.bottleneck = Bottleneck::errors}); });
  EXPECT_EQ(probes(), "200 200");
  EXPECT_TRUE(get(monitor, "/healthz")
                  .contains(R"({"kind":"handler","message":"held for 5m","stream":"orders","shard":"s0"})"));
  auto silent = with({{{HealthProblem::Kind::source, "orders", "s0", "no page"}}});
  EXPECT_EQ(probes(), "503 200");
  silent = monitor.watch([](MetricsSnapshot&) { throw std::runtime_error{"broken"}; });
  EXPECT_EQ(probes(), "200 503");
}

TEST(Probes, AreAnsweredBesideIdleClientsBadRequestsAndABlockedWriter) {
  std::promise<void> release;
  std::atomic<bool> blocked = false;
  const auto write = [&, gate = release.get_future().share()](std::string_view) {
    blocked = true;
    gate.wait();
  };
  Monitor monitor{{.port = 0, .json = write, .interval = 1ms}};
  const auto watched = monitor.watch([](MetricsSnapshot& snapshot) { snapshot.add(reading(1, 1000), {}); });
  EXPECT_TRUE(test::eventually([&] { return blocked.load(); }));
  std::vector<Descriptor> idle(100);
  for (Descriptor& client : idle) client = connect_to(monitor.port());
  EXPECT_EQ(status(get(monitor, "/other")), "404");
  EXPECT_EQ(status(ask(monitor, "POST /metrics HTTP/1.1\r\n\r\n")), "405");
  EXPECT_EQ(status(ask(monitor, std::string(20'000, 'x'))), "414");
  EXPECT_TRUE(ask(monitor, "HEAD /healthz HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
  EXPECT_TRUE(
      get(monitor, "/metrics").ends_with("weir_shard_throttles_total{shard=\"s999\",stream=\"orders\"} 0\n"));
  release.set_value();
}

TEST(Monitor, NamesAPortInUseAndABadAddress) {
  const Monitor first{{.port = 0}};
  EXPECT_THROW(Monitor({.port = first.port()}), Error);
  for (const char* address : {"127.0.0.1:", "127.0.0.1:port", ":8125", "127.0.0.1:70000"}) {
    EXPECT_THROW(Monitor({.statsd = address}), Error) << address;
  }
}

TEST(StatsD, SendsIncrementsWithTagsAndTheLastOnesAtTheEnd) {
  const Descriptor agent{socket(AF_INET, SOCK_DGRAM, 0)};
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(agent.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(agent.get(), reinterpret_cast<sockaddr*>(&address), &size);
  Monitor monitor{{.statsd = cat("127.0.0.1:", ntohs(address.sin_port)), .interval = 1h}};
  std::uint64_t records = 10;
  auto watched = monitor.watch([&](MetricsSnapshot& snapshot) {
    snapshot.add(reading(records), {}, {{"group", awkward}, {"zone", "a"}});
  });
  monitor.watch([](MetricsSnapshot&) {}).reset();
  records = 13;
  watched.reset();

  std::string lines;
  const std::string tags = "|#group:a_b_c_d_e_f,zone:a\n";
  EXPECT_TRUE(test::eventually([&] {
    return (lines += receive_all(agent, MSG_DONTWAIT, "\n")).contains("weir.read_records:3|c" + tags);
  }));
  EXPECT_TRUE(lines.contains("weir.read_records:10|c" + tags));
  EXPECT_TRUE(lines.contains("weir.read_lag_seconds:1.5|g" + tags));
  EXPECT_FALSE(lines.contains("weir.shard"));
  for (const std::string& packet : metrics::to_statsd_packets(everything({})))
    EXPECT_LE(packet.size(), 1432U);
}

TEST(Increments, StartAgainWhenATotalDoes) {
  metrics::Increments increments;
  const auto step = [&](double total) {
    return increments
        .since_last({.metrics = {{.name = "n_total", .kind = Metric::Kind::counter, .value = total}}})
        .metrics[0]
        .value;
  };
  EXPECT_EQ(step(5), 5);
  EXPECT_EQ(step(5), 0);
  EXPECT_EQ(step(2), 2);
}

TEST(CloudWatch, EveryLineDeclaresWhatItHoldsWithinTheLimits) {
  MetricsSnapshot snapshot = everything({{"group", "billing"}});
  for (int i = 0; i < 150; ++i) snapshot.metrics.push_back({.name = cat("own_", i)});
  std::size_t declared = 0;
  for (const std::string& text : metrics::to_cloudwatch_lines(snapshot, "Shop")) {
    const Json line = Json::parse(text).value();
    const Json& directive = line["_aws"]["CloudWatchMetrics"].items().at(0);
    EXPECT_EQ(line["_aws"]["Timestamp"].integer(), 1'800'000'000'123);
    EXPECT_EQ(directive["Namespace"].text(), "Shop");
    EXPECT_LE(directive["Metrics"].items().size(), 100U);
    for (const Json& name : directive["Dimensions"].items().at(0).items())
      EXPECT_TRUE(line[name.text()].is_string());
    for (const Json& metric : directive["Metrics"].items()) {
      declared += line[metric["Name"].text()].number() ? 1 : 0;
      EXPECT_EQ(metric["Unit"].text() == "Bytes", metric["Name"].text().ends_with("_bytes"));
    }
  }
  EXPECT_EQ(declared, snapshot.metrics.size());
}

TEST(JsonLog, WritesEntriesAndStatisticsOneToALine) {
  std::vector<std::string> lines;
  const LogCallback log = json_log(LogLevel::info, [&](std::string_view line) { lines.emplace_back(line); });
  log({LogLevel::debug, "hidden"});
  log({LogLevel::warning, cat(awkward, "\xff"), "orders", "s0"});
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_FALSE(lines[0].contains('\n'));
  const Json entry = Json::parse(lines[0]).value();
  EXPECT_EQ(entry["message"].text(), cat(awkward, "?"));
  EXPECT_EQ(entry["level"].text(), "warning");
  EXPECT_EQ(entry["shard"].text(), "s0");

  const Json statistics =
      Json::parse(metrics::to_json_lines(everything({{"group", "billing"}})).at(0)).value();
  EXPECT_EQ(statistics["labels"]["group"].text(), "billing");
  EXPECT_EQ(statistics["metrics"]["weir_group_held_shards"].integer(), 2);
}

}  // namespace
}  // namespace weir
