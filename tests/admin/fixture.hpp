#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"
#include "store/blocking_store.hpp"
#include "store/fixtures.hpp"
#include "weir/consumer.hpp"
#include "weir/group_admin.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::test {

using Words = std::vector<std::string>;

inline std::string shard(int number) { return cat("shardId-00000000000", number); }

// Group "billing" on the one-shard stream "orders".
class GroupFixture : public testing::Test {
 protected:
  explicit GroupFixture(std::string dynamodb_url = "http://127.0.0.1:1")
      : client{{.region = "us-east-1",
                .credentials = Credentials{"test", "test"},
                .endpoint = kinesis.endpoint(),
                .dynamodb = {.endpoint = std::move(dynamodb_url)}}} {}

  GroupTarget target(Words streams = {}) const {
    return {"billing", sqlite_store(directory.path() / "leases.db"), std::move(streams), 300ms};
  }

  store::BlockingStore table() const {
    store::BlockingStore opened{target().store};
    opened.open("billing", true);
    return opened;
  }

  ConsumerOptions worker(Words streams = {"orders"}) const {
    return {.streams = std::move(streams),
            .group = "billing",
            .store = target().store,
            .leases = {.scan_interval = 50ms}};
  }

  // Runs a worker until it has read all that there is.
  Words consume(Words streams = {"orders"}) const {
    ConsumerOptions options = worker(std::move(streams));
    options.reading.until_now = true;
    Consumer consumer{client, std::move(options)};
    Words seen;
    while (auto batch = consumer.next()) {
      for (const Record& record : *batch) seen.emplace_back(record.data());
      batch->ack();
    }
    return seen;
  }

  // To the shard that has the lowest keys. Returns the sequence number.
  std::string put(std::string_view data, const std::string& stream = "orders") {
    return kinesis.put(stream, "key", data, HashKey{}).sequence_number;
  }

  static void expect_refusal(std::string_view wanted, const std::function<void()>& action) {
    const Error error = error_of(action);
    EXPECT_TRUE(error.cause().contains(wanted)) << error.what();
  }

  TempDirectory directory;
  LocalKinesis kinesis{{.streams = {{"orders", 1}}}};
  Client client;
};

}  // namespace weir::test
