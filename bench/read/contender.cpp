// weir as a contender: its Consumer and Producer, or with the argument "floor" only its transport.

#include <thread>

#include "read/job.hpp"
#include "weir/consumer.hpp"
#include "weir/producer.hpp"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

Consumer join(const Client& client, const Job& job) {
  ConsumerOptions options{.streams = {job.text("stream")}, .group = job.text("group")};
  options.reading.fan_out.enabled = job.has("fan_out");
  if (job.has("gzip")) options.reading.payload.compression = Compression::gzip;
  if (job.has("paced")) {
    const std::chrono::milliseconds interval{job.number("poll")};
    options.reading.poll = {.busy_interval = interval, .idle_interval = interval};
  }
  return {client, std::move(options)};
}

void read(const Client& client, const Job& job) {
  if (job.text("do") == "read") mark("ready");
  Consumer consumer = join(client, job);
  Tally tally;
  for (const std::uint64_t count = job.number("count"); tally.count < count;) {
    Batch batch = consumer.next().value();
    tally.touch(batch.records());
    batch.ack();
  }
  mark(tally.done());
}

void follow(const Client& client, const Job& job) {
  Consumer consumer = join(client, job);
  const auto calls = [&] { return consumer.statistics().reading.total.calls; };
  // Each shard's first call is for its iterator.
  while (calls() < job.number("settle") + job.number("shards")) consumer.next_for(200ms);
  const std::uint64_t before = calls();
  mark("ready");
  consumer.next_for(std::chrono::seconds{job.number("seconds")});
  mark(Tally{.count = calls() - before}.done());
}

void watch(const Client& client, const Job& job) {
  Consumer consumer = join(client, job);
  while (auto batch = consumer.next()) {
    say(batch->shard_id());
    batch->ack();
  }
}

void write(const Client& client, const Job& job) {
  const std::vector<std::string> payloads = job.payloads();
  const std::uint64_t count = job.number("count");
  const std::uint64_t threads = job.number("threads");
  Producer producer{client,
                    {.stream = job.text("stream"),
                     .aggregate = job.has("aggregate"),
                     .compression = job.has("gzip") ? Compression::gzip : Compression::none}};
  mark("ready");
  std::vector<std::jthread> writers;
  writers.reserve(threads);
  for (std::uint64_t first = 0; first < threads; ++first) {
    writers.emplace_back([&, first] {
      for (std::uint64_t index = first; index < count; index += threads)
        producer.put(std::to_string(index), payloads[index % payloads.size()]);
    });
  }
  writers.clear();
  mark(Tally{.count = producer.flush(120s).stored}.done());
}

void serve(bool floor) {
  using Runners = std::map<std::string, void (*)(const Client&, const Job&)>;
  const Runners runners =
      floor
          ? Runners{{"read", read_floor}, {"write", write_floor}}
          : Runners{{"read", read}, {"start", read}, {"follow", follow}, {"watch", watch}, {"write", write}};
  const Client client;
  for (std::string line; std::getline(std::cin, line); say("idle")) {
    const Job job{line};
    runners.at(job.text("do"))(client, job);
  }
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) try {
  weir::bench::serve(argc > 1 && std::string_view{argv[1]} == "floor");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
