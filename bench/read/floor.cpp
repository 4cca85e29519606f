#include <future>
#include <semaphore>

#include "aws/runtime.hpp"
#include "kinesis/calls.hpp"
#include "kinesis/put_wire.hpp"
#include "read/job.hpp"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

// Counts a body's bytes and drops them. It asks to stop once it has `enough`.
class Discard final : public aws::BodySink {
 public:
  std::size_t bytes = 0;
  std::size_t enough = SIZE_MAX;
  std::stop_source stop;

  void begin(std::optional<std::size_t>, std::shared_ptr<aws::Window> window) override {
    window->open(std::size_t{1} << 30);
  }

  Result<void> write(std::string_view part) override {
    bytes += part.size();
    if (bytes >= enough) stop.request_stop();
    return {};
  }
};

// The requests that read one shard.
struct Replay {
  std::string shard_id;
  std::vector<aws::Request> requests;
  std::shared_ptr<Discard> sink = std::make_shared<Discard>();
};

// Reads the shard properly, off the clock, because the floor cannot find the next iterator in a reply.
Replay rehearse(const Client& client, const std::string& stream, const std::string& shard_id, Tally& tally) {
  Replay replay{.shard_id = shard_id};
  for (std::string iterator = client.get_iterator(stream, shard_id, {});;) {
    replay.requests.push_back(
        {.operation = "GetRecords",
         .resource = stream,
         .body = Json::object({{"Limit", 10'000}, {"ShardIterator", iterator}}).dump()});
    const Page page = client.get_records(stream, iterator);
    tally.touch(page.records);
    if (page.records.empty() || page.lag == 0ms) return replay;
    iterator = page.next;
  }
}

void send_from(aws::Runtime& runtime, const Replay& replay, std::size_t index, std::promise<void>& finished) {
  if (index == replay.requests.size()) return finished.set_value();
  aws::Request request = replay.requests[index];
  request.sink = replay.sink;
  runtime.send(std::move(request), replay.sink->stop.get_token(), [&, index](Result<aws::Response> reply) {
    if (!reply && !replay.sink->stop.stop_requested())
      return finished.set_exception(std::make_exception_ptr(reply.error()));
    send_from(runtime, replay, index + 1, finished);
  });
}

void send_all(aws::Runtime& runtime, const std::vector<Replay>& replays) {
  std::vector<std::promise<void>> finished(replays.size());
  std::vector<std::future<void>> results;
  results.reserve(replays.size());
  for (std::size_t i = 0; i < replays.size(); ++i) {
    results.push_back(finished[i].get_future());
    send_from(runtime, replays[i], 0, finished[i]);
  }
  for (const auto& result : results) result.wait();
  for (auto& result : results) result.get();
}

// A subscription has no end, so it is cut just short of the bytes that polling the shard takes.
void turn_into_subscriptions(const Client& client, const Job& job, std::vector<Replay>& replays) {
  send_all(*client.runtime(), replays);
  std::promise<Result<StreamConsumer>> registered;
  kinesis::Calls{client.runtime()}.register_consumer(client.describe_stream(job.text("stream")).arn,
                                                     job.text("group"),
                                                     [&](auto result) { registered.set_value(result); });
  const std::string arn = registered.get_future().get().value().arn;
  for (Replay& replay : replays) {
    replay.sink->enough = std::exchange(replay.sink->bytes, 0) / 1000 * 995;
    const Json body = Json::object({{"ConsumerARN", arn},
                                    {"ShardId", replay.shard_id},
                                    {"StartingPosition", Json::object({{"Type", "TRIM_HORIZON"}})}});
    replay.requests = {
        {.operation = "SubscribeToShard", .resource = arn, .body = body.dump(), .idle_limit = 30s}};
  }
}

// One pass over the corpus, in requests as full as the producer makes them.
std::vector<std::string> encode_corpus(const std::string& stream, const std::vector<std::string>& payloads) {
  constexpr std::size_t most_entries = 500;
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  std::vector<std::string> keys(payloads.size());
  std::vector<std::string> bodies;
  for (std::size_t next = 0; next < payloads.size();) {
    std::vector<PutEntry> entries;
    for (std::size_t bytes = 0; next < payloads.size() && entries.size() < most_entries && bytes < most_bytes;
         bytes += payloads[next++].size()) {
      keys[next] = std::to_string(10'000 + next);
      entries.push_back({.data = payloads[next], .partition_key = keys[next]});
    }
    bodies.push_back(kinesis::write_put_request(stream, entries).value());
  }
  return bodies;
}

}  // namespace

void read_floor(const Client& client, const Job& job) {
  const std::string& stream = job.text("stream");
  Tally tally;
  std::vector<Replay> replays;
  for (const Shard& shard : client.list_shards(stream))
    replays.push_back(rehearse(client, stream, shard.id, tally));
  if (job.has("fan_out")) turn_into_subscriptions(client, job, replays);
  mark("ready");
  send_all(*client.runtime(), replays);
  mark(tally.done());
}

void write_floor(const Client& client, const Job& job) {
  constexpr int most_in_flight = 4;
  const std::vector<std::string> payloads = job.payloads();
  const std::vector<std::string> bodies = encode_corpus(job.text("stream"), payloads);
  const std::uint64_t passes = job.number("count") / payloads.size();
  std::counting_semaphore<> slots{most_in_flight};
  mark("ready");
  for (std::uint64_t index = 0; index < passes * bodies.size(); ++index) {
    slots.acquire();
    // The harness reads the stream back, which shows any failure.
    client.runtime()->send({.operation = "PutRecords",
                            .resource = job.text("stream"),
                            .body = bodies[index % bodies.size()],
                            .sink = std::make_shared<Discard>()},
                           {}, [&](const Result<aws::Response>&) { slots.release(); });
  }
  for (int slot = 0; slot < most_in_flight; ++slot) slots.acquire();
  mark(Tally{.count = passes * payloads.size()}.done());
}

}  // namespace weir::bench
