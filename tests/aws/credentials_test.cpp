#include "aws/mock.hpp"

namespace weir::aws {
namespace {

// Stands in for every source of credentials. The key ids that it hands out say how they were got, and a
// Kinesis or DynamoDB call is answered with the id that signed it.
constexpr const char* sources = R"js(
  const signer = request.headers.authorization?.match(/Credential=([^/]*)/)?.[1];
  const form = Object.fromEntries(new URLSearchParams(request.body));
  const lifetime = form.RoleArn?.includes('brief') ? 400 : 3600e3;
  const Expiration = new Date(Date.now() + lifetime).toISOString();
  const keys = (AccessKeyId) => ({ AccessKeyId, SecretAccessKey: 's', Token: 't', Expiration });
  const { url, headers } = request;
  if (headers['x-amz-target']) return signer == request.body ? fault('ExpiredToken') : reply(signer);
  if (form.RoleArn?.includes('denied')) {
    return reply('<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>', 403);
  }
  if (form.Action) {
    const id = `${form.RoleArn.split('/')[1]}(${form.WebIdentityToken ?? signer})${lifetime < 1e3 ? count : ''}`;
    return reply(`<R><Credentials><AccessKeyId>${id}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
      <SessionToken>t</SessionToken><Expiration>${Expiration}</Expiration></Credentials></R>`);
  }
  if (url == '/container') return reply(keys(`container(${headers.authorization})`));
  if (url == '/latest/api/token') return reply('session');
  if (url.startsWith('/latest/') && headers['x-aws-ec2-metadata-token'] != 'session') return reply('', 401);
  if (url.endsWith('/security-credentials/')) return reply('web\n');
  if (url.endsWith('/security-credentials/web')) return reply(keys('instance'));
  if (url == '/token') return reply({ accessToken: `after-${JSON.parse(request.body).refreshToken}`, expiresIn: 3600 });
  if (url != '/federation/credentials?account_id=123&role_name=Reader') return reply('', 404);
  reply({ roleCredentials: { accessKeyId: `sso(${headers['x-amz-sso_bearer_token']})`, secretAccessKey: 's',
                             sessionToken: 't', expiration: Date.now() + lifetime } });
)js";

std::string role(std::string_view name) { return cat("arn:aws:iam::123456789012:role/", name); }
std::string static_keys(std::string_view id) {
  return cat("aws_access_key_id = ", id, "\naws_secret_access_key = s\n");
}

class CredentialSources : public testing::Test {
 protected:
  CredentialSources() { std::filesystem::create_directories(home.path() / ".aws/sso/cache"); }

  void configure(const std::string& text) const { home.write(".aws/config", text); }
  void set_keys() { variables.insert({{"AWS_ACCESS_KEY_ID", "env"}, {"AWS_SECRET_ACCESS_KEY", "s"}}); }
  std::string signer() const { return body_of(*connect(options, variables)); }
  Error failure() const { return error_of(*connect(options, variables)); }

  // Replaced whole, as the agents that rotate tokens do.
  std::string write_token(const std::string& text) const {
    std::filesystem::rename(home.write("next", text), home.path() / "token");
    return home.path() / "token";
  }

  Mock server{sources};
  test::TempDirectory home;
  ClientOptions options = options_for(server.url());
  Environment::Variables variables{{"HOME", home.path()}};
};

TEST_F(CredentialSources, EachSourceOutranksThoseAfterIt) {
  variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = server.url();
  EXPECT_EQ(signer(), "local");
  variables["AWS_EC2_METADATA_DISABLED"] = "false";
  EXPECT_EQ(signer(), "instance");
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = server.url() + "/container";
  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "word";
  EXPECT_EQ(signer(), "container(word)");
  configure("[default]\n" + static_keys("config") + "[profile named]\n" + static_keys("named"));
  EXPECT_EQ(signer(), "config");
  home.write(".aws/credentials", "[default]\n" + static_keys("file"));
  EXPECT_EQ(signer(), "file");
  variables.insert({{"AWS_WEB_IDENTITY_TOKEN_FILE", write_token("jwt\n")}, {"AWS_ROLE_ARN", role("pod")}});
  EXPECT_EQ(signer(), "pod(jwt)");
  set_keys();
  EXPECT_EQ(signer(), "env");
  options.profile = "named";
  EXPECT_EQ(signer(), "named");
  options.credentials = {"given", "s"};
  EXPECT_EQ(signer(), "given");
}

TEST_F(CredentialSources, RolesChainThroughProfilesAndEachServiceHasItsOwn) {
  configure(cat("[default]\nrole_arn = ", role("outer"), "\nsource_profile = inner\nexternal_id = a&b\n",
                "[profile inner]\nrole_arn = ", role("inner"), "\ncredential_source = EcsContainer\n"));
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = server.url() + "/container";
  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = write_token("pod");
  options.dynamodb.role_arn = role("leases");
  const auto runtime = connect(options, variables);
  EXPECT_EQ(body_of(*runtime), "outer(inner(container(pod)))");
  EXPECT_TRUE(server.requests().at(2)["body"].text().contains("ExternalId=a%26b"));
  EXPECT_EQ(body_of(*runtime, {Service::dynamodb, "Scan"}), "leases(outer(inner(container(pod))))");
}

TEST_F(CredentialSources, BriefCredentialsAreRenewedFromARotatingTokenWithNoFailedCall) {
  variables.insert({{"AWS_WEB_IDENTITY_TOKEN_FILE", write_token("one")}, {"AWS_ROLE_ARN", role("brief")}});
  options.kinesis.role_arn = role("brief-stream");
  options.dynamodb.role_arn = role("brief-table");
  const auto runtime = connect(options, variables);
  for (const std::string token : {"one", "two", "three", "four"}) {
    write_token(token);
    ASSERT_TRUE(test::eventually([&] {
      const std::string stream = body_of(*runtime);
      const std::string table = body_of(*runtime, {Service::dynamodb, "Scan"});
      EXPECT_TRUE(stream.starts_with("brief-stream(brief(")) << stream;
      EXPECT_TRUE(table.starts_with("brief-table(brief(")) << table;
      return stream.contains(token) && table.contains(token);
    }));
  }
}

TEST_F(CredentialSources, AnExpiredTokenIsReplacedAndTheCallSentAgainOnce) {
  configure("[default]\n" + static_keys("old"));
  const auto runtime = connect(options, variables);
  Request refusing_old = request_for("PutRecords", "old");
  refusing_old.retry = false;
  EXPECT_TRUE(is_error(error_of(*runtime, refusing_old), ErrorCode::credentials, "profile default"));
  EXPECT_EQ(server.requests().size(), 2U);
  EXPECT_EQ(body_of(*runtime), "old");
  configure("[default]\n" + static_keys("new"));
  EXPECT_EQ(body_of(*runtime, refusing_old), "new");
}

TEST_F(CredentialSources, AProcessGivesKeysOrAClearErrorAndCanBeStopped) {
  configure(R"([default]
credential_process = true ; printf
  %s '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s"}')");
  EXPECT_EQ(signer(), "process");
  configure("[default]\ncredential_process = exit 3");
  EXPECT_TRUE(is_error(failure(), ErrorCode::credentials, "exited with status 3"));
  configure("[default]\ncredential_process = echo hunter2");
  EXPECT_EQ(failure().cause(), "the credentials from profile default (credential_process) are not JSON");

  const auto marker = home.path() / "started";
  configure(cat("[default]\ncredential_process = touch ", marker.string(), " && exec sleep 1000"));
  options.call_timeout = 1h;
  const auto runtime = connect(options, variables);
  std::stop_source stop;
  auto call = start(*runtime, request_for("ListStreams"), stop.get_token());
  ASSERT_TRUE(test::eventually([&] { return std::filesystem::exists(marker); }));
  stop.request_stop();
  EXPECT_TRUE(is_error(error_of(call.get()), ErrorCode::cancelled));
}

TEST_F(CredentialSources, SsoUsesTheCachedLoginAndRenewsIt) {
  configure(
      "[default]\nsso_session = work\nsso_account_id = 123\nsso_role_name = Reader\n"
      "[sso-session work]\nsso_region = eu-west-1\nsso_start_url = https://start.invalid\n");
  const std::string cache =
      ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json";  // SHA-1 of "work".
  EXPECT_TRUE(is_error(failure(), ErrorCode::credentials, "aws sso login --profile default"));
  home.write(cache, R"({"accessToken": "valid", "expiresAt": "2200-01-01T00:00:00Z"})");
  EXPECT_EQ(signer(), "sso(valid)");
  home.write(cache, R"({"accessToken": "stale", "expiresAt": "2020-01-01T00:00:00UTC"})");
  EXPECT_TRUE(is_error(failure(), ErrorCode::credentials, "aws sso login"));

  home.write(cache, R"({"accessToken": "stale", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken": "r"})");
  EXPECT_EQ(signer(), "sso(after-r)");
  const Json saved = Json::parse(test::read_file(home.path() / cache)).value();
  EXPECT_EQ(saved["accessToken"].text(), "after-r");
  EXPECT_GT(parse_iso8601(saved["expiresAt"].text()), wall_clock());
}

TEST_F(CredentialSources, MistakesAreNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"aws_access_key_id = a", "lack a secret access key"},
      {"role_arn = arn:r", "no source_profile"},
      {"role_arn = arn:r\nsource_profile = default", "form a loop"},
      {"role_arn = arn:r\nweb_identity_token_file = ~/missing", "cannot read the token file"},
      {"role_arn = arn:r\nmfa_serial = m", "export-credentials"}};
  for (const auto& [profile, message] : cases) {
    configure("[default]\n" + profile);
    EXPECT_TRUE(is_error(failure(), ErrorCode::credentials, message));
  }
  configure("");
  options.role_arn = role("denied");
  EXPECT_TRUE(is_error(failure(), ErrorCode::access_denied, "sts:AssumeRole on " + role("denied")));

  options.role_arn = "";
  variables["AWS_EC2_METADATA_DISABLED"] = "false";
  variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = "http://127.0.0.1:1";
  EXPECT_TRUE(is_error(failure(), ErrorCode::credentials, "no AWS credentials were found"));
}

TEST(CredentialCache, WaitersShareOneFetchAndAFailureIsNotFinal) {
  std::atomic<int> fetches = 0;
  std::promise<void> all_waiting;
  const auto go = all_waiting.get_future().share();
  const auto fetch = [&](std::stop_token, bool) -> Result<Keys> {
    go.wait();
    if (++fetches == 1) return fail(ErrorCode::network, "down");
    return Keys{{"id", "s"}};
  };
  CredentialCache cache{fetch, Logger{}};
  std::atomic<int> failures = 0;
  for (int i = 0; i < 100; ++i) cache.wait([&](const Result<SharedKeys>& keys) { failures += keys ? 0 : 1; });
  all_waiting.set_value();
  EXPECT_TRUE(test::eventually([&] { return cache.current() != nullptr; }));
  cache.close();
  EXPECT_EQ(failures, 100);
  EXPECT_EQ(fetches, 2);
}

}  // namespace
}  // namespace weir::aws
