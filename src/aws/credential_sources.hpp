#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "aws/call.hpp"

// Where credentials come from. Everything here blocks, and throws Error.
namespace weir::aws {

struct SourceContext {
  const Settings& settings;
  std::function<Result<Response>(Job)> send;
  std::stop_token stop;
};

struct Role {
  std::string arn;
  std::string session_name;
  std::string external_id;
  std::string duration_seconds;
};

// The first source that is configured, in the order of AWS's SDKs. For a `local` endpoint the last resort is
// placeholder keys, and otherwise instance metadata.
Keys find_credentials(const SourceContext& context, bool local, bool renewing);

// `signing` has the cache or the keys that sign the request.
Keys assume_role(const SourceContext& context, const Role& role, Job signing);
Keys sso_credentials(const SourceContext& context, const Profiles& profiles, const std::string& profile_name);

// Runs a credential_process command line, and returns what it prints.
std::string run_credential_process(const SourceContext& context, const std::string& command);

// Refuses keys with a part missing or unfit for a header.
Keys checked(Keys keys);

}  // namespace weir::aws
