#include "weir/local_kinesis.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "base/text.hpp"
#include "base/time.hpp"
#include "support/servers.hpp"
#include "weir/client.hpp"

namespace weir {
namespace {

std::string failure_to_start(const LocalKinesisOptions& options) {
  try {
    const LocalKinesis server{options};
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

TEST(LocalKinesis, BindsLoopbackAndSaysWhyItCannotStart) {
  const LocalKinesis server;
  EXPECT_EQ(server.endpoint(), cat("http://127.0.0.1:", server.port()));
  EXPECT_TRUE(failure_to_start({.port = server.port()}).contains("cannot listen"));
  EXPECT_TRUE(failure_to_start({.streams = {{"a"}, {"a"}}}).contains("already exists"));
  EXPECT_TRUE(
      failure_to_start({.tls_certificate_file = "no.pem", .tls_key_file = "no.key"}).starts_with("no.pem"));
  const test::Certificate one, other;
  EXPECT_TRUE(
      failure_to_start({.tls_certificate_file = one.certificate_file(), .tls_key_file = other.key_file()})
          .starts_with(other.key_file()));
}

TEST(LocalKinesis, DirectCallsMeetNoStateQuotaOrFault) {
  LocalKinesis server{{.quotas = true, .transition_time = 1h}};
  server.script({.kind = Fault::Kind::error, .times = Fault::always});
  server.create_stream("s");
  for (int i = 0; i < 3; ++i) server.put("s", "k", std::string(600'000, 'x'));
  const auto children = server.split("s", server.shards("s")[0].id);
  const std::string merged = server.merge("s", children[0], children[1]);
  EXPECT_EQ(server.put("s", "k", "last").shard_id, merged);
  EXPECT_EQ(server.records("s").size(), 4U);
  EXPECT_EQ(server.counts().calls, 0U);
  server.advance_clock(25h);
  EXPECT_EQ(server.shards("s").size(), 1U);
  server.delete_stream("s");
  EXPECT_THROW(server.stream_arn("s"), Error);
}

TEST(LocalKinesis, ServesClientsWhileATestChangesItFromAnotherThread) {
  LocalKinesis server{{.streams = {{"s"}}, .reply_delay = 1ms}};
  const Client client{{.endpoint = server.endpoint()}};
  std::jthread meddler{[&] {
    for (int i = 0; i < 5; ++i) {
      server.put("s", "direct", "x");
      server.drop_connections();
      server.advance_clock(1ms);
      std::this_thread::sleep_for(2ms);
    }
  }};
  for (int i = 0; i < 20; ++i) EXPECT_EQ(client.list_shards("s").size(), 1U);
  meddler.join();
  const std::string iterator = client.get_iterator("s", server.shards("s")[0].id, Position::oldest());
  EXPECT_EQ(client.get_records("s", iterator).records.size(), 5U);
  EXPECT_GE(server.counts("ListShards").calls, 20U);
}

}  // namespace
}  // namespace weir
