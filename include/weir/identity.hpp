#pragma once

#include <stop_token>
#include <string>

#include "weir/client.hpp"

namespace weir {

// What a Client found in its options, the environment and the AWS config files. It holds no secret.
struct ClientSetup {
  std::string region;
  std::string kinesis_endpoint;
  std::string credential_source;  // "environment variables", "profile prod (SSO)", "instance metadata".
  bool local = false;             // The Kinesis endpoint is on loopback.
};

struct CallerIdentity {
  std::string account;
  std::string arn;
};

// Both describe the credentials that sign Kinesis calls. They block, and throw Error.

// Fetches the credentials, but does not check that AWS accepts them.
ClientSetup describe_setup(const Client& client, std::stop_token stop = {});
// Asks STS, which needs no permission. A local Kinesis server has no STS.
CallerIdentity caller_identity(const Client& client, std::stop_token stop = {});

}  // namespace weir
