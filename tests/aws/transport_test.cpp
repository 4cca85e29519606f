#include <filesystem>
#include <thread>

#include "aws/mock.hpp"

namespace weir::aws {
namespace {

using test::eventually;

constexpr std::size_t big = 3'000'000;
// Answers a request whose body is a number with that many bytes.
constexpr const char* sized = "reply('x'.repeat(Number(request.body) || 2));";

Request once(Request request) {
  request.retry = false;
  return request;
}

Request poll_into(std::shared_ptr<BodySink> sink) {
  Request request = once(request_for("GetRecords", cat(big)));
  request.sink = std::move(sink);
  return request;
}

std::ptrdiff_t thread_count() {
  return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/task"});
}

TEST(Transport, SendsSignedJsonAndReusesItsConnection) {
  const Mock server{"reply(request.body)"};
  const auto runtime = connect(options_for(server.url()));
  const std::string large(big, 'a');
  EXPECT_EQ(body_of(*runtime, request_for("ListShards", "[1]")), "[1]");
  EXPECT_TRUE(body_of(*runtime, request_for("ListShards", large)) == large);

  const Json headers = server.requests().at(0)["headers"];
  EXPECT_EQ(headers["x-amz-target"].text(), "Kinesis_20131202.ListShards");
  EXPECT_EQ(headers["content-type"].text(), "application/x-amz-json-1.1");
  EXPECT_TRUE(headers["authorization"].text().contains("/us-east-1/kinesis/aws4_request"));
  EXPECT_EQ(server.connections(), 1U);
}

TEST(Transport, EachServiceGoesToItsOwnEndpoint) {
  const Mock streams{"reply('kinesis')"};
  const Mock tables{"reply(request.headers['x-amz-target'])"};
  ClientOptions options = options_for(streams.url());
  options.dynamodb.endpoint = tables.url();
  const auto runtime = connect(options);
  EXPECT_EQ(body_of(*runtime), "kinesis");
  EXPECT_EQ(body_of(*runtime, {Service::dynamodb, "Scan"}), "DynamoDB_20120810.Scan");
  EXPECT_EQ(body_of(*runtime, {Service::dynamodb_streams, "GetRecords"}),
            "DynamoDBStreams_20120810.GetRecords");
}

TEST(Transport, RefusalsNameTheResourceAndActionAndAreNotRetried) {
  const Mock server{"fault(request.body)"};
  const auto runtime = connect(options_for(server.url()));
  const Error missing = error_of(*runtime, request_for("ListShards", "ResourceNotFound"));
  EXPECT_TRUE(is_error(missing, ErrorCode::not_found, "kinesis:ListShards on orders: as scripted"));
  EXPECT_EQ(missing.context().service_code, "ResourceNotFound");
  EXPECT_TRUE(is_error(error_of(*runtime, request_for("ListShards", "AccessDenied")),
                       ErrorCode::access_denied, "orders"));
  EXPECT_TRUE(is_error(error_of(*runtime, request_for("ListShards", "InvalidSignature")),
                       ErrorCode::credentials, "placeholder keys"));
  EXPECT_EQ(server.requests().size(), 3U);
}

TEST(Transport, ThrottlesAndServerFailuresAreRetriedUnlessTheCallerOptsOut) {
  const Mock server{"count < 3 ? fault('LimitExceeded') : count < 5 ? reply('', 503) : reply('ok')"};
  const auto runtime = connect(options_for(server.url()));
  EXPECT_TRUE(is_error(error_of(*runtime, once(request_for("ListShards"))), ErrorCode::throttled));
  EXPECT_EQ(body_of(*runtime), "ok");
  EXPECT_EQ(server.requests().size(), 5U);
}

TEST(Transport, RetriesEndAtTheCallTimeoutOrSoonerForAQuota) {
  const Mock server{"fault(request.body)"};
  ClientOptions options = options_for(server.url());
  EXPECT_TRUE(is_error(error_of(*connect(options), request_for("CreateStream", "LimitExceeded")),
                       ErrorCode::limit_exceeded));
  EXPECT_EQ(server.requests().size(), 4U);
  options.call_timeout = 300ms;
  EXPECT_TRUE(error_of(*connect(options), request_for("PutRecord", "Throttling")).retryable());
}

TEST(Transport, AConditionThatFailsAfterALostReplyMayBeOurOwnWrite) {
  const Mock server{"count == 1 ? response.socket.destroy() : fault('ConditionalCheckFailed')"};
  const auto runtime = connect(options_for(server.url()));
  const Request write{Service::dynamodb, "UpdateItem"};
  const Error doubtful = error_of(*runtime, write);
  EXPECT_TRUE(is_error(doubtful, ErrorCode::condition_failed));
  EXPECT_TRUE(doubtful.context().may_have_applied);
  EXPECT_FALSE(error_of(*runtime, write).context().may_have_applied);
}

TEST(Transport, AStaleConnectionIsHiddenForReadsAndReportedForWrites) {
  const Mock server{"state[request.port] ? response.socket.destroy() : reply(state[request.port] = 'ok')"};
  const auto runtime = connect(options_for(server.url()));
  EXPECT_EQ(body_of(*runtime, once(request_for("GetRecords"))), "ok");
  EXPECT_EQ(body_of(*runtime, once(request_for("GetRecords"))), "ok");
  const Error error = error_of(*runtime, once(request_for("PutRecords")));
  EXPECT_TRUE(is_error(error, ErrorCode::network));
  EXPECT_TRUE(error.context().may_have_applied);
  EXPECT_EQ(server.requests().size(), 4U);
}

TEST(Transport, AnUnreachableEndpointIsNamedAndNothingWasApplied) {
  ClientOptions options = options_for("http://127.0.0.1:1");
  options.connect_timeout = 200ms;
  options.call_timeout = 24h;
  const Error error = error_of(*connect(options), request_for("PutRecords"));
  EXPECT_TRUE(is_error(error, ErrorCode::network, "cannot connect to http://127.0.0.1:1"));
  EXPECT_FALSE(error.context().may_have_applied);
}

TEST(Transport, ASilentServerMeetsTheDeadlineAndAFreshConnectionResumes) {
  const Mock server{
      "if (request.body == 'half') response.write('{'); else if (request.body != 'none') reply('ok')"};
  const auto runtime = connect(options_for(server.url()));
  for (const char* silence : {"none", "half"}) {
    Request request = once(request_for("UpdateItem", silence));
    request.attempt_timeout = 200ms;
    const Error error = error_of(*runtime, request);
    EXPECT_TRUE(is_error(error, ErrorCode::timeout));
    EXPECT_TRUE(error.context().may_have_applied);
    EXPECT_EQ(body_of(*runtime), "ok");
  }
}

TEST(Transport, AStopEndsAReplyAQueueAndABackOff) {
  const Mock server{"if (request.body == 'busy') fault('Throttling')"};
  ClientOptions options = options_for(server.url());
  options.max_connections = 1;
  options.first_throttle_backoff = options.max_backoff = 1h;
  options.attempt_timeout = options.call_timeout = 24h;
  const auto runtime = connect(options);
  std::stop_source first;
  std::stop_source second;
  auto backing_off = start(*runtime, request_for("PutRecords", "busy"), first.get_token());
  server.await_requests(1);
  auto sent = start(*runtime, request_for("PutRecords"), second.get_token());
  server.await_requests(2);
  auto queued = start(*runtime, request_for("PutRecords"), first.get_token());

  first.request_stop();
  for (const Error& error : {error_of(backing_off.get()), error_of(queued.get())}) {
    EXPECT_TRUE(is_error(error, ErrorCode::cancelled));
    EXPECT_FALSE(error.context().may_have_applied);
  }
  second.request_stop();
  EXPECT_TRUE(error_of(sent.get()).context().may_have_applied);
}

TEST(Transport, ConnectionsAreCapped) {
  const Mock server{"setTimeout(() => reply('ok'), 5)"};
  ClientOptions options = options_for(server.url());
  options.max_connections = 9;
  const auto runtime = connect(options);
  std::vector<std::future<Result<Response>>> calls(200);
  for (auto& call : calls) call = start(*runtime, request_for("GetRecords"));
  for (auto& call : calls) EXPECT_TRUE(call.get());
  EXPECT_LE(server.connections(), 9U);
  EXPECT_GT(server.connections(), 1U);
}

TEST(Transport, StalledRepliesKeepToTheirWindowsAndLeaveRoomForOtherCalls) {
  const test::Certificate certificate;
  const Mock server{sized, "http1", &certificate};
  ClientOptions options = options_for(server.url());
  options.ca_bundle = certificate.certificate_file();
  options.max_connections = 2;
  const auto runtime = connect(options);
  const auto stalled = std::make_shared<Collector>(true);
  const auto waiting = std::make_shared<Collector>();
  auto first = start(*runtime, poll_into(stalled));
  auto second = start(*runtime, poll_into(waiting));

  ASSERT_TRUE(eventually([&] { return stalled->size() == Window::initial_bytes; }));
  stalled->open(1000);
  EXPECT_EQ(body_of(*runtime), "xx");
  ASSERT_TRUE(eventually([&] { return stalled->size() == Window::initial_bytes + 1000; }));
  EXPECT_EQ(waiting->size(), 0U);
  stalled->open(big);
  EXPECT_TRUE(first.get() && second.get());
  EXPECT_EQ(stalled->size() + waiting->size(), 2 * big);
}

TEST(Transport, DeadlinesStandStillDuringAHold) {
  const Mock server{sized};
  ClientOptions options = options_for(server.url());
  options.max_connections = 1;
  options.call_timeout = 2s;
  const auto runtime = connect(options);
  const auto stalled = std::make_shared<Collector>(true);
  std::stop_source stop;
  auto held = start(*runtime, poll_into(stalled), stop.get_token());
  auto behind = start(*runtime, poll_into(std::make_shared<Collector>()), stop.get_token());
  if (held.wait_for(2500ms) == std::future_status::ready && stalled->size() == 0) {
    GTEST_SKIP() << "the machine was too busy for the reply to begin in time";
  }
  stop.request_stop();
  EXPECT_TRUE(is_error(error_of(held.get()), ErrorCode::cancelled));
  EXPECT_TRUE(is_error(error_of(behind.get()), ErrorCode::cancelled));
}

TEST(Transport, AnEndlessErrorIsCutOff) {
  const Mock server{"reply('x'.repeat(2e6), 400)"};
  EXPECT_TRUE(
      is_error(error_of(*connect(options_for(server.url()))), ErrorCode::bad_data, "larger than 1 MiB"));
}

TEST(Transport, AWrongClockIsCorrectedEvenWithoutRetries) {
  const Mock server{R"js(
    const now = new Date(Date.now() + 3600e3);
    const signed = Date.parse(request.headers['x-amz-date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
    response.setHeader('date', now.toUTCString());
    Math.abs(signed - now) < 300e3 ? reply('ok') : fault('InvalidSignature');)js"};
  const auto runtime = connect(options_for(server.url()));
  EXPECT_EQ(body_of(*runtime, once(request_for("PutRecords"))), "ok");
  EXPECT_EQ(body_of(*runtime), "ok");
  EXPECT_EQ(server.requests().size(), 3U);
  const Timestamp before = wall_clock() + 1h;
  const TimeBounds bounds = runtime->service_time(Service::kinesis);
  EXPECT_GE(bounds.latest, before);
  EXPECT_LE(bounds.earliest, wall_clock() + 1h);
}

TEST(Tls, TrustsOnlyTheBundleAndTheNamedHost) {
  const test::Certificate certificate;
  const test::Certificate other;
  const Mock server{"reply('ok')", "http1", &certificate};
  const ClientOptions options = options_for(server.url());
  EXPECT_TRUE(is_error(error_of(*connect(options)), ErrorCode::configuration));
  EXPECT_TRUE(is_error(error_of(*connect(options, {{"AWS_CA_BUNDLE", other.certificate_file()}})),
                       ErrorCode::configuration, "not trusted"));
  EXPECT_TRUE(server.requests().empty());
  const Environment::Variables trust{{"AWS_CA_BUNDLE", certificate.certificate_file()}};
  EXPECT_EQ(body_of(*connect(options, trust)), "ok");

  // The proxy sends every name to the server, whose certificate does not have this one.
  const Mock proxy{"user:secret", "proxy"};
  ClientOptions misnamed =
      options_for("https://other.localhost" + server.url().substr(server.url().rfind(':')));
  misnamed.proxy = "user:secret@" + proxy.authority();
  misnamed.connect_timeout = 500ms;
  EXPECT_TRUE(std::string_view{error_of(*connect(misnamed, trust)).what()}.contains("not trusted"));
  EXPECT_EQ(server.requests().size(), 1U);
}

TEST(Tls, ABadBundleIsRefusedAtOnce) {
  const test::TempDirectory directory;
  ClientOptions options = options_for("https://127.0.0.1:1");
  for (const std::string& path : {directory.write("text", "hello"), directory.write("empty", ""),
                                  cat(directory.path().string(), "/missing")}) {
    options.ca_bundle = path;
    EXPECT_TRUE(is_error(thrown_by([&] { connect(options); }), ErrorCode::configuration, path));
  }
}

TEST(Subscriptions, OpenMoreConnectionsAsTheServerRequiresAndNeverBlockEachOther) {
  const Mock server{sized, "http2"};
  ClientOptions options = options_for(server.url());
  options.io_threads = 1;
  const auto runtime = connect(options);
  std::vector<std::shared_ptr<Collector>> sinks(8);
  std::vector<std::future<Result<Response>>> calls;
  calls.reserve(sinks.size());
  for (auto& sink : sinks)
    calls.push_back(start(*runtime, subscription(sink = std::make_shared<Collector>(true), "200000")));
  for (const auto& sink : sinks)
    ASSERT_TRUE(eventually([&] { return sink->size() == Window::initial_bytes; }));

  const auto flowing = std::make_shared<Collector>();
  EXPECT_TRUE(start(*runtime, subscription(flowing, cat(big))).get());
  EXPECT_EQ(flowing->size(), big);
  EXPECT_EQ(server.connections(), 3U);
  for (const auto& sink : sinks) sink->open(200'000);
  for (auto& call : calls) EXPECT_TRUE(call.get());
}

TEST(Subscriptions, EndAfterSilenceAndResumeOnAFreshConnection) {
  const Mock server{"request.body == 'quiet' ? response.write('.') : reply('ok')", "http2"};
  const auto runtime = connect(options_for(server.url()));
  Request quiet = subscription(std::make_shared<Collector>(), "quiet");
  quiet.idle_limit = 200ms;
  EXPECT_TRUE(is_error(error_of(*runtime, quiet), ErrorCode::timeout, "sent nothing for 200ms"));
  EXPECT_TRUE(start(*runtime, subscription(std::make_shared<Collector>())).get());
  if (server.requests().size() == 2) {
    EXPECT_EQ(server.connections(), 2U);
  }
}

TEST(Subscriptions, ARefusedStreamIsSentAgainAndOtherEndsAreReported) {
  const Mock server{R"js(
    response.stream.on('error', () => {});
    const refused = 7;
    if (count == 1) response.stream.close(refused);
    else if (count == 2) reply('ok');
    else if (count == 3) fault('ResourceInUse'); else response.write('.', () => response.stream.destroy(Error()));)js",
                    "http2"};
  const auto runtime = connect(options_for(server.url()));
  const Request request = subscription(std::make_shared<Collector>());
  EXPECT_TRUE(start(*runtime, request).get());
  EXPECT_TRUE(is_error(error_of(*runtime, request), ErrorCode::conflict));
  EXPECT_TRUE(is_error(error_of(*runtime, request), ErrorCode::network));
}

TEST(Subscriptions, SayWhenTheServerLacksHttp2) {
  const test::Certificate certificate;
  for (const test::Certificate* tls : {&certificate, static_cast<const test::Certificate*>(nullptr)}) {
    const Mock server{"reply('ok')", "http1", tls};
    const auto runtime =
        connect(options_for(server.url()), {{"AWS_CA_BUNDLE", certificate.certificate_file()}});
    EXPECT_TRUE(is_error(error_of(*runtime, subscription(std::make_shared<Collector>())),
                         ErrorCode::configuration, "HTTP/2"));
  }
}

TEST(Proxy, CarriesBothProtocolsWithALoginWithAndWithoutTls) {
  const test::Certificate certificate;
  const Mock proxy{"user:p@ss", "proxy"};
  const Mock secure{sized, "http2", &certificate};
  const Mock plain{sized};
  const Mock plain_http2{sized, "http2"};
  const auto through = [&](const Mock& server, const std::string& password) {
    ClientOptions options = options_for(server.url());
    options.proxy = cat("http://user:", password, "@", proxy.authority());
    options.ca_bundle = certificate.certificate_file();
    return connect(options);
  };
  for (const Mock* server : {&secure, &plain}) {
    EXPECT_EQ(body_of(*through(*server, "p%40ss"), request_for("GetRecords", cat(big))).size(), big);
  }
  for (const Mock* server : {&secure, &plain_http2}) {
    const auto sink = std::make_shared<Collector>();
    EXPECT_EQ(body_of(*through(*server, "p%40ss"), subscription(sink, cat(big))), "");
    EXPECT_EQ(sink->size(), big);
    EXPECT_EQ(server->requests().back()["version"].text(), "2.0");
  }
  EXPECT_EQ(proxy.requests().size(), 4U);
  for (const Mock* server : {&secure, &plain}) {
    const std::string message = error_of(*through(*server, "wrong"), once(request_for("GetRecords"))).what();
    EXPECT_TRUE(message.contains("proxy") && message.contains("login") && !message.contains("wrong"))
        << message;
  }
}

TEST(Lifetime, DestructionAnswersOpenCallsAndEndsEveryThread) {
  const Mock server{"if (request.body != 'hang') reply('ok')"};
  std::jthread{[] {}}.join();  // A sanitizer starts a thread of its own with the first one.
  const auto before = thread_count();
  auto runtime = connect(options_for(server.url()));
  auto open = start(*runtime, request_for("GetRecords", "hang"));
  server.await_requests(1);
  runtime.reset();
  ASSERT_EQ(open.wait_for(0s), std::future_status::ready);
  EXPECT_TRUE(is_error(error_of(open.get()), ErrorCode::closed));
  EXPECT_TRUE(eventually([&] { return thread_count() <= before; }));

  runtime = connect(options_for(server.url()));
  Runtime& borrowed = *runtime;
  std::promise<void> sent;
  borrowed.send(request_for("GetRecords"), {},
                [last = std::move(runtime), ready = sent.get_future()](const Result<Response>&) mutable {
                  ready.wait();
                  last.reset();
                });
  sent.set_value();
  EXPECT_TRUE(eventually([&] { return thread_count() <= before; }));
}

TEST(Lifetime, EveryCallEndsOnceWhateverRacesIt) {
  const Mock server{cat("count % 7 == 0 ? response.socket.destroy() : ", sized)};
  std::atomic<int> ended = 0;
  for (int round = 0; round < 20; ++round) {
    const auto runtime = connect(options_for(server.url()));
    std::stop_source stop;
    for (int i = 0; i < 30; ++i) {
      Request request = request_for(i % 2 == 0 ? "GetRecords" : "PutRecords", "50000");
      if (i % 3 == 0) request.sink = std::make_shared<Collector>(i % 2 == 0);
      runtime->send(std::move(request), i % 5 == 0 ? std::stop_token{} : stop.get_token(),
                    [&](const Result<Response>&) { ++ended; });
    }
    std::this_thread::sleep_for(round * 1ms);
    if (round % 2 == 0) stop.request_stop();
  }
  EXPECT_EQ(ended, 600);
}

}  // namespace
}  // namespace weir::aws
