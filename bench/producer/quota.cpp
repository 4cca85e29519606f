// Usage: quota_bench aggregated|plain
// Keeps a producer full against a server with quotas and 20 ms of delay, and prints the share of them used.
#include <iostream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "support/usage.hpp"
#include "weir/local_kinesis.hpp"
#include "weir/producer.hpp"

namespace weir::bench {
namespace {

constexpr int shards = 4;
constexpr std::uint64_t keys = 10'000;
constexpr Duration warm_up = 3s;  // Spends the burst that an idle shard allows.
constexpr Duration measured = 12s;

Json measure(bool aggregate) {
  LocalKinesis server{{.streams = {{"s", shards}}, .quotas = true, .reply_delay = 20ms}};
  Producer producer{
      Client{{.endpoint = server.endpoint()}},
      {.stream = "s", .aggregate = aggregate, .on_result = [](const PutResult&) {}, .close_timeout = 0ms}};
  const std::string data(100, 'x');
  auto write_for = [&, next = std::uint64_t{0}](Duration span) mutable {
    const Instant end = std::chrono::steady_clock::now() + span;
    while (std::chrono::steady_clock::now() < end) producer.put(cat("key-", next++ % keys), data);
    return server.counts("PutRecords");
  };

  const CallCounts before = write_for(warm_up);
  const double start = wall_seconds();
  const CallCounts after = write_for(measured);
  const double shard_seconds = (wall_seconds() - start) * shards;
  const auto records = static_cast<double>(after.records - before.records);
  return Json::object(
      {{"records", records / 1000 / shard_seconds},
       {"bytes", static_cast<double>(after.bytes - before.bytes) / (1 << 20) / shard_seconds},
       {"throttled", static_cast<double>(after.throttled_records - before.throttled_records) / records}});
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument{"usage: quota_bench aggregated|plain"};
  std::cout << weir::bench::measure(std::string_view{argv[1]} == "aggregated").dump() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
