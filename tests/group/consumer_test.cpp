#include "weir/consumer.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "base/time.hpp"
#include "store/blocking_store.hpp"
#include "support/servers.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::test {
namespace {

using Texts = std::vector<std::string>;
using Event = ShardEvent::Kind;

template <class Action>
std::optional<ErrorCode> code_thrown_by(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

// What handlers on several threads have seen.
template <class Item>
class Seen {
 public:
  void add(Item item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(std::move(item));
  }
  std::vector<Item> all() const {
    const std::scoped_lock lock{mutex_};
    return items_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Item> items_;
};

class ConsumerTest : public testing::Test {
 protected:
  std::shared_ptr<LeaseStore> new_store() const { return sqlite_store(directory.path() / "leases.db"); }

  // The lease is long, so that a busy machine cannot make it lapse.
  ConsumerOptions options(std::optional<std::uint64_t> count = {}) const {
    return {.streams = {"orders"},
            .group = "billing",
            .store = new_store(),
            .reading = {.count = count, .poll = {.idle_interval = 20ms}, .redelivery = {1ms, 5ms}},
            .leases = {.period = 120s, .scan_interval = 50ms}};
  }

  void put(int first, int last) {
    for (int number = first; number <= last; ++number) server.put("orders", "key", cat("r", number));
  }

  Lease row() const {
    const store::BlockingStore table{new_store()};
    table.open("billing", false);
    return table.get("shardId-000000000000").value();
  }

  static Texts drain(Consumer& consumer) {
    Texts texts;
    while (auto batch = consumer.next()) {
      for (const Record& record : *batch) texts.emplace_back(record.data());
      batch->ack();
    }
    return texts;
  }

  void share_through_a_split_and_an_exit(const Client& through,
                                         const std::function<ConsumerOptions()>& make_options);

  TempDirectory directory;
  LocalKinesis server{{.streams = {{"orders", 1}}}};
  Seen<std::string> log;
  Client client{{.endpoint = server.endpoint(),
                 .log = [this](const LogEntry& entry) { log.add(std::string{entry.message}); }}};
};

TEST_F(ConsumerTest, ResumesAfterWhatItsDestructorStored) {
  put(1, 5);
  {
    Consumer consumer{client, options(3)};
    EXPECT_TRUE(consumer.ready());
    EXPECT_EQ(drain(consumer), (Texts{"r1", "r2", "r3"}));
    EXPECT_TRUE(consumer.finished());
  }
  EXPECT_EQ(row().owner, "");
  ConsumerOptions bounded = options();
  bounded.reading.until_now = true;
  Consumer consumer{client, bounded};
  EXPECT_EQ(drain(consumer), (Texts{"r4", "r5"}));
}

TEST_F(ConsumerTest, RetriesAHandlerThatThrowsAndCheckpointsNothingPastIt) {
  put(1, 10);
  ConsumerOptions single = options(10);
  single.reading.batch.max_records = 1;
  Consumer consumer{client, single};
  Texts done;
  int failures = 0;
  consumer.run([&](const Batch& batch) {
    if (batch[0].data() == "r3" && failures < 4) {
      EXPECT_EQ(batch.attempt(), ++failures);
      consumer.checkpoint();
      EXPECT_EQ(row().checkpoint, server.records("orders")[1].sequence_number);
      throw std::runtime_error{"the database is down"};
    }
    done.emplace_back(batch[0].data());
  });
  EXPECT_EQ(done, (Texts{"r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10"}));
  EXPECT_EQ(consumer.statistics().group.total.handler_failures, 4U);
  EXPECT_EQ(consumer.statistics().group.total.dead_letters, 0U);
  EXPECT_TRUE(std::ranges::any_of(log.all(),
                                  [](const std::string& line) { return line.contains("database is down"); }));
}

TEST_F(ConsumerTest, CanStopAtAHandlerThatThrows) {
  put(1, 3);
  Consumer consumer{client, options()};
  EXPECT_THROW(
      consumer.run([](const Batch&) { throw std::out_of_range{"no"}; }, {.on_failure = FailurePolicy::stop}),
      std::out_of_range);
  EXPECT_TRUE(consumer.close().clean());
  EXPECT_EQ(row().checkpoint, "TRIM_HORIZON");
}

TEST_F(ConsumerTest, CanSetAsideOnlyTheRecordsThatFail) {
  put(1, 100);
  Consumer consumer{client, options(100)};
  Texts outcomes;
  int calls = 0;
  bool letter_box_is_down = true;
  const auto handler = [&](const Batch& batch) {
    ++calls;
    for (const Record& record : batch) {
      if (record.data() == "r1" || record.data() == "r37") throw std::invalid_argument{"poison"};
    }
    for (const Record& record : batch) outcomes.emplace_back(record.data());
  };
  const auto dead_letter = [&](const Batch& batch, const std::exception_ptr& cause) {
    if (std::exchange(letter_box_is_down, false)) throw std::runtime_error{"full"};
    EXPECT_THROW(std::rethrow_exception(cause), std::invalid_argument);
    EXPECT_GE(batch.attempt(), 3);
    outcomes.push_back(cat("dead ", batch[0].data()));
  };
  consumer.run(handler, {.on_failure = FailurePolicy::dead_letter, .dead_letter = dead_letter});

  Texts expected;
  for (int number = 1; number <= 100; ++number)
    expected.push_back(cat(number == 1 || number == 37 ? "dead r" : "r", number));
  EXPECT_EQ(outcomes, expected);
  EXPECT_LT(calls, 80);
  EXPECT_EQ(consumer.statistics().group.total.dead_letters, 2U);
  EXPECT_EQ(code_thrown_by([&] { consumer.run(handler, {.on_failure = FailurePolicy::dead_letter}); }),
            ErrorCode::invalid_argument);
}

TEST_F(ConsumerTest, TakesAcknowledgementsFromOtherThreadsInAnyOrder) {
  put(1, 3);
  ConsumerOptions single = options();
  single.reading.batch.max_records = 1;
  Consumer consumer{client, single};
  std::vector<AckToken> tokens;
  while (tokens.size() < 3) tokens.push_back(consumer.next()->defer());
  std::jthread{[&] { tokens[2].ack(), tokens[0].ack(); }}.join();
  consumer.checkpoint();
  EXPECT_EQ(row().checkpoint, server.records("orders")[0].sequence_number);
  std::jthread{[&] { tokens[1].ack(); }}.join();
  consumer.checkpoint();
  EXPECT_EQ(row().checkpoint, server.records("orders")[2].sequence_number);
}

TEST_F(ConsumerTest, ShowsAPreparedCheckpointToTheNextOwner) {
  put(1, 3);
  PreparedCheckpoint prepared;
  {
    Consumer consumer{client, options()};
    const auto batch = consumer.next();
    prepared = {Position::after(std::string{(*batch)[1].sequence_number()}, 0), "file-7"};
    consumer.prepare(batch->tenure(), prepared);
    EXPECT_EQ(code_thrown_by([&] { consumer.prepare(batch->tenure() + 1, prepared); }),
              ErrorCode::lease_lost);
    EXPECT_EQ(code_thrown_by(
                  [&] { consumer.prepare(batch->tenure(), {prepared.position, std::string(70'000, 'x')}); }),
              ErrorCode::limit_exceeded);
  }
  Consumer consumer{client, options()};
  auto batch = consumer.next();
  EXPECT_EQ((*batch)[0].data(), "r1");
  EXPECT_EQ(consumer.held(batch->tenure())->prepared, prepared);
  batch->ack();
  consumer.checkpoint(batch->tenure());
  EXPECT_FALSE(row().pending);
}

TEST_F(ConsumerTest, LetsARevokedEventFinishDeferredWork) {
  put(1, 3);
  Seen<Event> events;
  std::mutex mutex;
  AckToken token;
  ConsumerOptions watched = options();
  watched.on_event = [&](const ShardEvent& event) {
    events.add(event.kind);
    const std::scoped_lock lock{mutex};
    if (event.kind == Event::revoked) token.ack();
  };
  Consumer consumer{client, watched};
  AckToken deferred = consumer.next()->defer();
  EXPECT_EQ(events.all(), std::vector{Event::assigned});
  {
    const std::scoped_lock lock{mutex};
    token = std::move(deferred);
  }
  EXPECT_TRUE(consumer.close().clean());
  EXPECT_EQ(events.all(), (std::vector{Event::assigned, Event::revoked, Event::released}));
  EXPECT_EQ(row().checkpoint, server.records("orders")[2].sequence_number);
}

TEST_F(ConsumerTest, FailsIfAnEventCallbackThrows) {
  put(1, 1);
  ConsumerOptions watched = options();
  watched.on_event = [](const ShardEvent&) { throw std::runtime_error{"no room for the shard"}; };
  Consumer consumer{client, watched};
  EXPECT_THROW(consumer.next(), Error);
  EXPECT_FALSE(consumer.ready());
  EXPECT_TRUE(eventually([&] { return row().owner.empty(); }));
}

TEST_F(ConsumerTest, DeliversEachRecordOnceWhenResumedFromTwoThreads) {
  Consumer consumer{client, options(50)};
  const std::string shard = consumer.owners().at(0).shard_id;
  consumer.pause("orders", shard);
  put(1, 50);
  EXPECT_FALSE(consumer.next_for(100ms));
  const std::jthread one{[&] { consumer.resume("orders", shard); }};
  const std::jthread other{[&] { consumer.resume("orders", shard); }};
  EXPECT_EQ(drain(consumer).size(), 50U);
  EXPECT_EQ(consumer.statistics().reading.total.records, 50U);
  EXPECT_EQ(code_thrown_by([&] { consumer.pause("orders", "shardId-9"); }), ErrorCode::not_found);
}

TEST_F(ConsumerTest, ClosesFromAnyThreadDuringAReadAndLeavesTheClientWorking) {
  server.script({.kind = Fault::Kind::silence, .operation = "GetRecords", .times = Fault::always});
  Consumer consumer{client, options()};
  auto waiting = std::async(std::launch::async, [&] { return consumer.next().has_value(); });
  ASSERT_TRUE(eventually([&] { return server.counts("GetRecords").calls > 0; }));
  auto also_closing = std::async(std::launch::async, [&] { return consumer.close(); });
  EXPECT_TRUE(consumer.close().clean());
  EXPECT_EQ(also_closing.get().shards.size(), 1U);
  EXPECT_FALSE(waiting.get());
  EXPECT_FALSE(consumer.ready());
  EXPECT_FALSE(client.put_record("orders", {"data", "key"}).error);
}

TEST_F(ConsumerTest, CanBeStoppedWhileItStarts) {
  server.script({.kind = Fault::Kind::silence, .operation = "ListShards", .times = Fault::always});
  std::stop_source stop;
  auto starting = std::async(std::launch::async, [&] {
    return code_thrown_by([&] { const Consumer consumer{client, options(), stop.get_token()}; });
  });
  ASSERT_TRUE(eventually([&] { return server.counts("ListShards").calls > 0; }));
  stop.request_stop();
  EXPECT_EQ(starting.get(), ErrorCode::cancelled);
  EXPECT_FALSE(std::filesystem::exists(directory.path() / "leases.db"));
}

TEST_F(ConsumerTest, ABatchMayOutliveIt) {
  put(1, 1);
  std::optional<Batch> batch;
  {
    Consumer consumer{client, options()};
    batch = consumer.next();
    EXPECT_FALSE(consumer.close(200ms).shards.at(0).drained);
  }
  EXPECT_EQ((*batch)[0].data(), "r1");
  batch->ack();
  EXPECT_EQ(row().checkpoint, "TRIM_HORIZON");
}

void ConsumerTest::share_through_a_split_and_an_exit(const Client& through,
                                                     const std::function<ConsumerOptions()>& make_options) {
  server.split("orders", "shardId-000000000000");
  Seen<std::pair<std::string, int>> seen;
  const auto handler = [&](const Batch& batch) {
    for (const Record& record : batch)
      seen.add({std::string{record.partition_key()}, parse_number<int>(record.data()).value()});
  };
  int rounds = 0;
  const auto write_until = [&](const std::function<bool()>& condition) {
    return eventually([&] {
      for (int key = 0; key < 16; ++key) server.put("orders", cat("key-", key), cat(rounds));
      ++rounds;
      return condition();
    });
  };
  const auto reads = [](const Consumer& consumer, std::size_t shards) {
    const ConsumerStatistics statistics = consumer.statistics();
    return statistics.group.held_shards == shards && statistics.reading.total.records > 0;
  };

  Consumer first{through, make_options()};
  const std::jthread first_run{[&](std::stop_token stop) { first.run(handler, {}, stop); }};
  ASSERT_TRUE(write_until([&] { return reads(first, 2); }));
  Consumer second{through, make_options()};
  const std::jthread second_run{[&](std::stop_token stop) { second.run(handler, {}, stop); }};
  ASSERT_TRUE(write_until([&] { return reads(first, 1) && reads(second, 1); }));
  server.split("orders", "shardId-000000000001");
  server.split("orders", "shardId-000000000002");
  ASSERT_TRUE(write_until([&] { return reads(first, 2) && reads(second, 2); }));
  EXPECT_TRUE(first.close().clean());
  ASSERT_TRUE(write_until([&] { return reads(second, 4); }));
  ASSERT_TRUE(eventually([&] { return std::ssize(seen.all()) >= std::ptrdiff_t{16} * rounds; }));

  std::map<std::string, int> next;
  for (const auto& [key, number] : seen.all()) ASSERT_EQ(number, next[key]++) << key;
}

TEST_F(ConsumerTest, TwoShareAStreamOnSqliteByFanOutWithNoRepeat) {
  share_through_a_split_and_an_exit(client, [this] {
    ConsumerOptions pushed = options();
    pushed.reading.fan_out.enabled = true;
    return pushed;
  });
}

TEST_F(ConsumerTest, TwoShareAStreamOnDynamoDbAtItsOwnEndpointWithNoRepeat) {
  const ThirdPartyServer dynalite{"dynalite"};
  const Client split_client{{.kinesis = {server.endpoint()}, .dynamodb = {dynalite.url()}}};
  share_through_a_split_and_an_exit(split_client, [this] {
    ConsumerOptions defaulted = options();
    defaulted.store = nullptr;
    return defaulted;
  });
}

}  // namespace
}  // namespace weir::test
