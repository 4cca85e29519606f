// An application's own GoogleTest: a Kinesis in the test's process, and a fault to go with it.
#include <gtest/gtest.h>

#include <weir/client.hpp>
#include <weir/local_kinesis.hpp>
#include <weir/producer.hpp>

namespace {

using namespace std::chrono_literals;

// The code under test.
void publish_order(const weir::Client& client, std::string_view customer) {
  weir::Producer producer{client, {.stream = "orders"}};
  for (const char* step : {"placed", "paid", "shipped"}) producer.put(customer, step);
  producer.close(60s);
}

TEST(Orders, StayInOrderThroughThrottling) {
  weir::LocalKinesis kinesis{{.streams = {{"orders", 2}}}};
  kinesis.script({.kind = weir::Fault::Kind::throttle, .operation = "PutRecords", .skip = 1, .times = 2});

  publish_order(weir::Client{{.endpoint = kinesis.endpoint()}}, "customer-17");

  std::vector<std::string> steps;
  for (const weir::LocalRecord& record : kinesis.records("orders")) steps.push_back(record.data);
  EXPECT_EQ(steps, (std::vector<std::string>{"placed", "paid", "shipped"}));
  EXPECT_EQ(kinesis.counts("PutRecords").throttled_calls, 2U);
}

}  // namespace
