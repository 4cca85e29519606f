#include <gtest/gtest.h>

#include "base/time.hpp"
#include "support/paths.hpp"
#include "weir/multilang.hpp"

namespace weir::test {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view required =
    "executableName = python3  app.py\napplicationName = billing\nstreamName = orders\n";

MultiLangProperties read_text(std::string_view text) {
  const TempDirectory directory;
  return read_multilang_properties(directory.write("app.properties", text));
}

MultiLangProperties read_with(const std::string& lines) { return read_text(std::string{required} + lines); }

std::string refusal(std::string_view text) {
  try {
    read_text(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Properties, KclsDefaultsHoldWhereTheFileIsSilent) {
  const MultiLangOptions host = read_with("").host;
  EXPECT_EQ(host.command, (Words{"python3", "app.py"}));
  EXPECT_EQ(host.consumer.start, Position::latest());
  EXPECT_TRUE(host.consumer.reading.fan_out.wanted());
  EXPECT_EQ(host.consumer.leases.kcl_failover, 10s);
  EXPECT_EQ(host.reply_timeout, std::nullopt);
  EXPECT_EQ(host.empty_batch_interval, std::nullopt);
  EXPECT_TRUE(host.ignored_keys.empty());
}

TEST(Properties, APollingKeyMeansPollingUnlessTheModeIsGiven) {
  const auto polling = read_with("maxRecords=50\ncallProcessRecordsEvenForEmptyRecordList=true").host;
  EXPECT_FALSE(polling.consumer.reading.fan_out.wanted());
  EXPECT_EQ(polling.consumer.reading.batch.max_records, 50U);
  EXPECT_EQ(polling.empty_batch_interval, 1500ms);

  const auto fan_out = read_with("maxRecords=50\nretrievalMode=fanout\nfanoutConfig.consumerName=own").host;
  EXPECT_EQ(fan_out.consumer.reading.fan_out.consumer_name, "own");
  EXPECT_EQ(fan_out.ignored_keys, Words{"maxRecords"});
}

TEST(Properties, KeysReachTheirOptions) {
  const auto [client, host] = read_with(
      "streamArn = arn:aws:kinesis:us-east-5:000000000000:stream/payments\n"
      "AWSCredentialsProvider = com.example.Own, "
      "KclStsAssumeRoleCredentialsProvider|arn:role|me|externalId=x\n"
      "AwsCredentialsProviderDynamoDB = com.amazonaws.auth.DefaultAWSCredentialsProviderChain\n"
      "regionName = eu-west-1\nkinesisClient.endpointOverride = http://127.0.0.1:1\ntableName = leases\n"
      "workerIdentifier = w1\ninitialPositionInStreamExtended = 1700000000\nfailoverTimeMillis = 20000\n"
      "maxLeasesForWorker = 3\ntimeoutInSeconds = 7\nshutdownGraceMillis = 900\nweirDropStrays = True\n"
      "metricsLevel = NONE\nmy.own.key = 1\n");
  EXPECT_EQ(client.region, "eu-west-1");
  EXPECT_EQ(client.kinesis.endpoint, "http://127.0.0.1:1");
  EXPECT_EQ(client.kinesis.role_arn, "arn:role");
  EXPECT_EQ(client.role_external_id, "x");
  EXPECT_EQ(client.role_arn + client.dynamodb.role_arn, "");
  EXPECT_EQ(read_with("AwsCredentialsProvider=KclStsAssumeRoleCredentialsProvider|r|s").client.role_arn, "r");
  EXPECT_EQ(host.consumer.streams, Words{"payments"});
  EXPECT_EQ(host.consumer.worker_name, "w1");
  EXPECT_EQ(host.consumer.start, Position::at(Timestamp{1'700'000'000s}));
  EXPECT_EQ(host.consumer.leases.kcl_failover, 20s);
  EXPECT_EQ(host.consumer.leases.max_shards, 3U);
  EXPECT_TRUE(host.consumer.reading.drop_strays);
  EXPECT_EQ(host.table, "leases");
  EXPECT_EQ(host.reply_timeout, 7s);
  EXPECT_EQ(host.shutdown_grace, 900ms);
  EXPECT_EQ(host.ignored_keys, (Words{"metricsLevel", "my.own.key"}));
}

TEST(Properties, EveryWayToWriteTheFileReadsAlike) {
  for (const std::string_view text : {
           "\xef\xbb\xbf"
           "executableName=python3 app.py\r\napplicationName=billing \r\n\r\nstreamName=orders",
           "executableName:python3 app.py\rapplicationName billing\r\tstreamName\t=\torders\t\r",
           "# a \\\nexecutableName = python3 \\\n    app.py\n ! "
           "b\napplicationName=\\u0062illing\nstreamName=x\n"
           "streamName=or\\ders\nregionName=\n",
       }) {
    const MultiLangOptions host = read_text(text).host;
    EXPECT_EQ(host.command, (Words{"python3", "app.py"})) << text;
    EXPECT_EQ(host.consumer.group, "billing") << text;
    EXPECT_EQ(host.consumer.streams, Words{"orders"}) << text;
  }
  EXPECT_EQ(read_with(R"(workerId=\ud83d\ude00 a\\b\:)").host.consumer.worker_name, "\xf0\x9f\x98\x80 a\\b:");
}

TEST(Properties, AMistakeIsRefusedWithItsLineAndTheFix) {
  for (const auto& [line, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"initialPositonInStream=TRIM_HORIZON", "did you mean initialPositionInStream?"},
           {"regionname=x", "did you mean regionName?"},
           {"maxRecord=5", "did you mean maxRecords?"},
           {"initialPositionInStream=OLDEST", "one of LATEST, TRIM_HORIZON"},
           {"initialPositionInStreamExtended=1700000000000", "seconds since 1970"},
           {"maxRecords=10 # small", "a comment needs a line of its own"},
           {"tableName=\"leases\"", "without quotes"},
           {"maxRecords=10001", "from 1 to 10000"},
           {"AwsCredentialsProvider=com.example.Own", "cannot run Java classes"},
           {"workerId=C:\\users", "four hexadecimal digits"},
           {"workerId=caf\xe9", "not UTF-8"}}) {
    const std::string message = refusal(std::string{required} + line);
    EXPECT_TRUE(message.contains("app.properties:4") && message.contains(wanted)) << message;
  }
  EXPECT_TRUE(refusal("executableName=x\nstreamName=s").contains("must set applicationName"));
  EXPECT_TRUE(
      refusal("executableName=x\nstreamName=s\naplicationName=a").contains("did you mean applicationName"));
  EXPECT_TRUE(refusal(std::string{"\xff\xfe"
                                  "a\0",
                                  4})
                  .contains("UTF-16"));
  EXPECT_TRUE(refusal(std::string(2 << 20, '#')).contains("at most 1 MiB"));
  EXPECT_THROW(read_multilang_properties("/no/such.properties"), Error);
}

}  // namespace
}  // namespace weir::test
