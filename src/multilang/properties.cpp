// What the keys of the MultiLang daemon's properties file mean to weir.
#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "multilang/properties_file.hpp"
#include "weir/multilang.hpp"

namespace weir::multilang {
namespace {

using std::chrono::milliseconds;

// The daemon's keys that have no effect here. They are listed so that a slip in one is noticed too.
constexpr std::string_view keys_without_effect =
    "processingLanguage maxActiveThreads leaseAssignmentIntervalMillis enablePriorityLeaseAssignment "
    "leaseTableDeletionProtectionEnabled leaseTablePitrEnabled cleanupLeasesUponShardCompletion "
    "ignoreUnexpectedChildShards maxLeasesToStealAtOneTime initialLeaseTableReadCapacity "
    "initialLeaseTableWriteCapacity leaseTableScanTotalSegments maxLeaseRenewalThreads "
    "listShardsBackoffTimeInMillis maxListShardsRetryAttempts parentShardPollIntervalMillis "
    "shardPrioritization "
    "skipShardSyncAtWorkerInitializationIfLeasesExist schedulerInitializationBackoffTimeMillis "
    "clientVersionConfig migrateAllEntitiesToLeaseTable tableMigrationCompleteBakeTimeSeconds "
    "metricsBufferTimeMillis metricsMaxQueueSize metricsLevel metricsEnabledDimensions "
    "logWarningForTaskAfterMillis validateSequenceNumberBeforeCheckpointing isGracefulLeaseHandoffEnabled "
    "AwsCredentialsProviderCloudWatch disableWorkerMetrics workerMetricsTableName coordinatorStateTableName";

constexpr std::string_view polling_keys =
    "maxRecords idleTimeBetweenReadsInMillis retryGetRecordsInSeconds maxGetRecordsThreadPool "
    "millisBehindLatestThresholdForReducedTps";

// Each of these is a part of the standard chain, in version 1 or 2 of the AWS SDK for Java.
constexpr std::string_view chain_providers =
    "DefaultCredentialsProvider DefaultAWSCredentialsProviderChain EnvironmentVariableCredentialsProvider "
    "ProfileCredentialsProvider InstanceProfileCredentialsProvider ContainerCredentialsProvider "
    "EC2ContainerCredentialsProviderWrapper WebIdentityTokenFileCredentialsProvider "
    "WebIdentityTokenCredentialsProvider";

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> words;
  for (const auto part : std::views::split(text, separator)) {
    if (const auto word = trim(std::string_view{part}); !word.empty()) words.emplace_back(word);
  }
  return words;
}

std::string upper(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

// The daemon takes these other spellings.
std::string usual_spelling(const std::string& key) {
  constexpr std::string_view provider = "AwsCredentialsProvider";
  constexpr std::string_view polling = "pollingConfig.";
  if (upper(key).starts_with("AWSCREDENTIALSPROVIDER")) return cat(provider, key.substr(provider.size()));
  if (key.starts_with(polling)) return key.substr(polling.size());
  if (key == "workerIdentifier") return "workerId";
  if (key == "kinesisClient.endpointOverride") return "kinesisEndpoint";
  if (key == "dynamoDbClient.endpointOverride") return "dynamoDBEndpoint";
  return key;
}

// Hands out the values, and knows which keys were never asked for.
class Settings {
 public:
  explicit Settings(std::string path) : path_{std::move(path)} {
    for (const Property& entry : read_properties_file(path_)) unused_[usual_spelling(entry.key)] = entry;
    all_ = unused_;
  }

  bool has(const std::string& key) const { return all_.contains(key) && !all_.at(key).value.empty(); }

  // A key with no value counts as absent.
  std::string text(const std::string& key) {
    known_.push_back(key);
    unused_.erase(key);
    if (!has(key)) return {};
    const std::string& value = all_.at(key).value;
    if (value.starts_with('"') || value.starts_with('\'')) reject(key, "written without quotes");
    return value;
  }

  std::optional<int> number(const std::string& key, int least, int most = std::numeric_limits<int>::max()) {
    if (text(key).empty()) return std::nullopt;
    const auto value = parse_number<int>(all_.at(key).value);
    if (!value || *value < least || *value > most)
      reject(key, cat("a whole number from ", least, " to ", most));
    return value;
  }

  std::optional<milliseconds> period(const std::string& key, int least) {
    return number(key, least).transform([](int count) { return milliseconds{count}; });
  }

  // In capitals. The first is the default.
  std::string choice(const std::string& key, std::string_view choices) {
    const auto words = split(choices, ',');
    if (text(key).empty()) return words.front();
    std::string value = upper(all_.at(key).value);
    if (!std::ranges::contains(words, value)) reject(key, cat("one of ", choices));
    return value;
  }

  bool flag(const std::string& key) { return choice(key, "FALSE, TRUE") == "TRUE"; }

  [[noreturn]] void reject(const std::string& key, std::string_view wanted) const {
    const Property& entry = all_.at(key);
    const auto hint = entry.value.contains('#') ? "; a comment needs a line of its own" : "";
    reject_line(path_, entry.line, cat(entry.key, " is \"", entry.value, "\", but must be ", wanted, hint));
  }

  void require(bool present, std::string_view key) const {
    if (!present) throw Error{ErrorCode::configuration, cat("the file must set ", key), {.resource = path_}};
  }

  // Call it last. A key that is nearly a real one is an error.
  std::vector<std::string> unused_keys() {
    known_.append_range(split(keys_without_effect, ' '));
    known_.append_range(split(polling_keys, ' '));
    known_.emplace_back("workerIdentifier");
    std::vector<std::string> keys;
    for (const auto& [key, entry] : unused_) {
      const auto meant = std::ranges::contains(known_, key) ? std::nullopt : closest_match(key, known_);
      if (meant)
        reject_line(path_, entry.line, cat("there is no key ", entry.key, "; did you mean ", *meant, "?"));
      keys.push_back(entry.key);
    }
    return keys;
  }

 private:
  std::string path_;
  std::map<std::string, Property> all_;
  std::map<std::string, Property> unused_;
  std::vector<std::string> known_;
};

void read_role(Settings& settings, const std::string& key, std::span<const std::string> arguments,
               ServiceOptions& service, ClientOptions& client) {
  if (arguments.size() < 2) settings.reject(key, "the class, a role's ARN and a session name, joined by |");
  service.role_arn = arguments[0];
  client.role_session_name = arguments[1];
  for (const std::string& argument : arguments.subspan(2)) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("externalId=")) client.role_external_id = value;
    if (argument.starts_with("endpoint="))
      client.sts.endpoint = value.contains("://") ? value : "https://" + value;
  }
}

// The value lists Java classes, each with arguments after '|'. The first that weir can stand in for is used.
void read_credentials(Settings& settings, const std::string& key, ServiceOptions& service,
                      ClientOptions& client) {
  if (settings.text(key).empty()) return;
  for (const std::string& provider : split(settings.text(key), ',')) {
    const auto words = split(provider, '|');
    if (words.empty()) continue;
    const std::string name = words[0].substr(words[0].rfind('.') + 1);
    if (upper(name).contains("STSASSUMEROLE")) {
      read_role(settings, key, std::span{words}.subspan(1), service, client);
      return;
    }
    if (name == "ProfileCredentialsProvider" && words.size() == 2) client.profile = words[1];
    if (std::ranges::contains(split(chain_providers, ' '), name)) return;
  }
  settings.reject(key,
                  "DefaultCredentialsProvider, a part of it, or KclStsAssumeRoleCredentialsProvider, "
                  "because weir cannot run Java classes");
}

ClientOptions read_client(Settings& settings) {
  ClientOptions client;
  client.region = settings.text("regionName");
  if (client.region.empty()) client.region = settings.text("kinesisClient.region");
  client.kinesis.endpoint = settings.text("kinesisEndpoint");
  client.dynamodb.endpoint = settings.text("dynamoDBEndpoint");
  read_credentials(settings, "AwsCredentialsProvider", client.kinesis, client);
  const std::string dynamodb_key = "AwsCredentialsProviderDynamoDB";
  read_credentials(settings, dynamodb_key, client.dynamodb, client);
  if (!settings.has(dynamodb_key)) client.role_arn = std::exchange(client.kinesis.role_arn, {});
  return client;
}

// As in the daemon, an ARN wins and only its name is used. AWS's sample has one that names no real account.
std::string read_stream(Settings& settings) {
  constexpr std::string_view marker = ":stream/";
  std::string name = settings.text("streamName");
  const std::string arn = settings.text("streamArn");
  if (arn.empty()) return name;
  if (!arn.starts_with("arn:") || !arn.contains(marker))
    settings.reject("streamArn", "the ARN of a Kinesis stream");
  return arn.substr(arn.find(marker) + marker.size());
}

Position read_start(Settings& settings) {
  const std::string time_key = "initialPositionInStreamExtended";
  const std::string word = settings.choice("initialPositionInStream", "LATEST, TRIM_HORIZON, AT_TIMESTAMP");
  if (const std::string seconds = settings.text(time_key); !seconds.empty()) {
    const auto time = parse_number<double>(seconds).and_then(from_epoch_seconds);
    if (!time) settings.reject(time_key, "a time in seconds since 1970");
    return Position::at(*time);
  }
  settings.require(word != "AT_TIMESTAMP", cat(time_key, ", the time that AT_TIMESTAMP stands for"));
  return word == "LATEST" ? Position::latest() : Position::oldest();
}

void read_retrieval(Settings& settings, MultiLangOptions& host) {
  ReadOptions& reading = host.consumer.reading;
  const std::string mode = settings.choice("retrievalMode", "DEFAULT, FANOUT, POLLING");
  const bool has_polling_key = std::ranges::any_of(split(polling_keys, ' '),
                                                   [&](const std::string& key) { return settings.has(key); });
  milliseconds idle = 5s;  // Between the empty events of a subscription.
  if (mode == "FANOUT" || (mode == "DEFAULT" && !has_polling_key)) {
    reading.fan_out.enabled = true;
    reading.fan_out.consumer_name = settings.text("fanoutConfig.consumerName");
    reading.fan_out.consumer_arn = settings.text("fanoutConfig.consumerArn");
  } else {
    reading.poll.page_limit = settings.number("maxRecords", 1, 10'000).value_or(10'000);
    reading.batch.max_records = static_cast<std::size_t>(reading.poll.page_limit);
    const auto pause = settings.period("idleTimeBetweenReadsInMillis", 0);
    reading.poll.busy_interval = pause.value_or(0ms);
    reading.poll.idle_interval = idle = std::max(pause.value_or(1500ms), 200ms);
  }
  if (settings.flag("callProcessRecordsEvenForEmptyRecordList")) host.empty_batch_interval = idle;
  reading.drop_strays = settings.flag("weirDropStrays");
}

void read_leases(Settings& settings, LeaseOptions& leases) {
  if (const auto failover = settings.period("failoverTimeMillis", 1)) leases.kcl_failover = *failover;
  if (const auto most = settings.number("maxLeasesForWorker", 1)) leases.max_shards = *most;
  leases.audit_interval = settings.period("shardSyncIntervalMillis", 1).value_or(leases.audit_interval);
  leases.drain_timeout = settings.period("gracefulLeaseHandoffTimeoutMillis", 1).value_or(30s);
}

void read_supervision(Settings& settings, MultiLangOptions& host) {
  host.command = split(settings.text("executableName"), ' ');
  if (const auto seconds = settings.number("timeoutInSeconds", 1))
    host.reply_timeout = std::chrono::seconds{*seconds};
  host.shutdown_grace = settings.period("shutdownGraceMillis", 0).value_or(host.shutdown_grace);
  host.restart.first =
      std::max(settings.period("taskBackoffTimeMillis", 0).value_or(host.restart.first), 10ms);
}

}  // namespace
}  // namespace weir::multilang

weir::MultiLangProperties weir::read_multilang_properties(const std::string& path) {
  using namespace multilang;
  Settings settings{path};
  MultiLangProperties properties{.client = read_client(settings)};
  MultiLangOptions& host = properties.host;
  host.consumer.streams = {read_stream(settings)};
  host.consumer.group = settings.text("applicationName");
  host.consumer.worker_name = settings.text("workerId");
  host.consumer.start = read_start(settings);
  host.consumer.warn_of_unused_start = false;  // Every file has a start, which only the first run uses.
  host.table = settings.text("tableName");
  read_retrieval(settings, host);
  read_leases(settings, host.consumer.leases);
  read_supervision(settings, host);

  // A misspelt key is the likelier cause of a missing one, so that is reported first.
  host.ignored_keys = settings.unused_keys();
  settings.require(!host.command.empty(), "executableName");
  settings.require(!host.consumer.group.empty(), "applicationName");
  settings.require(!host.consumer.streams[0].empty(), "streamName or streamArn");
  return properties;
}
