#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <sstream>

#include "base/text.hpp"
#include "base/time.hpp"
#include "support/paths.hpp"
#include "support/servers.hpp"
#include "weir/local_kinesis.hpp"
#include "weir/sink.hpp"

namespace weir {
namespace {

class FileSinkTest : public testing::Test {
 protected:
  struct Worker {
    explicit Worker(FileSink joined) : sink{std::move(joined)} {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { stop.request_stop(); }

    StopReport leave() {
      stop.request_stop();
      return report.get();
    }
    std::uint64_t taken() const { return sink.consumer().statistics().reading.total.records; }

    FileSink sink;
    std::stop_source stop;
    std::future<StopReport> report =
        std::async(std::launch::async, [this] { return sink.run(stop.get_token()); });
  };

  // No file is ever written for its age, so each test shows what else caused it.
  FileSink join(FileSinkOptions options = {}, ReadOptions reading = {}) {
    options.to = out_;
    options.max_wait = 24h;
    reading.poll.idle_interval = 50ms;
    return {client_,
            {.streams = {"orders"},
             .group = "archive",
             .store = sqlite_store(directory_.path() / "leases.db"),
             .reading = reading,
             .leases = {.period = 60s, .scan_interval = 50ms, .drain_timeout = 120s}},
            options};
  }

  void put(int count) {
    for (; count > 0; --count) {
      const std::string number = cat(100'000 + sent_.size());
      server_.put("orders", number, sent_.emplace_back(number));
    }
  }

  std::vector<std::string> written() const {
    std::vector<std::string> lines;
    for (const auto& entry : std::filesystem::directory_iterator{out_}) {
      if (entry.path().filename().native().starts_with('.')) continue;
      std::istringstream content{test::read_file(entry.path())};
      for (std::string line; std::getline(content, line);) lines.push_back(line);
    }
    std::ranges::sort(lines);
    return lines;
  }

  test::TempDirectory directory_;
  std::filesystem::path out_ = directory_.path() / "out";
  LocalKinesis server_{{.streams = {{"orders", 4}}}};
  Client client_{{.endpoint = server_.endpoint()}};
  std::vector<std::string> sent_;
};

TEST_F(FileSinkTest, AHandoverAndAStopWriteWhatIsHeld) {
  put(200);
  Worker first{join()};
  ASSERT_TRUE(test::eventually([&] { return first.sink.counters().records == 0 && first.taken() == 200; }));
  Worker second{join()};
  ASSERT_TRUE(test::eventually([&] { return second.sink.consumer().statistics().group.held_shards == 2; }));
  EXPECT_EQ(first.sink.counters().files, 2U);
  put(200);
  ASSERT_TRUE(test::eventually([&] { return first.taken() + second.taken() == 400; }));
  EXPECT_TRUE(first.leave().clean());
  EXPECT_TRUE(second.leave().clean());
  Worker last{join({}, {.until_now = true})};
  last.report.get();
  EXPECT_EQ(written(), sent_);
}

TEST_F(FileSinkTest, TheEndOfAShardWritesItsFileSoThatItsChildrenCanStart) {
  put(100);
  server_.split("orders", "shardId-000000000000");
  put(100);
  Worker worker{join()};
  ASSERT_TRUE(test::eventually([&] { return worker.taken() == 200; }));
  EXPECT_EQ(worker.sink.counters().files, 1U);
}

TEST_F(FileSinkTest, HoldsNoMoreThanItsBudget) {
  put(2000);
  Worker worker{join({.max_buffered_bytes = 700})};
  ASSERT_TRUE(test::eventually([&] { return worker.sink.counters().records >= 1900; }));
  worker.leave();
  EXPECT_TRUE(join({}, {.until_now = true}).run().clean());
  EXPECT_EQ(written(), sent_);
}

TEST_F(FileSinkTest, AFailedWriteIsThrownWhenRetryingIsOffAndLosesNothing) {
  put(50);
  FileSink sink = join({.max_file_bytes = 14, .retry = false});
  std::filesystem::remove(out_);
  directory_.write("out", "a file where the directory was");
  EXPECT_THROW(sink.run(), Error);
  std::filesystem::remove(out_);
  EXPECT_TRUE(join({}, {.until_now = true}).run().clean());
  EXPECT_EQ(written(), sent_);
}

}  // namespace
}  // namespace weir
