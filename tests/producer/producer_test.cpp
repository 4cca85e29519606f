// The public Producer, with real threads and sockets.
#include "weir/producer.hpp"

#include <gtest/gtest.h>

#include <map>
#include <thread>

#include "base/text.hpp"
#include "base/time.hpp"
#include "codec/samples.hpp"
#include "payload/decoder.hpp"
#include "payload/pointer.hpp"
#include "support/servers.hpp"
#include "weir/local_kinesis.hpp"
#include "weir/s3.hpp"

namespace weir::test {
namespace {

constexpr auto patience = 2min;

Client quiet_client(const std::string& endpoint) {
  return Client{{.endpoint = endpoint, .log = [](const LogEntry&) {}}};
}

// Keys and payloads, with parents first, read through the real read path.
std::vector<std::pair<std::string, std::string>> read_all(const Client& client, const std::string& stream,
                                                          const PayloadOptions& payloads = {}) {
  std::vector<std::pair<std::string, std::string>> all;
  for (const Shard& shard : client.list_shards(stream)) {
    for (std::string next = client.get_iterator(stream, shard.id, Position::oldest()); !next.empty();) {
      const Page page = client.get_records(stream, next, 10'000, {.shard_range = shard.range});
      const DecodedRecords decoded = PayloadDecoder{payloads, client}.decode(page.records, SIZE_MAX).value();
      for (const Record& record : decoded.records) all.emplace_back(record.partition_key(), record.data());
      next = page.stored_records == 0 ? "" : page.next;
    }
  }
  return all;
}

// Four threads write 25 keys each, through a buffer that they fill many times.
void expect_threads_keep_key_order(const Client& client, ProducerOptions options,
                                   const std::function<void()>& midway) {
  constexpr int per_thread = 1000;
  int results = 0;
  options.max_buffered_bytes = 64 << 10;
  options.on_result = [&](const PutResult& result) { results += result.ok() ? 1 : 0; };
  Producer producer{client, options};
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 0; i < per_thread; ++i) {
        if (thread == 0 && i == per_thread / 2) midway();
        producer.put(cat(thread, "-", i % 25), cat(i / 25));
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(producer.close(patience).ok());
  EXPECT_EQ(results, 4 * per_thread);

  const auto records = read_all(client, options.stream, {options.compression});
  EXPECT_EQ(records.size(), 4U * per_thread);
  std::map<std::string, int> next_of_key;
  for (const auto& [key, data] : records) ASSERT_EQ(data, cat(next_of_key[key]++)) << key;
}

class ProducerTest : public testing::Test {
 protected:
  void stall_puts() {
    server.script({.kind = Fault::Kind::silence, .operation = "PutRecords", .times = Fault::always});
  }

  LocalKinesis server{{.streams = {{"s", 2}}}};
  Client client = quiet_client(server.endpoint());
};

TEST_F(ProducerTest, ThreadsKeepKeyOrderThroughThrottling) {
  server.script({.kind = Fault::Kind::partial_put, .skip = 3, .times = 2});
  expect_threads_keep_key_order(client, {.stream = "s", .compression = Compression::zstd}, [] {});
}

TEST_F(ProducerTest, ThreadsKeepKeyOrderInAggregatesThroughASplit) {
  expect_threads_keep_key_order(client, {.stream = "s", .aggregate = true},
                                [&] { server.split("s", "shardId-000000000000"); });
}

TEST(ProducerOnKinesalite, CreatesTheStreamAndKeepsKeyOrder) {
  const ThirdPartyServer server{"kinesalite"};
  const Client client = quiet_client(server.url());
  expect_threads_keep_key_order(
      client, {.stream = "made", .aggregate = true, .create = StreamSettings{.shards = 3}}, [] {});
  EXPECT_EQ(client.list_shards("made").size(), 3U);
}

TEST_F(ProducerTest, SetsUpAnOnDemandStreamOnRequest) {
  const StreamSettings settings{
      .shards = std::nullopt, .retention = 48h, .kms_key = "alias/aws/kinesis", .tags = {{"team", "a"}}};
  Producer producer{client, {.stream = "new", .create = settings}};
  const PutResult result = producer.put_future({.partition_key = "k", .data = "x", .tag = 7}).get();
  EXPECT_EQ(result.sequence_number, server.records("new").at(0).sequence_number);
  EXPECT_EQ(result.tag, 7U);
  const StreamInfo info = client.describe_stream("new");
  EXPECT_TRUE(info.on_demand);
  EXPECT_EQ(info.retention, 48h);
  EXPECT_EQ(info.kms_key, settings.kms_key);
  EXPECT_EQ(client.list_tags("new"), settings.tags);
}

TEST_F(ProducerTest, RefusesAMissingStreamAndBadOptionsAtTheStart) {
  const Error missing = error_of([&] { Producer{client, {.stream = "typo"}}; });
  EXPECT_EQ(missing.code(), ErrorCode::not_found);
  EXPECT_EQ(missing.resource(), "typo");
  EXPECT_EQ(client.list_streams().size(), 1U);
  EXPECT_TRUE(error_of([&] { Producer{client, {.stream = "s", .max_requests = 0}}; })
                  .cause()
                  .contains("max_requests"));
  EXPECT_EQ(Producer(client, {}).put_future({"k", "x"}).get().error->code(), ErrorCode::invalid_argument);
}

TEST_F(ProducerTest, AFullBufferRefusesOrWaitsUntilStoppedOrClosed) {
  Producer producer{client, {.stream = "s", .max_buffered_bytes = 10'000}};
  stall_puts();
  const std::string data(1000, 'x');
  std::uint64_t accepted = 0;
  while (producer.try_put({"", data})) ++accepted;
  EXPECT_LE(producer.stats().buffered_bytes, 10'000U);

  std::stop_source stop;
  auto stopped =
      std::async([&] { return error_of([&] { producer.put({"", data}, {}, stop.get_token()); }); });
  auto waiting = std::async([&] { return error_of([&] { producer.put("", data); }); });
  EXPECT_EQ(producer.flush(50ms).pending, accepted);
  stop.request_stop();
  EXPECT_EQ(stopped.get().code(), ErrorCode::cancelled);
  const FlushResult closed = producer.close(0ms);
  EXPECT_EQ(waiting.get().cause(), "the producer is closed");
  EXPECT_EQ(closed.pending, 0U);
  EXPECT_EQ(closed.failed + closed.maybe_stored, accepted);
  EXPECT_EQ(producer.close(0ms).maybe_stored, closed.maybe_stored);
}

TEST(ProducerWithADeadEndpoint, GivesEveryRecordOneResult) {
  std::optional<LocalKinesis> server{LocalKinesisOptions{.streams = {{"s", 1}}}};
  Producer producer{quiet_client(server->endpoint()), {.stream = "s", .record_lifetime = 500ms}};
  server.reset();
  std::vector<int> results(100);
  for (int& count : results)
    producer.put("", "x", [&count](const PutResult& result) { count += result.error ? 1 : 100; });
  const FlushResult flushed = producer.flush(patience);
  EXPECT_EQ(flushed.failed + flushed.maybe_stored, 100U);
  EXPECT_TRUE(flushed.error->cause().starts_with("not stored within 500ms"));
  producer.close(0ms);
  EXPECT_EQ(results, std::vector(100, 1));
}

TEST_F(ProducerTest, ACallbackMayPutIntoAFullBufferAndThrowButNotFlush) {
  Producer producer{client, {.stream = "s", .linger = 0ms, .max_buffered_bytes = 1500}};
  const std::string data(1000, 'x');
  std::promise<Error> flush_error;
  producer.put("k", data, [&](const PutResult&) {
    for (int i = 0; i < 3; ++i) producer.put("k", data);
    flush_error.set_value(error_of([&] { producer.flush(1s); }));
    throw std::runtime_error{"the application's own"};
  });
  EXPECT_EQ(flush_error.get_future().get().code(), ErrorCode::invalid_argument);
  EXPECT_EQ(producer.close(patience).stored, 4U);
}

TEST_F(ProducerTest, TheDestructorSendsWhatIsLingering) {
  Producer{client, {.stream = "s", .linger = 1h}}.put("k", "x");
  EXPECT_EQ(server.records("s").size(), 1U);
}

TEST_F(ProducerTest, BinaryDataFailsAloneUnderLzUtf8) {
  Producer producer{client, {.stream = "s", .compression = Compression::lz_utf8}};
  EXPECT_TRUE(producer.put_future({"k", "\xFF"}).get().error->cause().contains("UTF-8"));
  EXPECT_TRUE(producer.put_future({"k", "text"}).get().ok());
}

TEST_F(ProducerTest, LargeBinaryPayloadsTravelThroughS3InOrder) {
  const ThirdPartyServer moto{"moto"};
  const Client both{{.endpoint = server.endpoint(), .s3 = {moto.url()}}};
  std::uint64_t seed = 1;
  std::vector<std::pair<std::string, std::string>> written{
      {"k", "small"},
      {"k", random_bytes(2 << 20, seed)},
      {"k", std::string(2 << 20, 'z')},
      {"k", write_pointer({"large", "not-ours"}, "", "", {})}};
  for (int i = 0; i < 6; ++i) written.emplace_back("k", random_bytes(next_random(seed) % 20'000, seed));
  const LargePayloadOptions large{.bucket = "large",
                                  .prefix = "a b/é/",
                                  .threshold_bytes = 10'000,
                                  .create_bucket = true,
                                  .expire_after_days = 8};
  Producer producer{
      both, {.stream = "s", .aggregate = true, .compression = Compression::gzip, .large_payloads = large}};
  for (const auto& [key, data] : written) producer.put(key, data);
  EXPECT_TRUE(producer.close(patience).ok());
  EXPECT_LT(server.counts("PutRecords").bytes, 80'000U);
  EXPECT_TRUE(read_all(both, "s", {Compression::gzip, {"large"}}) == written);

  const auto pointers = read_all(both, "s", {Compression::gzip});
  const S3Location object = read_pointer(pointers.at(1).second).value();
  EXPECT_TRUE(object.key.starts_with("a b/é/s-"));
  const std::vector records{Record{{.data = pointers[1].second}}};
  const auto fault_within = [&](std::size_t limit) {
    return PayloadDecoder({Compression::none, {"large"}, limit}, both)
        .decode(records, 0)
        .value()
        .records[0]
        .fault();
  };
  EXPECT_EQ(fault_within(1 << 20), RecordFault::too_large);
  S3{both}.remove(object);
  EXPECT_EQ(fault_within(4 << 20), RecordFault::pointer_not_found);
}

}  // namespace
}  // namespace weir::test
