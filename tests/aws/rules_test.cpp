#include "aws/encoding.hpp"
#include "aws/endpoints.hpp"
#include "aws/errors.hpp"
#include "aws/mock.hpp"
#include "base/random.hpp"

// The decisions that need no network. No test here makes a call.
namespace weir::aws {
namespace {

using Variables = Environment::Variables;

Settings resolve(const ClientOptions& options, Variables variables = {}) {
  return value_or_throw(Settings::resolve(options, isolated(std::move(variables))));
}

std::string url_of(const Settings& settings, const Request& request) {
  const Url url = value_or_throw(endpoint_for(settings, request));
  return url.origin() + url.path;
}

TEST(Endpoints, FollowThePartitionTheVariantAndTheArn) {
  const std::string arn = "arn:aws:kinesis:us-east-1:123456789012:stream/orders";
  const Request named{Service::kinesis, "GetRecords", "orders"};
  const Request data{Service::kinesis, "SubscribeToShard", arn + "/consumer/c:1"};
  const Request control{Service::kinesis, "ListShards", arn};
  const Request object{.service = Service::s3, .bucket = "things", .path = "/a"};
  const struct {
    ClientOptions options;
    Request request;
    std::string_view url;
  } cases[] = {
      {{.region = "eu-west-1"}, named, "kinesis.eu-west-1.amazonaws.com/"},
      {{.region = "eu-west-1"}, data, "123456789012.data-kinesis.eu-west-1.amazonaws.com/"},
      {{.region = "eu-west-1"},
       {Service::kinesis, "GetRecords", "arn:aws:kinesis:r:a.b/c:stream/x"},
       "kinesis.eu-west-1.amazonaws.com/"},
      {{.region = "us-east-1", .fips = true, .dual_stack = true},
       control,
       "123456789012.control-kinesis-fips.us-east-1.api.aws/"},
      {{.region = "us-gov-west-1", .fips = true}, named, "kinesis.us-gov-west-1.amazonaws.com/"},
      {{.region = "us-iso-east-1"}, data, "kinesis.us-iso-east-1.c2s.ic.gov/"},
      {{.region = "cn-north-1"}, {Service::dynamodb}, "dynamodb.cn-north-1.amazonaws.com.cn/"},
      {{.region = "us-east-2", .fips = true},
       {Service::dynamodb_streams},
       "streams.dynamodb-fips.us-east-2.amazonaws.com/"},
      {{.region = "us-east-2", .dual_stack = true},
       {Service::dynamodb_streams},
       "streams-dynamodb.us-east-2.api.aws/"},
      {{.region = "us-east-2", .fips = true}, {Service::sts}, "sts-fips.us-east-2.amazonaws.com/"},
      {{.region = "us-east-2", .dual_stack = true}, object, "things.s3.dualstack.us-east-2.amazonaws.com/a"},
      {{.region = "us-east-2"},
       {.service = Service::s3, .bucket = "a.b.c", .path = "/?tagging"},
       "s3.us-east-2.amazonaws.com/a.b.c?tagging"},
      {{.endpoint = "https://LocalHost:8/base/"}, object, "localhost:8/base/things/a"},
      {{.endpoint = "https://[::1]:8"}, data, "[::1]:8/"},
  };
  for (const auto& [options, request, url] : cases)
    EXPECT_EQ(url_of(resolve(options), request), cat("https://", url));
}

TEST(Endpoints, OverridesApplyInOrder) {
  const test::TempDirectory directory;
  const std::string profile = "[default]\nregion = r\nendpoint_url = http://profile\n";
  Variables variables{{"AWS_CONFIG_FILE", directory.write("config", profile)}};
  ClientOptions options;
  const auto chosen = [&] { return url_of(resolve(options, variables), {Service::dynamodb_streams}); };
  EXPECT_EQ(chosen(), "http://profile/");
  directory.write(
      "config",
      profile + "services = own\n[services own]\ndynamodb_streams =\n  endpoint_url = http://section\n");
  EXPECT_EQ(chosen(), "http://section/");
  variables["AWS_ENDPOINT_URL"] = "http://general";
  EXPECT_EQ(chosen(), "http://general/");
  variables["AWS_ENDPOINT_URL_DYNAMODB_STREAMS"] = "http://specific";
  EXPECT_EQ(chosen(), "http://specific/");
  variables["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "True";
  EXPECT_EQ(chosen(), "https://streams.dynamodb.r.amazonaws.com/");
  options.endpoint = "http://all";
  EXPECT_EQ(chosen(), "http://all/");
  options.dynamodb.endpoint = "http://tables";
  EXPECT_EQ(chosen(), "http://tables/");
  options.dynamodb_streams.endpoint = "http://own";
  EXPECT_EQ(chosen(), "http://own/");
}

TEST(Endpoints, EveryServiceHasAVariable) {
  Variables variables{{"AWS_REGION", "r"}};
  for (const char* name : {"KINESIS", "DYNAMODB", "DYNAMODB_STREAMS", "S3", "STS", "SSO", "SSO_OIDC"}) {
    variables[cat("AWS_ENDPOINT_URL_", name)] = cat("http://", name);
  }
  const Settings settings = resolve({}, variables);
  for (const Service service : all_services) {
    EXPECT_EQ(settings.services[service].endpoint.value().host, traits_of(service).id);
  }
  EXPECT_EQ(settings.sso_endpoint.value().host, "sso");
  EXPECT_EQ(settings.sso_oidc_endpoint.value().host, "sso_oidc");
}

TEST(Settings, APlaceholderRegionNeverLeadsToAws) {
  const Settings settings = resolve({.kinesis = {.endpoint = "http://localhost:4567"}});
  EXPECT_EQ(url_of(settings, {Service::kinesis}), "http://localhost:4567/");
  EXPECT_TRUE(is_error(endpoint_for(settings, {Service::dynamodb}).error(), ErrorCode::configuration,
                       "no AWS region"));
}

TEST(Settings, MistakesAreNamed) {
  const test::TempDirectory directory;
  const struct {
    ClientOptions options;
    Variables variables;
    std::string_view message;
  } cases[] = {
      {{}, {}, "no AWS region"},
      {{.endpoint = "http://127.0.0.1.invalid"}, {}, "no AWS region"},
      {{}, {{"AWS_REGION", "us-east-1.other/"}}, "AWS_REGION is"},
      {{.profile = "typo"}, {}, "no profile \"typo\""},
      {{.endpoint = "localhost:4567"}, {}, "the endpoint is not a URL"},
      {{.endpoint = "http://localhost:99999"}, {}, "the endpoint is not a URL"},
      {{}, {{"AWS_ENDPOINT_URL_S3", "ftp://host"}}, "AWS_ENDPOINT_URL_S3"},
      {{.endpoint = "http://localhost", .fips = true}, {}, "FIPS"},
      {{.region = "r"}, {{"AWS_USE_FIPS_ENDPOINT", "yes"}}, "true or false"},
      {{.region = "r", .role_arn = "admin"}, {}, "arn:aws:iam"},
      {{.region = "r", .proxy = "https://host"}, {}, "must start with http://"},
      {{.region = "r", .call_timeout = 0s}, {}, "call_timeout"},
      {{.region = "r", .max_connections = 0}, {}, "max_connections"},
      {{}, {{"AWS_CONFIG_FILE", directory.write("bare", "region = r\n")}}, "bare: line 1 "},
      {{}, {{"AWS_CONFIG_FILE", directory.write("word", "[default]\r\n\r\nregion r")}}, "word: line 3 "},
      {{}, {{"AWS_CONFIG_FILE", directory.write("wide", {"\xff\xfe[\0", 4})}}, "save it as UTF-8"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(is_error(thrown_by([&] { resolve(one.options, one.variables); }), ErrorCode::configuration,
                         one.message));
  }
}

TEST(Settings, AConfigFileReadsTheSameHoweverItWasSaved) {
  const test::TempDirectory directory;
  for (const char* text :
       {"[profile p]\nregion = eu-west-1\n", "\xEF\xBB\xBF[profile p]\r\nregion=eu-west-1\r\n",
        "# note\n\n[profile p] \n\nregion\t=\teu-west-1 ; Ireland",
        "[profile p]\n  output = json\n  region = eu-west-1\n", "[profile p]\nRegion = eu-west-1\n",
        "[profile p]\rregion = eu-west-1\r"}) {
    EXPECT_EQ(resolve({.profile = "p"}, {{"AWS_CONFIG_FILE", directory.write("config", text)}}).region,
              "eu-west-1")
        << text;
  }
}

TEST(Settings, TheEnvironmentsProxySparesLoopbackAndListedHosts) {
  const Variables variables{{"HTTPS_PROXY", "secure:1"},
                            {"http_proxy", "http://plain:2"},
                            {"NO_PROXY", ".corp.test, 10.0.0.0/8,one.test:8080"}};
  const Settings settings = resolve({.region = "r"}, variables);
  const std::pair<const char*, const char*> cases[] = {
      {"https://a.test", "secure"}, {"http://a.test", "plain"},   {"http://127.0.0.2", ""},
      {"http://localhost", ""},     {"https://a.corp.test", ""},  {"https://xcorp.test", "secure"},
      {"http://10.2.3.4", ""},      {"http://11.2.3.4", "plain"}, {"http://one.test:8080", ""},
      {"http://one.test", "plain"}};
  for (const auto& [url, proxy] : cases) {
    EXPECT_EQ(settings.proxy_for(Url::parse(url, "").value())->value_or(Url{}).host, proxy) << url;
  }
}

TEST(Errors, AreClassifiedByCodeThenStatus) {
  const struct {
    int status;
    std::string_view body;
    ErrorCode kind;
    std::string_view code;
    bool may_have_applied = false;
  } cases[] = {
      {400, R"({"__type":"com.amazon#ResourceInUseException:http://x#y"})", ErrorCode::conflict,
       "ResourceInUse"},
      {400, R"({"__type":"KMSThrottlingException"})", ErrorCode::throttled, "KMSThrottling"},
      {400, R"({"__type":"LimitExceededException","Message":"Rate exceeded for x"})", ErrorCode::throttled,
       "LimitExceeded"},
      {400, R"({"__type":"LimitExceededException","message":"too many shards"})", ErrorCode::limit_exceeded,
       "LimitExceeded"},
      {400, R"({"__type":"KMSDisabledException"})", ErrorCode::access_denied, "KMSDisabled"},
      {400, R"({"__type":"UnrecognizedClientException"})", ErrorCode::credentials, "UnrecognizedClient"},
      {400, R"({"__type":"Novel"})", ErrorCode::invalid_argument, "Novel"},
      {403,
       "<MissingAuthenticationTokenException>\n<Message>m</Message></MissingAuthenticationTokenException>",
       ErrorCode::credentials, "MissingAuthenticationToken"},
      {404, "<UnknownOperationException/>", ErrorCode::invalid_argument, "UnknownOperation"},
      {404, "<html>nothing here", ErrorCode::configuration, ""},
      {413, "", ErrorCode::limit_exceeded, ""},
      {500, R"({"__type":"InternalFailure"})", ErrorCode::unavailable, "InternalFailure", true},
      {502, "Bad Gateway", ErrorCode::unavailable, "", true},
      {503, R"(<?xml version="1.0"?><Error><Code>SlowDown</Code></Error>)", ErrorCode::throttled, "SlowDown"},
  };
  for (const auto& one : cases) {
    const Error error = to_error(parse_fault(one.status, "", one.body), "kinesis:PutRecords", "orders");
    EXPECT_TRUE(is_error(error, one.kind)) << one.body;
    EXPECT_EQ(error.context().service_code, one.code);
    EXPECT_EQ(error.context().may_have_applied, one.may_have_applied) << one.body;
  }
  EXPECT_TRUE(
      is_error(to_error(parse_fault(400, "ExpiredIteratorException:url", ""), "", ""), ErrorCode::expired));
}

TEST(Errors, NeverQuoteTheSignedRequest) {
  const Fault fault{400, "InvalidSignatureException",
                    "No match.\n\nIt should have been\nx-amz-security-token:SECRET"};
  EXPECT_FALSE(to_error(fault, "", "").cause().contains("SECRET"));
}

// The expected signatures are botocore's.
TEST(Signer, AgreesWithTheSdk) {
  Signer signer;
  const auto signature = [&](const char* service, const char* method, const char* path, const char* body,
                             const char* token, Headers headers) {
    signer.sign({service, "eu-west-1", method, path, to_hex(sha256(body)),
                 parse_iso8601("2027-01-02T10:00:00.9Z").value()},
                {"AKID", "secret", token}, headers);
    return headers.back().second.substr(headers.back().second.rfind('=') + 1);
  };
  EXPECT_EQ(signature("kinesis", "POST", "/", "{}", "token",
                      {{"x-amz-target", "Kinesis_20131202.ListStreams"},
                       {"host", "kinesis.eu-west-1.amazonaws.com"}}),
            "8799b913c160ea40c54d39e0d18e8a09b54f965550554b630ebabbfcb904372d");
  EXPECT_EQ(signature("kinesis", "POST", "/a%20b/", "{}", "",
                      {{"host", "localhost:4567"}, {"x-note", " two   words "}}),
            "f7c485cac20112d764fdb92792156fc0b863f7a932882746082c06e81b14258f");
  EXPECT_EQ(signature("s3", "GET", "/bucket/a%20b/../%C3%A9?tagging&a=1%2F2", "", "",
                      {{"host", "localhost:4567"}, {"x-amz-content-sha256", to_hex(sha256(""))}}),
            "d38d5be47482511facac561e7b4c2543d17362db0ee310108e175671f18ee174");
}

TEST(ServiceClock, AlwaysHoldsTheTruthAndNarrows) {
  const Timestamp base = parse_iso8601("2027-01-02T10:00:00Z").value();
  const auto steady = [](std::chrono::milliseconds elapsed) { return Instant{} + 5h + elapsed; };
  std::uint64_t seed = 1;
  ServiceClock clock;
  TimeBounds bounds;
  for (auto now = 0ms; now < 55s; now += std::chrono::milliseconds{next_random(seed) % 700}) {
    const auto second = now / 1s;
    const auto later = now + std::chrono::milliseconds{next_random(seed) % 30};
    clock.observe(cat("Sat, 02 Jan 2027 10:00:", second < 10 ? "0" : "", second, " GMT"), steady(now - 10ms),
                  steady(later));
    bounds = clock.read(steady(later), base - 1h, true);
    ASSERT_LE(bounds.earliest, base + later);
    ASSERT_GE(bounds.latest, base + later);
  }
  EXPECT_LT(bounds.latest - bounds.earliest, 300ms);

  const Timestamp local = base + 55s;
  EXPECT_EQ(clock.read(steady(55s), local, true).earliest, local);
  EXPECT_EQ(clock.signing_time(steady(55s), local + 3s), local + 3s);
  clock.observe("Sat, 02 Jan 2027 11:00:00 GMT", steady(56s), steady(56s));
  EXPECT_GT(clock.signing_time(steady(56s), local), base + 59min);
}

}  // namespace
}  // namespace weir::aws
