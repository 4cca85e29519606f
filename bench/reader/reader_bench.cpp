// One measurement of Reader, printed as JSON.
//
//   reader_bench drain|follow|blocked|delay URL STREAM polling|fan-out
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <iostream>
#include <set>
#include <thread>

#include "aws/runtime.hpp"
#include "base/json.hpp"
#include "base/time.hpp"
#include "base/wait.hpp"
#include "support/usage.hpp"
#include "weir/reader.hpp"

namespace weir::bench {
namespace {

Batch next(Reader& reader) {
  std::optional<Batch> batch = reader.next_for(30s);
  if (!batch) throw std::runtime_error{"no batch came for 30 s"};
  return std::move(*batch);
}

double seconds_to_hear_from_every_shard(Reader& reader) {
  const double start = wall_seconds();
  const std::size_t shards = reader.statistics().shards.size();
  std::set<std::string> heard;
  while (heard.size() < shards) {
    Batch batch = next(reader);
    heard.insert(batch.shard_id());
    batch.ack();
  }
  return wall_seconds() - start;
}

// The rate is taken between each shard's first and last batch after a warm-up, so no opening burst flatters
// it.
Json drain(const Client& client, const ReaderOptions& options) {
  struct Span {
    double first = 0;
    double last = 0;
    double bytes_before_last = 0;
    double bytes = 0;
  };
  Reader reader{client, options};
  std::map<std::string, Span> spans;
  for (const double start = wall_seconds(); wall_seconds() < start + 14;) {
    Batch batch = next(reader);
    batch.ack();
    if (wall_seconds() < start + 3) continue;
    Span& span = spans.try_emplace(batch.shard_id(), wall_seconds()).first->second;
    span.last = wall_seconds();
    span.bytes_before_last = span.bytes;
    for (const Record& record : batch)
      span.bytes += static_cast<double>(record.data().size() + record.partition_key().size());
  }
  double rate = 0;
  for (const auto& [shard, span] : spans) rate += span.bytes_before_last / (span.last - span.first);
  const ReadCounters total = reader.statistics().total;
  return Json::object({{"bytes_per_second", rate}, {"calls", total.calls}, {"throttles", total.throttles}});
}

Json follow(const Client& client, const ReaderOptions& options) {
  Reader reader{client, options};
  for (const Shard& shard : client.list_shards(options.streams[0])) {
    client.put_record(options.streams[0], {"record", "key", shard.range->first});
  }
  seconds_to_hear_from_every_shard(reader);
  const auto threads = std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/task"});
  return Json::object({{"threads", threads}, {"megabytes", peak_resident_megabytes()}});
}

Json blocked(const Client& client, const ReaderOptions& options) {
  Reader reader{client, options};
  std::optional<Batch> held = next(reader);
  std::this_thread::sleep_for(4s);
  const double megabytes = peak_resident_megabytes();
  held.reset();
  const double seconds = seconds_to_hear_from_every_shard(reader);
  return Json::object({{"budget", static_cast<double>(options.reading.max_buffer_bytes) / 1e6},
                       {"blocked", megabytes},
                       {"flowing", peak_resident_megabytes()},
                       {"seconds", seconds}});
}

// A subscription that only notes when bytes come.
class BareSubscription final : public aws::BodySink {
 public:
  void begin(std::optional<std::size_t>, std::shared_ptr<aws::Window> window) override {
    window->open(1 << 30);
  }
  Result<void> write(std::string_view) override {
    last_arrival = wall_seconds();
    return {};
  }

  std::atomic<double> last_arrival = 0;
};

std::shared_ptr<BareSubscription> subscribe_bare(const Client& client, const std::string& stream,
                                                 std::stop_token stop) {
  const Json request =
      Json::object({{"StreamARN", client.describe_stream(stream).arn}, {"ConsumerName", "bare"}});
  const Json registered = value_or_throw(wait_for<Json>([&](Callback<Json> done) {
    client.runtime()->call(aws::Service::kinesis, "RegisterStreamConsumer", stream, request, {},
                           std::move(done));
  }));
  const Json body = Json::object({{"ConsumerARN", registered["Consumer"]["ConsumerARN"]},
                                  {"ShardId", client.list_shards(stream).at(0).id},
                                  {"StartingPosition", Json::object({{"Type", "LATEST"}})}});
  auto sink = std::make_shared<BareSubscription>();
  client.runtime()->send(
      {.operation = "SubscribeToShard", .body = body.dump(), .idle_limit = 30s, .sink = sink},
      std::move(stop), [](const auto&) {});
  return sink;
}

// The reader and the bare subscription take turns, each on a stream of its own.
Json delay(const Client& client, const ReaderOptions& options) {
  const Client writer;
  Reader reader{client, options};
  std::atomic<double> handled = 0;
  const std::jthread handler{[&](const std::stop_token& stop) {
    while (std::optional<Batch> batch = reader.next(stop)) {
      handled = wall_seconds();
      batch->ack();
    }
  }};
  const auto bare = subscribe_bare(client, "bare", handler.get_stop_token());
  std::this_thread::sleep_for(500ms);

  const auto time_put = [&](const std::string& stream, const std::atomic<double>& arrival) {
    const double start = wall_seconds();
    writer.put_record(stream, {"twenty bytes of data", "key"});
    do {
      std::this_thread::sleep_for(2ms);
      if (wall_seconds() > start + 30) throw std::runtime_error{"a record did not arrive"};
    } while (arrival < start);
    return arrival - start;
  };
  std::vector<double> ours;
  std::vector<double> floor;
  for (int i = 0; i < 500; ++i) {
    ours.push_back(time_put(options.streams[0], handled));
    floor.push_back(time_put("bare", bare->last_arrival));
  }
  std::ranges::sort(ours);
  std::ranges::sort(floor);
  return Json::object({{"reader", ours[ours.size() / 2]}, {"bare", floor[floor.size() / 2]}});
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) try {
  using namespace weir::bench;
  if (argc != 5) return 2;
  setenv("AWS_ENDPOINT_URL", argv[2], 1);
  const std::map<std::string, decltype(&drain)> measurements{
      {"drain", drain}, {"follow", follow}, {"blocked", blocked}, {"delay", delay}};
  const bool fan_out = std::string_view{argv[4]} == "fan-out";
  const weir::ReaderOptions options{.streams = {argv[3]}, .reading = {.fan_out = {.enabled = fan_out}}};
  std::cout << measurements.at(argv[1])(weir::Client{}, options).dump() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
