#include "weir/client.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "base/time.hpp"
#include "support/servers.hpp"

namespace weir {
namespace {

struct ClientOn : testing::TestWithParam<std::string> {
  test::ThirdPartyServer server{GetParam()};
  Client client{{.endpoint = server.url()}};

  std::string read_from(const std::string& shard, const Position& from) const {
    const Page page = client.get_records("s", client.get_iterator("s", shard, from));
    std::string data;
    for (const Record& record : page.records) data += record.data();
    return data;
  }
};

TEST_P(ClientOn, WritesAndReadsWithEveryIteratorType) {
  client.create_stream("s");
  const std::vector<PutEntry> entries{{"a", "k"}, {"b", "ключ"}, {"\xff", "k", HashKey::max()}};
  const std::vector<PutOutcome> outcomes = client.put_records("s", entries);
  const std::string shard = outcomes.at(0).shard_id;
  const std::string latest = client.get_iterator("s", shard, Position::latest());
  std::this_thread::sleep_for(30ms);
  const Timestamp between = wall_clock();
  std::this_thread::sleep_for(30ms);
  const PutOutcome last = client.put_record("s", {"d", "k"}, outcomes[2].sequence_number);

  EXPECT_EQ(read_from(shard, Position::oldest()),
            "ab\xff"
            "d");
  EXPECT_EQ(read_from(shard, Position::at(outcomes[1].sequence_number)),
            "b\xff"
            "d");
  EXPECT_EQ(read_from(shard, Position::after(outcomes[2].sequence_number)), "d");
  EXPECT_EQ(read_from(shard, Position::after(outcomes[2].sequence_number, 0)),
            "\xff"
            "d");
  EXPECT_EQ(read_from(shard, Position::at(between)), "d");
  const Page page = client.get_records("s", latest);
  ASSERT_EQ(page.records.size(), 1U);
  EXPECT_EQ(page.records[0].sequence_number(), last.sequence_number);
  EXPECT_GE(page.records[0].arrival_time(), between);
  EXPECT_EQ(client.get_records("s", client.get_iterator("s", shard, {}), 2).records.back().partition_key(),
            "ключ");
}

TEST_P(ClientOn, CreatesReshardsAndDeletesStreams) {
  const StreamInfo info = client.ensure_stream("s", {.shards = 2, .retention = 48h, .tags = {{"team", "a"}}});
  EXPECT_EQ(info.open_shards, 2U);
  EXPECT_EQ(info.retention, 48h);
  EXPECT_EQ(client.ensure_stream("s", {.shards = 5, .retention = 24h}).retention, 48h);
  EXPECT_EQ(client.list_tags("s"), (std::map<std::string, std::string>{{"team", "a"}}));
  client.create_stream("t");
  EXPECT_EQ(client.list_streams(), (std::vector<std::string>{"s", "t"}));

  const std::vector<Shard> before = client.list_shards("s");
  client.split_shard("s", before[0].id);
  const auto added = client.list_new_shards({{"s", before[1].id}, {"t", ""}});
  ASSERT_EQ(added.at("s").size(), 2U);
  EXPECT_EQ(added.at("t").size(), 1U);
  EXPECT_EQ(added.at("s")[1].parents, std::vector{before[0].id});
  EXPECT_EQ(added.at("s")[1].range->first, (HashKey{1ULL << 62, 0}));
  client.merge_shards("s", added.at("s")[0].id, added.at("s")[1].id);
  const std::vector<Shard> open = client.list_shards("s", {.open_only = true});
  ASSERT_EQ(open.size(), 2U);
  EXPECT_EQ(open[1].parents.size(), 2U);

  client.delete_stream("t");
  try {
    client.describe_stream("t");
    FAIL() << "the stream still exists";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::not_found);
    EXPECT_EQ(error.resource(), "t");
    EXPECT_EQ(error.action(), "kinesis:DescribeStreamSummary");
  }
}

INSTANTIATE_TEST_SUITE_P(ThirdParty, ClientOn, testing::Values("kinesalite", "kinesis-local"));

}  // namespace
}  // namespace weir
