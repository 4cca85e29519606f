#include "aws/encoding.hpp"
#include "aws/mock.hpp"
#include "weir/identity.hpp"
#include "weir/s3.hpp"

namespace weir::aws {
namespace {

TEST(Moto, AcceptsOurSignaturesAndRolesAndRefusesAWrongSecret) {
  const test::ThirdPartyServer moto{"moto", {"INITIAL_NO_AUTH_ACTION_COUNT=4"}};
  test::Process setup{{"python", test::source_path("tests/aws/moto_setup.py"), moto.url()}};
  ClientOptions options = options_for(moto.url());
  options.credentials = {setup.read_line().value(), setup.read_line().value()};

  const Client client{options};
  EXPECT_TRUE(client.list_streams().empty());
  EXPECT_TRUE(body_of(*client.runtime(), {Service::dynamodb, "ListTables", "", "{}"}).contains("TableNames"));
  EXPECT_TRUE(caller_identity(client).arn.ends_with(":user/tester"));
  const S3 s3{client};
  s3.ensure_bucket("signed", {.tags = {{"a", "b"}}});
  s3.put({"signed", "a/b"}, "bytes", {.create_only = true});
  EXPECT_EQ(s3.get({"signed", "a/b"}, 5), "bytes");

  options.kinesis.role_arn = "arn:aws:iam::123456789012:role/powerless";
  const Client assumed{options};
  EXPECT_EQ(describe_setup(assumed).credential_source, "role " + options.kinesis.role_arn);
  EXPECT_TRUE(is_error(error_of(*assumed.runtime()), ErrorCode::access_denied, "assumed-role/powerless"));

  options.kinesis.role_arn = "";
  options.credentials->secret_access_key += "x";
  EXPECT_TRUE(is_error(error_of(*connect(options)), ErrorCode::credentials, "SignatureDoesNotMatch"));
}

std::string bucket_document(const Client& client, const char* query) {
  return body_of(
      *client.runtime(),
      {.service = Service::s3, .operation = "Get", .method = "GET", .bucket = "things", .path = query});
}

TEST(Moto, StoresObjectsAndKeepsABucketsOtherRulesAndTags) {
  const test::ThirdPartyServer moto{"moto"};
  ClientOptions options = options_for(moto.url());
  options.region = "eu-west-1";
  const Client client{options};
  const S3 s3{client};
  const S3Location object = S3Location::parse("s3://things/in") / "a b+c?d#é%20&.bin";
  EXPECT_TRUE(is_error(thrown_by([&] { s3.put(object, "x"); }), ErrorCode::not_found, object.url()));
  s3.ensure_bucket("things", {std::chrono::days{2}, "a&b/", {{"team", "one"}, {"cost", "1"}}});
  s3.ensure_bucket("things", {std::chrono::days{3}, "other/", {{"team", "two"}}});
  s3.ensure_bucket("things", {std::chrono::days{9}, "a&b/"});
  const std::string rules = bucket_document(client, "/?lifecycle");
  EXPECT_EQ(xml_elements(rules, "Days"), (std::vector<std::string_view>{"3", "9"}));
  EXPECT_EQ(xml_elements(rules, "Prefix"), (std::vector<std::string_view>{"other/", "a&amp;b/"}));
  const std::string tags = bucket_document(client, "/?tagging");
  EXPECT_EQ(xml_elements(tags, "Value"), (std::vector<std::string_view>{"1", "two"}));

  const std::string bytes = std::string(300'000, '\0') + "\xff";
  EXPECT_FALSE(s3.exists(object));
  const S3ObjectInfo stored = s3.put(object, bytes, {.create_only = true});
  EXPECT_TRUE(
      is_error(thrown_by([&] { s3.put(object, "x", {.create_only = true}); }), ErrorCode::condition_failed));
  EXPECT_EQ(s3.head(object)->size, bytes.size());
  EXPECT_EQ(s3.head(object)->etag, stored.etag);
  EXPECT_TRUE(s3.get(object, bytes.size()) == bytes);
  EXPECT_TRUE(is_error(thrown_by([&] { s3.get(object, bytes.size() - 1); }), ErrorCode::limit_exceeded));
  s3.put(object, "");
  EXPECT_EQ(s3.get(object, 0), "");
  s3.remove(object);
  EXPECT_TRUE(is_error(thrown_by([&] { s3.get(object, 1); }), ErrorCode::not_found));
}

TEST(S3Location, ParsesAndJoins) {
  EXPECT_EQ(S3Location::parse("s3://bucket/a/b"), (S3Location{"bucket", "a/b"}));
  for (const char* url : {"s3://bucket", "s3://bucket/"})
    EXPECT_EQ((S3Location::parse(url) / "x").url(), "s3://bucket/x");
  for (const char* url : {"s3://bucket/p", "s3://bucket/p/"})
    EXPECT_EQ((S3Location::parse(url) / "x").key, "p/x");
  for (const char* url : {"bucket/p", "s3://", "s3:///p", "s3://a b c/p", "s3://host:80/p"}) {
    EXPECT_TRUE(is_error(thrown_by([&] { S3Location::parse(url); }), ErrorCode::invalid_argument, url));
  }
}

}  // namespace
}  // namespace weir::aws
