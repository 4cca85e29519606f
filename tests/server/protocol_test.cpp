// The server's protocols and encodings, with no sockets.
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "server/cbor.hpp"
#include "server/gateway.hpp"
#include "server/layers.hpp"
#include "support/virtual_loop.hpp"

namespace weir::server {
namespace {

using namespace std::string_literals;

std::string post(std::string_view operation, std::string_view body, Encoding encoding = Encoding::json) {
  return cat("POST / HTTP/1.1\r\nX-Amz-Target: Kinesis_20131202.", operation,
             "\r\nContent-Type: ", content_type(encoding), "\r\nContent-Length: ", body.size(), "\r\n\r\n",
             body);
}

std::string put_request(Encoding encoding) {
  const Json record =
      Json::object({{"Data", Json::Blob{"\xff\x00"s}}, {"PartitionKey", "k"}, {"ExplicitHashKey", "1"}});
  std::string body;
  append_value(body, Json::object({{"Records", Json::array({record, record})}, {"StreamName", "s"}}),
               encoding);
  return post("PutRecords", body, encoding);
}

struct Protocols : testing::Test {
  static std::string send(Protocol& connection, std::string_view bytes) {
    connection.receive(bytes);
    std::string out;
    for (std::string_view part; !(part = connection.pull()).empty();) out += part;
    return out;
  }
  std::string send(std::string_view bytes) {
    return send(*layers.open([] {}), bytes);
  }
  std::vector<LocalRecord> stored() {
    return model::read_directly(*gateway.service.find("s", gateway.now()).value(), "");
  }

  test::VirtualLoop loop;
  LocalKinesisOptions options{.streams = {{"s"}}};
  Gateway gateway{loop, options};
  Layers layers{gateway, options};
};

TEST_F(Protocols, RequestsCanComeByteByByteOrSeveralAtOnce) {
  const std::string requests = put_request(Encoding::json) + put_request(Encoding::cbor);
  const auto connection = layers.open([] {});
  std::string replies;
  for (const char byte : requests) replies += send(*connection, {&byte, 1});
  EXPECT_EQ(send(requests).size(), replies.size());
  ASSERT_EQ(stored().size(), 8U);
  for (const LocalRecord& record : stored()) EXPECT_EQ(record.data, "\xff\x00"s);
}

TEST_F(Protocols, ChunkedBodyFollowsAContinueAndMayEscapeItsSlashes) {
  const auto connection = layers.open([] {});
  EXPECT_EQ(send(*connection,
                 "POST / HTTP/1.1\r\nx-amz-target: Kinesis_20131202.PutRecord\r\nExpect: 100-continue\r\n"
                 "Transfer-Encoding: chunked\r\n\r\n"),
            "HTTP/1.1 100 Continue\r\n\r\n");
  send(*connection, cat("12\r\n", R"({"StreamName":"s",)", "\r\n23\r\n",
                        R"("PartitionKey":"k","Data":"\/w=="} )", "\r\n0\r\n\r\n"));
  EXPECT_EQ(stored().at(0).data, "\xff");
}

TEST_F(Protocols, DamagedRequestsAreAnsweredOrDroppedAndLeaveTheServerWorking) {
  const std::string http2 = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"s +
                            "\0\0\6\1\4\0\0\0\1\x83\x86\x84\1\1h\0\0\2\0\1\0\0\0\1{}"s;
  ASSERT_TRUE(send(http2).contains("UnknownOperationException"));
  const std::string samples[] = {
      http2, put_request(Encoding::json), put_request(Encoding::cbor),
      post("ListShards",
           R"({"StreamName":"s","MaxResults":1,"ShardFilter":{"Type":"AT_TIMESTAMP","Timestamp":1e9}})")};
  for (int round = 0; round < 2000; ++round) {
    std::string request = samples[round % std::size(samples)];
    for (int i = 0; i <= round % 3; ++i)
      request[loop.random() % request.size()] = static_cast<char>(loop.random());
    ASSERT_NO_THROW(send(request)) << request;
  }
  EXPECT_TRUE(send(put_request(Encoding::json))
                  .contains(R"({"FailedRecordCount":0,"Records":[{"SequenceNumber":"4)"));
}

TEST(Wire, PageHasTheServicesOrderAndNumberForms) {
  model::Service service;
  const Timestamp now{1'441'215'410'860ms};
  const auto stream = model::create_directly(service, "s", {}, now);
  const LocalRecord record = model::put_directly(service, *stream, {"hi", "k"});
  const std::string iterator = service.get_iterator(*stream, record.shard_id, {}).value();
  const model::Poll poll = service.get_records(iterator, 1, now).value();
  std::string page;
  append_page(page, poll, Encoding::json);
  EXPECT_EQ(page, cat(R"({"MillisBehindLatest":0,"NextShardIterator":")", poll.next_iterator,
                      R"(","Records":[{"ApproximateArrivalTimestamp":1.44121541086E9,"Data":"aGk=",)",
                      R"("PartitionKey":"k","SequenceNumber":")", record.sequence_number, R"("}]})"));
}

TEST(Cbor, ReadsAndWritesTheExamplesOfItsSpecification) {
  const std::pair<Json, std::string> examples[] = {{23, "\x17"},
                                                   {24, "\x18\x18"},
                                                   {1'000'000, "\x1a\x00\x0f\x42\x40"s},
                                                   {-1000, "\x39\x03\xe7"},
                                                   {1.1, "\xfb\x3f\xf1\x99\x99\x99\x99\x99\x9a"},
                                                   {true, "\xf5"},
                                                   {"IETF", "\x64IETF"}};
  for (const auto& [value, bytes] : examples) {
    std::string written;
    cbor::append_value(written, value);
    EXPECT_EQ(written, bytes);
    EXPECT_EQ(cbor::parse(bytes), value);
  }
  EXPECT_EQ(cbor::parse("\x7f\x65strea\x64ming\xff"), Json{"streaming"});
  EXPECT_EQ(cbor::parse("\xa1\x61x\x82\x02\x03"), Json::object({{"x", Json::array({2, 3})}}));
  EXPECT_THROW(cbor::parse("\x01\x01"), Error);
}

}  // namespace
}  // namespace weir::server
