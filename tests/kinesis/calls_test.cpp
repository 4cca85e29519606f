#include "kinesis/calls.hpp"

#include <gtest/gtest.h>

#include <deque>

#include "base/wait.hpp"

namespace weir::kinesis {
namespace {

// Answers from a script and records the requests.
struct ScriptedRuntime : aws::Runtime {
  std::deque<Result<std::string>> replies;
  std::vector<std::string> requests;
  std::string region_name;
  Logger logger;

  void send(aws::Request request, std::stop_token, Callback<aws::Response> done) override {
    requests.push_back(request.operation + " " + request.body);
    const Result<std::string> reply = replies.at(0);
    replies.pop_front();
    done(reply.transform([](const std::string& body) { return aws::Response{.body = body}; }));
  }
  TimeBounds service_time(aws::Service) const override { return {}; }
  const std::string& region() const override { return region_name; }
  const Logger& log() const override { return logger; }
};

struct Wire : testing::Test {
  std::shared_ptr<ScriptedRuntime> runtime = std::make_shared<ScriptedRuntime>();
  Calls calls{runtime};

  Result<std::string> listed(const std::string& stream, const ShardQuery& query = {}) {
    return wait_for<std::vector<Shard>>([&](auto done) { calls.list_shards(stream, query, std::move(done)); })
        .transform([](const std::vector<Shard>& shards) {
          std::string ids;
          for (const Shard& shard : shards) ids += shard.id;
          return ids;
        });
  }

  Result<std::vector<PutOutcome>> put(const std::vector<PutEntry>& entries) {
    return wait_for<std::vector<PutOutcome>>(
        [&](auto done) { calls.put_records("s", entries, std::move(done)); });
  }
};

TEST_F(Wire, ALaterPageOfAListingCarriesOnlyItsToken) {
  runtime->replies = {R"({"Shards":[{"ShardId":"a"}],"NextToken":"t"})", R"({"Shards":[{"ShardId":"b"}]})"};
  EXPECT_EQ(listed("s", {.open_only = true}).value(), "ab");
  EXPECT_EQ(runtime->requests,
            (std::vector<std::string>{R"(ListShards {"StreamName":"s","ShardFilter":{"Type":"AT_LATEST"}})",
                                      R"(ListShards {"NextToken":"t"})"}));
}

TEST_F(Wire, AListingIsWholeOrAnError) {
  const std::string first = R"({"Shards":[{"ShardId":"a"}],"NextToken":"t"})";
  runtime->replies = {first, fail(ErrorCode::expired, "token"), first, R"({"Shards":[{"ShardId":"b"}]})"};
  EXPECT_EQ(listed("s").value(), "ab");
  runtime->replies = {first, fail(ErrorCode::throttled, "still")};
  EXPECT_EQ(listed("s").error().code(), ErrorCode::throttled);
  runtime->replies = {first, "{}"};
  EXPECT_EQ(listed("s").error().code(), ErrorCode::bad_data);
  runtime->replies = {first, first};
  EXPECT_EQ(listed("s").error().code(), ErrorCode::bad_data);
}

TEST_F(Wire, ADynamoDbListingGoesOnAfterAnEmptyPage) {
  runtime->replies = {R"({"Table":{"LatestStreamArn":"arn:aws:dynamodb:r:1:table/t/stream/x"}})",
                      R"({"StreamDescription":{"Shards":[],"LastEvaluatedShardId":"a"}})",
                      R"({"StreamDescription":{"Shards":[{"ShardId":"b"}]}})"};
  EXPECT_EQ(listed("dynamodb:t").value(), "b");
  EXPECT_EQ(
      runtime->requests.back(),
      R"(DescribeStream {"StreamArn":"arn:aws:dynamodb:r:1:table/t/stream/x","ExclusiveStartShardId":"a"})");
}

TEST_F(Wire, PutOutcomesMatchTheEntriesByPosition) {
  runtime->replies = {
      R"({"FailedRecordCount":1,"Records":[{"ShardId":"a","SequenceNumber":"1","ErrorCode":null},
      {"ErrorCode":"ProvisionedThroughputExceededException","ErrorMessage":"slow"}]})"};
  const auto outcomes = put({{"x", "k\""}, {"", "k", HashKey{1, 0}}}).value();
  EXPECT_EQ(runtime->requests[0],
            R"(PutRecords {"StreamName":"s","Records":[{"Data":"eA==","PartitionKey":"k\""},)"
            R"({"Data":"","PartitionKey":"k","ExplicitHashKey":"18446744073709551616"}]})");
  EXPECT_EQ(outcomes[0].sequence_number, "1");
  EXPECT_FALSE(outcomes[0].error);
  EXPECT_EQ(outcomes[1].error->code(), ErrorCode::throttled);
}

TEST_F(Wire, AnUnreadablePutReplyMeansMaybeStored) {
  runtime->replies = {R"({"Records":[]})"};
  EXPECT_TRUE(put({{"x", "k"}}).error().context().may_have_applied);
  EXPECT_EQ(put({{"x", "\xff"}}).error().code(), ErrorCode::invalid_argument);
  EXPECT_EQ(runtime->requests.size(), 1U);
}

}  // namespace
}  // namespace weir::kinesis
