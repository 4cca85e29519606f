// The public Reader, with its threads, against real servers.
#include <algorithm>
#include <atomic>
#include <ctime>
#include <map>
#include <mutex>
#include <thread>

#include "aws/runtime.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "reader/rig.hpp"
#include "support/servers.hpp"
#include "weir/reader.hpp"

namespace weir::test {
namespace {

constexpr auto patience = 60s;

Texts read(Reader& reader, std::size_t records = SIZE_MAX) {
  Texts texts;
  while (texts.size() < records) {
    std::optional<Batch> batch = reader.next_for(patience);
    if (!batch) break;
    std::ranges::move(texts_of(batch->records()), std::back_inserter(texts));
    batch->ack();
  }
  return texts;
}

ErrorCode code_thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  throw std::logic_error{"nothing was thrown"};
}

class Local : public testing::TestWithParam<bool> {
 protected:
  void put(const Texts& texts) {
    for (const std::string& text : texts) server.put("s", "key", text);
  }

  LocalKinesis server{{.streams = {{"s"}}, .heartbeat = 100ms, .max_http2_streams = 5}};
  Client client{{.endpoint = server.endpoint()}};
  ReaderOptions options{.streams = {"s"}, .reading = {.fan_out = {.enabled = GetParam()}}};
};
WEIR_IN_BOTH_MODES(Local);

TEST_P(Local, ReadsThroughASplitUpToNowAndLeavesNoRegistration) {
  put(numbered(1, 3));
  server.split("s", shard0);
  put({aggregate_of(numbered(4, 6))});
  options.reading.until_now = true;
  Reader reader{client, options};
  EXPECT_EQ(read(reader), numbered(1, 6));
  EXPECT_TRUE(reader.finished());

  reader.close();
  EXPECT_EQ(client.describe_stream("s").consumers, 0U);
  EXPECT_EQ(reader.statistics().total.acknowledged, 6U);
  EXPECT_EQ(reader.snapshot().streams.at("s").shards.at(shard0).position, Position::shard_end());
  EXPECT_EQ(code_thrown_by([&] { reader.pause("s", shard0); }), ErrorCode::closed);
}

TEST_P(Local, WaitingWithNoTimeoutSleeps) {
  const auto thread_cpu = [] {
    timespec spent{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return std::chrono::seconds{spent.tv_sec} + std::chrono::nanoseconds{spent.tv_nsec};
  };
  Reader reader{client, options};
  std::stop_source stop;
  const std::jthread stopper{[&] {
    std::this_thread::sleep_for(1s);
    stop.request_stop();
  }};
  const auto before = thread_cpu();
  EXPECT_FALSE(reader.next(stop.get_token()));
  EXPECT_LT(thread_cpu() - before, 100ms);
}

TEST_P(Local, BatchesAndTokensSettleAsTheyAreUsedAndOutliveTheReader) {
  put(numbered(1, 8));
  std::optional<Reader> reader{std::in_place, client, options};
  reader->next()->ack_first(2);

  std::optional<Batch> batch = reader->next();
  EXPECT_EQ(texts_of(batch->records()), numbered(3, 8));
  EXPECT_EQ(batch->attempt(), 2);
  batch->keep_first(3);
  AckToken token = batch->defer();
  EXPECT_EQ(code_thrown_by([&] { batch->keep_first(1); }), ErrorCode::invalid_argument);
  token.ack_through(position_after((*batch)[0]));
  EXPECT_TRUE(token);
  batch = reader->next();
  EXPECT_EQ(texts_of(batch->records()), numbered(6, 8));
  batch->ack();
  std::jthread{[dropped = std::move(token)] {}}.join();

  batch = reader->next();
  reader.reset();
  EXPECT_EQ(texts_of(batch->records()), numbered(4, 8));
  EXPECT_EQ(batch->shard_id(), shard0);
  batch->ack();
}

TEST_P(Local, StopTimeoutAndCloseEachEndAWait) {
  Reader reader{client, options};
  EXPECT_FALSE(reader.next_for(0ms));
  EXPECT_FALSE(reader.next_for(10ms));
  std::jthread stopped{[&](const std::stop_token& stop) { EXPECT_FALSE(reader.next(stop)); }};
  stopped.request_stop();
  stopped.join();
  const std::jthread waiter{[&] { EXPECT_FALSE(reader.next_for(std::chrono::milliseconds::max())); }};
  reader.close();
  EXPECT_FALSE(reader.finished());
}

TEST_P(Local, StartFailsWithATypedErrorOrOnAStopRequest) {
  options.streams = {"s", "missing"};
  EXPECT_EQ(code_thrown_by([&] { Reader{client, options}; }), ErrorCode::not_found);

  server.script({.kind = Fault::Kind::silence, .operation = "ListShards", .times = Fault::always});
  options.streams = {"s"};
  const std::jthread starter{[&](const std::stop_token& stop) {
    EXPECT_EQ(code_thrown_by([&] { Reader{client, options, stop}; }), ErrorCode::cancelled);
  }};
}

TEST_P(Local, DeletedStreamThrowsUntilItIsRemoved) {
  server.create_stream("t");
  Reader reader{client, options};
  reader.add_stream("t");
  server.delete_stream("t");
  EXPECT_EQ(code_thrown_by([&] { reader.next_for(patience); }), ErrorCode::not_found);
  EXPECT_FALSE(reader.health().healthy());
  reader.remove_stream("t");
  put({"r1"});
  EXPECT_EQ(read(reader, 1), Texts{"r1"});
}

// Twelve shards also need three HTTP/2 connections on this server.
TEST_P(Local, ThreadsShareManyShardsInOrderThroughPausesAndBrokenConnections) {
  server.create_stream("wide", 12);
  constexpr int total = 3000;
  for (int i = 0; i < total; ++i) server.put("wide", cat(i % 50), cat(i / 50, std::string(500, ' ')));
  options.streams = {"wide"};
  options.reading.count = total;
  options.reading.max_buffer_bytes = 300'000;
  options.reading.batch.max_records = 20;
  Reader reader{client, options};

  std::mutex mutex;
  std::map<std::string, int> expected;
  std::atomic<int> batches = 0;
  const auto work = [&] {
    while (std::optional<Batch> batch = reader.next_for(patience)) {
      const int number = ++batches;
      if (number == 10) server.drop_connections();
      if (number % 60 == 0) {
        reader.pause("wide", batch->shard_id());
        reader.resume("wide", batch->shard_id());
      }
      const std::scoped_lock lock{mutex};
      for (const Record& record : *batch) {
        EXPECT_EQ(std::stoi(std::string{record.data()}), expected[std::string{record.partition_key()}]++);
      }
      batch->ack();
    }
  };
  std::array{std::jthread{work}, std::jthread{work}, std::jthread{work}};
  EXPECT_TRUE(reader.finished());
  EXPECT_EQ(reader.statistics().total.records, total);
}

TEST_P(Local, DecompressedBatchesStayWithinTheirByteLimit) {
  for (int i = 0; i < 6; ++i) put({compress(Compression::zstd, std::string(100'000, 'x'))});
  put({"not compressed"});
  options.reading.payload.compression = Compression::zstd;
  options.reading.batch.max_bytes = 200'000;
  Reader reader{client, options};
  for (int i = 0; i < 3; ++i) {
    Batch batch = reader.next().value();
    ASSERT_EQ(batch.size(), 2U);
    EXPECT_EQ(batch[1].data().size(), 100'000U);
    EXPECT_GE(reader.statistics().memory_bytes, 200'000U);
    batch.ack();
  }
  EXPECT_EQ(reader.next().value()[0].fault(), RecordFault::bad_compression);
}

TEST_P(Local, ReadsThroughAProxy) {
  const Certificate certificate;
  LocalKinesis secure{{.streams = {{"s"}},
                       .tls_certificate_file = certificate.certificate_file(),
                       .tls_key_file = certificate.key_file()}};
  secure.put("s", "key", "r1");
  // Nothing listens on the endpoint's port, so only the proxy can reach the server.
  Process proxy{{"node", source_path("tests/reader/tunnel.js"), cat(secure.port())}};
  Reader reader{Client{{.endpoint = "https://127.0.0.1:1",
                        .proxy = proxy.read_line().value(),
                        .ca_bundle = certificate.certificate_file()}},
                options};
  EXPECT_EQ(read(reader, 1), Texts{"r1"});
}

TEST(Subscriptions, EachSmallRecordArrivesWithoutWaitingForAnother) {
  LocalKinesis server{{.streams = {{"s"}}, .heartbeat = 1h}};
  Reader reader{Client{{.endpoint = server.endpoint()}},
                {.streams = {"s"}, .reading = {.fan_out = {.enabled = true, .idle_limit = 1h}}}};
  for (const std::string& text : numbered(1, 20)) {
    server.put("s", "key", text);
    ASSERT_EQ(read(reader, 1), Texts{text});
  }
  EXPECT_EQ(server.counts("SubscribeToShard").calls, 1U);
}

TEST(Listings, EveryPageIsReadThoughOneIsThrottled) {
  LocalKinesis server{{.streams = {{"s", 1005}}}};
  server.script({.kind = Fault::Kind::throttle, .operation = "ListShards", .skip = 1});
  const Shard last = server.shards("s").back();
  server.put("s", "key", "r1", last.range->first);
  Reader reader{Client{{.endpoint = server.endpoint()}}, {.streams = {"s"}, .shards = {last.id}}};
  EXPECT_EQ(read(reader, 1), Texts{"r1"});
  EXPECT_EQ(server.counts("ListShards").throttled_calls, 1U);
}

class ThirdParty : public testing::TestWithParam<std::string> {
 protected:
  void put(const Texts& texts) {
    for (const std::string& text : texts) client.put_record("s", {text, "key"});
  }

  ThirdPartyServer server{GetParam()};
  Client client{{.endpoint = server.url()}};
};
INSTANTIATE_TEST_SUITE_P(, ThirdParty, testing::Values("kinesis-local", "kinesalite"),
                         [](const auto& server) {
                           return server.index == 0 ? "KinesisLocal" : "Kinesalite";
                         });

TEST_P(ThirdParty, ReadsThroughASplitAndAMergeLiveAndAfterwards) {
  client.create_stream("s");
  Reader live{client, {.streams = {"s"}, .start = Position::latest()}};
  Reader idle{client, {.streams = {"s"}, .start = Position::latest(), .reading = {.until_now = true}}};
  EXPECT_EQ(read(idle), Texts{});
  EXPECT_TRUE(idle.finished());
  put(numbered(1, 5));
  client.split_shard("s", shard0);
  put(numbered(6, 10));
  EXPECT_EQ(read(live, 10), numbered(1, 10));
  const Snapshot snapshot = live.snapshot();
  client.merge_shards("s", shard1, "shardId-000000000002");
  put(numbered(11, 15));
  EXPECT_EQ(read(live, 5), numbered(11, 15));

  // kinesalite stamps the first records of a new shard up to a second ahead, which is after "now".
  std::this_thread::sleep_for(1100ms);

  // Small pages show that a lag of 0 is not taken for the end.
  const ReadOptions up_to_now{.until_now = true, .poll = {.page_limit = 2}};
  Reader replay{client, {.streams = {"s"}, .reading = up_to_now}};
  Reader resumed{client, {.streams = {"s"}, .restore = snapshot, .reading = up_to_now}};
  EXPECT_EQ(read(replay), numbered(1, 15));
  EXPECT_EQ(read(resumed), numbered(11, 15));
  EXPECT_TRUE(replay.finished() && resumed.finished());
  EXPECT_EQ(resumed.statistics().total.retention_gaps, 0U);
}

TEST(DynamoDbStreams, ChangesFromMotoArriveAsJsonAndResume) {
  const ThirdPartyServer moto{"moto"};
  const Client client{{.endpoint = moto.url()}};
  const auto call = [&](const std::string& operation, std::string_view body) {
    value_or_throw(wait_for<Json>([&](Callback<Json> done) {
      client.runtime()->call(aws::Service::dynamodb, operation, "items", *Json::parse(body), {},
                             std::move(done));
    }));
  };
  const auto changes = [](Reader& reader) {
    Texts texts;
    while (std::optional<Batch> batch = reader.next_for(patience)) {
      for (const Record& record : *batch) {
        const Json change = value_or_throw(Json::parse(record.data()));
        texts.push_back(cat(change["eventName"].text(), " ", change["dynamodb"]["Keys"]["id"]["S"].text()));
      }
      batch->ack();
    }
    EXPECT_TRUE(reader.finished());
    return texts;
  };
  call("CreateTable", R"({"TableName":"items","BillingMode":"PAY_PER_REQUEST",
      "KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],
      "AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],
      "StreamSpecification":{"StreamEnabled":true,"StreamViewType":"NEW_IMAGE"}})");
  Reader live{client, {.streams = {"dynamodb:items"}, .start = Position::latest(), .reading = {.count = 2}}};
  call("PutItem", R"({"TableName":"items","Item":{"id":{"S":"a"}}})");
  call("PutItem", R"({"TableName":"items","Item":{"id":{"S":"b"}}})");
  EXPECT_EQ(changes(live), (Texts{"INSERT a", "INSERT b"}));

  call("DeleteItem", R"({"TableName":"items","Key":{"id":{"S":"a"}}})");
  Reader resumed{client,
                 {.streams = {"dynamodb:items"}, .restore = live.snapshot(), .reading = {.until_now = true}}};
  EXPECT_EQ(changes(resumed), Texts{"REMOVE a"});
}

}  // namespace
}  // namespace weir::test
