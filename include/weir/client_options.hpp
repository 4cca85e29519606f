#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "weir/log.hpp"

namespace weir {

struct Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;  // Temporary keys only.
};

// What one service does differently from the rest.
struct ServiceOptions {
  std::string endpoint;
  std::string role_arn;  // In place of the client's `role_arn`.
};

// An empty setting is looked up as every AWS tool does: in the AWS_* variables, then in the profile.
struct ClientOptions {
  std::string region;
  std::string profile;
  std::optional<Credentials> credentials;  // In place of every other source.
  std::string role_arn;                    // Assumed with the credentials found, and renewed.
  std::string role_external_id;
  std::string role_session_name;

  // A URL for every service that has none of its own. On loopback, no region or keys are needed.
  std::string endpoint;
  ServiceOptions kinesis;
  ServiceOptions dynamodb;
  ServiceOptions dynamodb_streams;  // What is empty here is taken from `dynamodb`.
  ServiceOptions s3;
  ServiceOptions sts;
  std::optional<bool> fips;
  std::optional<bool> dual_stack;

  std::string proxy;      // "http://[USER:PASSWORD@]HOST:PORT", in place of HTTPS_PROXY and HTTP_PROXY.
  std::string ca_bundle;  // A PEM file to trust in place of the system's authorities.

  std::chrono::milliseconds connect_timeout = std::chrono::seconds{3};
  std::chrono::milliseconds attempt_timeout = std::chrono::seconds{30};  // One request and its reply.
  std::chrono::milliseconds call_timeout = std::chrono::seconds{60};     // A call with all its retries.
  // The wait before a retry doubles from the first value to the last, with jitter.
  std::chrono::milliseconds first_backoff{50};
  std::chrono::milliseconds first_throttle_backoff{200};
  std::chrono::milliseconds max_backoff = std::chrono::seconds{5};

  std::size_t max_connections = 64;  // To each host. Fan-out subscriptions do not count.
  // Threads that receive and decode. 0 is one for each core, up to 4. DynamoDB calls have one more.
  std::size_t io_threads = 0;

  LogCallback log;
};

}  // namespace weir
