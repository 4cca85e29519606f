#include "aws/credential_sources.hpp"

#include <algorithm>
#include <set>

#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr auto metadata_timeout = 2s;

[[noreturn]] void refuse(std::string_view cause) { throw Error{ErrorCode::credentials, cause}; }

std::string either(const std::string& first, const std::string& second) {
  return first.empty() ? second : first;
}

std::optional<Timestamp> expiry_from(const std::string& text, std::string_view source) {
  const auto time = parse_iso8601(text);
  if (!time && !text.empty()) refuse(cat("the expiration from ", source, " is not an ISO 8601 time"));
  return time;
}

Keys keys_from_json(std::string_view text, std::string_view token_name, const std::string& source) {
  const auto json = Json::parse(text);
  if (!json) refuse(cat("the credentials from ", source, " are not JSON"));
  return checked(
      {{(*json)["AccessKeyId"].text(), (*json)["SecretAccessKey"].text(), (*json)[token_name].text()},
       expiry_from((*json)["Expiration"].text(), source),
       source});
}

// Token files rotate, so each renewal reads them again.
std::string read_token(const std::string& path) {
  const auto text = read_settings_file(path);
  if (!text) refuse(cat("cannot read the token file ", text.error().what()));
  return std::string{trim(*text)};
}

Keys call_sts(const SourceContext& context, const char* operation, const Role& role,
              std::string_view web_token, Job job) {
  const std::string session =
      either(role.session_name, cat("weir-", wall_clock().time_since_epoch().count()));
  job.request = {.service = Service::sts,
                 .operation = operation,
                 .resource = role.arn,
                 .body = encode_form({{"Action", operation},
                                      {"Version", "2011-06-15"},
                                      {"RoleArn", role.arn},
                                      {"RoleSessionName", session},
                                      {"ExternalId", role.external_id},
                                      {"DurationSeconds", role.duration_seconds},
                                      {"WebIdentityToken", web_token}})};
  const std::string reply = value_or_throw(context.send(std::move(job))).body;
  return checked(
      {{xml_text(reply, "AccessKeyId"), xml_text(reply, "SecretAccessKey"), xml_text(reply, "SessionToken")},
       expiry_from(xml_text(reply, "Expiration"), "STS"),
       cat("role ", role.arn, web_token.empty() ? "" : " (web identity)")});
}

Keys web_identity(const SourceContext& context, const Role& role, const std::string& token_file) {
  if (role.arn.empty()) refuse("a web identity token file is set, but no role ARN");
  return call_sts(context, "AssumeRoleWithWebIdentity",
                  {role.arn, role.session_name, "", role.duration_seconds},
                  read_token(context.settings.environment.expand_home(token_file)), {});
}

std::optional<Keys> from_environment(const Environment& environment) {
  if (environment["AWS_ACCESS_KEY_ID"].empty() && environment["AWS_SECRET_ACCESS_KEY"].empty())
    return std::nullopt;
  return checked({.credentials = {environment["AWS_ACCESS_KEY_ID"], environment["AWS_SECRET_ACCESS_KEY"],
                                  environment["AWS_SESSION_TOKEN"]},
                  .source = "environment variables"});
}

std::optional<Keys> from_container(const SourceContext& context) {
  const Environment& environment = context.settings.environment;
  const std::string relative = environment["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];
  const std::string full = relative.empty() ? environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"]
                                            : "http://169.254.170.2" + relative;
  if (full.empty()) return std::nullopt;
  Url url = value_or_throw(Url::parse(full, "the container credentials URI"));
  const bool agent =
      url.host == "169.254.170.2" || url.host == "169.254.170.23" || url.host == "fd00:ec2::23";
  if (!url.tls && !url.is_loopback() && !agent) {
    refuse(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, loopback, or the address of the ECS or EKS "
        "agent");
  }
  if (url.path.empty()) url.path = "/";
  Job job{.request = {.operation = "GetContainerCredentials",
                      .method = "GET",
                      .attempt_timeout = metadata_timeout},
          .url = url,
          .direct = !url.tls,
          .call_timeout = 2 * metadata_timeout};
  const std::string token_file = environment["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"];
  const std::string token =
      token_file.empty() ? environment["AWS_CONTAINER_AUTHORIZATION_TOKEN"] : read_token(token_file);
  if (!token.empty()) job.request.headers = {{"authorization", token}};
  return keys_from_json(value_or_throw(context.send(std::move(job))).body, "Token", "the container's agent");
}

class InstanceMetadata {
 public:
  InstanceMetadata(const SourceContext& context, const Profiles::Section& profile)
      : context_{context}, profile_{profile} {}

  bool disabled() const {
    return to_lower(context_.settings.environment["AWS_EC2_METADATA_DISABLED"]) == "true";
  }
  std::string chosen_endpoint() const {
    return setting("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT");
  }

  Keys fetch() const {
    const Headers session = open_session();
    const std::string roles = "/latest/meta-data/iam/security-credentials/";
    const std::string listed = value_or_throw(send("GET", roles, session)).body;
    const std::string role = encode_parameter(trim(std::string_view{listed}.substr(0, listed.find('\n'))));
    return keys_from_json(value_or_throw(send("GET", roles + role, session)).body, "Token",
                          "instance metadata");
  }

 private:
  std::string setting(std::string_view key, std::string_view variable) const {
    return either(context_.settings.environment[variable], profile_[key]);
  }

  // A service that refuses sessions speaks only the first version of the protocol, which needs no header.
  Headers open_session() const {
    const auto token = send("PUT", "/latest/api/token", {{"x-aws-ec2-metadata-token-ttl-seconds", "300"}});
    if (token) return {{"x-aws-ec2-metadata-token", std::string{trim(token->body)}}};
    const bool required =
        to_lower(setting("ec2_metadata_v1_disabled", "AWS_EC2_METADATA_V1_DISABLED")) == "true";
    if (required || token.error().retryable()) throw Error{token.error()};
    return {};
  }

  Result<Response> send(const char* method, const std::string& path, Headers headers) const {
    const bool ipv6 = to_lower(setting("ec2_metadata_service_endpoint_mode",
                                       "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE")) == "ipv6";
    Url url = value_or_throw(
        Url::parse(either(chosen_endpoint(), ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254"),
                   "the instance metadata endpoint"));
    url.path = path;
    return context_.send(
        {.request = {.operation = "GetInstanceMetadata", .method = method, .headers = std::move(headers)},
         .url = url,
         .direct = true,
         .call_timeout = metadata_timeout});
  }

  const SourceContext& context_;
  Profiles::Section profile_;
};

// Follows a profile to its keys, through any roles that it chains.
class ProfileSource {
 public:
  ProfileSource(const SourceContext& context, const Profiles& profiles)
      : context_{context}, profiles_{profiles} {}

  std::optional<Keys> resolve(const std::string& name) {
    const auto profile = profiles_.profile(name);
    const bool is_source = !visited_.empty();
    const bool repeated = !visited_.insert(name).second;
    const bool has_keys = !profile["aws_access_key_id"].empty() || !profile["aws_secret_access_key"].empty();
    // A source profile's own keys end the chain, which lets a profile be its own source.
    if (!profile["role_arn"].empty() && !(is_source && has_keys)) {
      if (repeated) refuse(cat("the source_profile settings form a loop at profile ", name));
      return role_of(name, profile);
    }
    if (!profile["sso_account_id"].empty() || !profile["sso_role_name"].empty())
      return sso_credentials(context_, profiles_, name);
    if (has_keys) {
      return checked({.credentials = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
                                      profile["aws_session_token"]},
                      .source = cat("profile ", name)});
    }
    if (const std::string command = profile["credential_process"]; !command.empty()) {
      return keys_from_json(run_credential_process(context_, command), "SessionToken",
                            cat("profile ", name, " (credential_process)"));
    }
    if (!profile["login_session"].empty()) needs_aws_cli(name, "login_session");
    return std::nullopt;
  }

 private:
  [[noreturn]] static void needs_aws_cli(const std::string& name, std::string_view setting) {
    refuse(cat("profile ", name, " has ", setting,
               ", which needs the AWS CLI; use a profile with `credential_process = ",
               "aws configure export-credentials --format process --profile ", name, "`"));
  }

  Keys role_of(const std::string& name, const Profiles::Section& profile) {
    const Role role{profile["role_arn"], profile["role_session_name"], profile["external_id"],
                    profile["duration_seconds"]};
    if (!profile["mfa_serial"].empty()) needs_aws_cli(name, "mfa_serial");
    if (const std::string file = profile["web_identity_token_file"]; !file.empty())
      return web_identity(context_, role, file);
    auto source = source_of(profile);
    if (!source)
      refuse(cat("profile ", name,
                 " has a role_arn, but no source_profile or credential_source that gives credentials"));
    return assume_role(context_, role, {.keys = std::make_shared<const Keys>(std::move(*source))});
  }

  std::optional<Keys> source_of(const Profiles::Section& profile) {
    if (const std::string name = profile["source_profile"]; !name.empty()) return resolve(name);
    const std::string kind = to_lower(profile["credential_source"]);
    if (kind == "environment") return from_environment(context_.settings.environment);
    if (kind == "ecscontainer") return from_container(context_);
    const InstanceMetadata metadata{context_, profile};
    if (kind == "ec2instancemetadata" && !metadata.disabled()) return metadata.fetch();
    return std::nullopt;
  }

  const SourceContext& context_;
  const Profiles& profiles_;
  std::set<std::string> visited_;
};

Keys last_resort(const SourceContext& context, const Profiles& profiles, bool local, bool renewing) {
  const InstanceMetadata metadata{context, profiles.profile(context.settings.profile)};
  if (local && (metadata.disabled() || metadata.chosen_endpoint().empty())) {
    return {.credentials = {"local", "local"}, .source = "placeholder keys for a local endpoint"};
  }
  const std::string none =
      cat("no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or ",
          "configure profile ", context.settings.profile, " in ", profiles.paths());
  if (metadata.disabled()) refuse(none);
  try {
    return metadata.fetch();
  } catch (const Error& error) {
    // A service that has answered before is only having a bad moment.
    if (renewing || error.code() == ErrorCode::cancelled) throw;
    refuse(cat(none, " (instance metadata: ", error.cause(), ")"));
  }
}

}  // namespace

Keys checked(Keys keys) {
  const auto& [id, secret, token] = keys.credentials;
  if (id.empty() || secret.empty()) {
    refuse(cat("the credentials from ", keys.source, " lack ",
               id.empty() ? "an access key id" : "a secret access key"));
  }
  if (std::ranges::any_of(id + token, [](unsigned char letter) { return letter < ' '; })) {
    refuse(cat("the credentials from ", keys.source, " hold a line break or another control character"));
  }
  return keys;
}

Keys assume_role(const SourceContext& context, const Role& role, Job signing) {
  return call_sts(context, "AssumeRole", role, "", std::move(signing));
}

Keys find_credentials(const SourceContext& context, bool local, bool renewing) {
  const ClientOptions& options = context.settings.options;
  const Environment& environment = context.settings.environment;
  if (options.credentials)
    return checked({.credentials = *options.credentials, .source = "the client's options"});
  // A profile that the caller names outranks the environment's credentials.
  if (options.profile.empty()) {
    if (auto keys = from_environment(environment)) return *keys;
    if (const std::string file = environment["AWS_WEB_IDENTITY_TOKEN_FILE"]; !file.empty()) {
      return web_identity(context, {environment["AWS_ROLE_ARN"], environment["AWS_ROLE_SESSION_NAME"]}, file);
    }
  }
  // Read afresh, because tools that hand out temporary keys rewrite these files.
  const Profiles profiles = value_or_throw(Profiles::load(environment));
  if (auto keys = ProfileSource{context, profiles}.resolve(context.settings.profile)) return *keys;
  if (auto keys = from_container(context)) return *keys;
  return last_resort(context, profiles, local, renewing);
}

}  // namespace weir::aws
