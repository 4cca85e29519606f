#include "aws/settings.hpp"

#include <algorithm>
#include <initializer_list>

#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// A value, and where the user wrote it.
struct Choice {
  std::string value;
  std::string source;
};

Choice first_set(std::initializer_list<Choice> choices) {
  const auto* found =
      std::ranges::find_if(choices, [](const Choice& choice) { return !choice.value.empty(); });
  return found == choices.end() ? Choice{} : *found;
}

[[noreturn]] void refuse_setting(std::string_view cause) { throw Error{ErrorCode::configuration, cause}; }

Result<Url> parse_proxy(const Choice& choice) {
  auto url =
      Url::parse(choice.value.contains("://") ? choice.value : "http://" + choice.value, choice.source);
  if (url && url->tls) {
    return fail(
        ErrorCode::configuration,
        cat(choice.source, " must start with http://; TLS runs end to end through the proxy's tunnel"));
  }
  return url;
}

void check_limits(const ClientOptions& options) {
  const std::pair<std::string_view, std::chrono::milliseconds> durations[] = {
      {"connect_timeout", options.connect_timeout},
      {"attempt_timeout", options.attempt_timeout},
      {"call_timeout", options.call_timeout},
      {"first_backoff", options.first_backoff},
      {"first_throttle_backoff", options.first_throttle_backoff},
      {"max_backoff", options.max_backoff}};
  for (const auto& [name, duration] : durations) {
    if (duration < 1ms || duration > 24h) refuse_setting(cat(name, " must be between 1 ms and 24 hours"));
  }
  if (options.max_connections == 0) refuse_setting("max_connections must be at least 1");
  if (options.io_threads > 256) refuse_setting("io_threads must be at most 256");
  if (const auto& keys = options.credentials;
      keys && (keys->access_key_id.empty() || keys->secret_access_key.empty())) {
    refuse_setting("credentials need both an access key id and a secret access key");
  }
}

ServiceOptions options_of(const ClientOptions& options, Service service) {
  const auto& streams = options.dynamodb_streams;
  switch (service) {
    case Service::kinesis:
      return options.kinesis;
    case Service::dynamodb:
      return options.dynamodb;
    case Service::s3:
      return options.s3;
    case Service::sts:
      return options.sts;
    case Service::dynamodb_streams:
      break;
  }
  return {.endpoint = streams.endpoint.empty() ? options.dynamodb.endpoint : streams.endpoint,
          .role_arn = streams.role_arn.empty() ? options.dynamodb.role_arn : streams.role_arn};
}

// Completes the settings, and throws at the first that cannot work.
class Resolver {
 public:
  explicit Resolver(Settings& settings)
      : settings_{settings},
        options_{settings.options},
        profiles_{value_or_throw(Profiles::load(settings.environment))} {}

  void run() {
    choose_profile();
    settings_.fips = options_.fips ? *options_.fips : flag("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    settings_.dual_stack = options_.dual_stack ? *options_.dual_stack
                                               : flag("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint");
    settings_.ca_bundle = settings_.environment.expand_home(
        first_set({{options_.ca_bundle}, variable("AWS_CA_BUNDLE"), in_profile("ca_bundle")}).value);
    for (const Service service : all_services) choose_service(service);
    settings_.sso_endpoint = endpoint("sso", {});
    settings_.sso_oidc_endpoint = endpoint("sso_oidc", {});
    choose_region();
    if (!options_.proxy.empty()) value_or_throw(parse_proxy({options_.proxy, "the proxy"}));
  }

 private:
  Choice variable(const std::string& name) const { return {settings_.environment[name], name}; }

  Choice in_profile(std::string_view key) const {
    return {profiles_.profile(settings_.profile)[key], cat(key, " in profile ", settings_.profile)};
  }

  bool flag(const std::string& name, std::string_view key) const {
    const Choice choice = first_set({variable(name), in_profile(key), {"false"}});
    const std::string value = to_lower(choice.value);
    if (value != "true" && value != "false") refuse_setting(cat(choice.source, " must be true or false"));
    return value == "true";
  }

  void choose_profile() {
    settings_.profile =
        first_set({{options_.profile}, variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), {"default"}})
            .value;
    if (settings_.profile != "default" && !profiles_.profile(settings_.profile).exists()) {
      refuse_setting(cat("there is no profile \"", settings_.profile, "\" in ", profiles_.paths()));
    }
  }

  Choice configured_endpoint(std::string_view id) const {
    if (flag("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls")) return {};
    const std::string name = in_profile("services").value;
    const auto services = profiles_.services(name);
    if (!name.empty() && !services.exists())
      refuse_setting(cat("there is no [services ", name, "] in ", profiles_.paths()));
    std::string own_variable = "AWS_ENDPOINT_URL_";
    for (const char letter : id) {
      own_variable += letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
    }
    return first_set(
        {variable(own_variable),
         variable("AWS_ENDPOINT_URL"),
         {services[cat(id, ".endpoint_url")], cat("endpoint_url of ", id, " in [services ", name, "]")},
         in_profile("endpoint_url")});
  }

  std::optional<Url> endpoint(std::string_view id, const std::string& own) const {
    const Choice choice = first_set(
        {{own, cat("the ", id, " endpoint")}, {options_.endpoint, "the endpoint"}, configured_endpoint(id)});
    if (choice.value.empty()) return std::nullopt;
    if (settings_.fips || settings_.dual_stack) {
      refuse_setting(cat(choice.source, " cannot be combined with ", settings_.fips ? "FIPS" : "dual-stack",
                         " endpoints"));
    }
    Url url = value_or_throw(Url::parse(choice.value, choice.source));
    if (url.path.contains('?') || !url.user.empty())
      refuse_setting(cat(choice.source, " cannot have a login or a query"));
    while (url.path.ends_with('/')) url.path.pop_back();
    return url;
  }

  void choose_service(Service service) {
    const ServiceOptions own = options_of(options_, service);
    ServiceSettings& chosen = settings_.services[service];
    chosen.endpoint = endpoint(traits_of(service).id, own.endpoint);
    chosen.local = chosen.endpoint && chosen.endpoint->is_loopback();
    chosen.role_arn = own.role_arn.empty() ? options_.role_arn : own.role_arn;
    if (!chosen.role_arn.empty() && !chosen.role_arn.starts_with("arn:")) {
      refuse_setting(
          cat("the role \"", chosen.role_arn, "\" is not of the form arn:aws:iam::ACCOUNT:role/NAME"));
    }
  }

  void choose_region() {
    const Choice choice = first_set({{options_.region, "the region"},
                                     variable("AWS_REGION"),
                                     variable("AWS_DEFAULT_REGION"),
                                     in_profile("region")});
    settings_.placeholder_region = choice.value.empty();
    settings_.region = settings_.placeholder_region ? "us-east-1" : choice.value;
    if (!is_region(settings_.region)) {
      refuse_setting(cat(choice.source, " is \"", choice.value, "\", which is not a name like us-east-1"));
    }
    const auto is_local = [&](Service service) { return settings_.services[service].local; };
    if (settings_.placeholder_region && std::ranges::none_of(all_services, is_local)) throw missing_region();
  }

  Settings& settings_;
  const ClientOptions& options_;
  Profiles profiles_;
};

}  // namespace

const ServiceTraits& traits_of(Service service) {
  static constexpr std::array<ServiceTraits, all_services.size()> traits{{
      {"kinesis", "kinesis", "Kinesis_20131202.", "application/x-amz-json-1.1"},
      {"dynamodb", "dynamodb", "DynamoDB_20120810.", "application/x-amz-json-1.0"},
      {"dynamodb_streams", "dynamodb", "DynamoDBStreams_20120810.", "application/x-amz-json-1.0"},
      {"s3", "s3", "", ""},
      {"sts", "sts", "", "application/x-www-form-urlencoded"},
  }};
  return traits[static_cast<std::size_t>(service)];
}

Result<Settings> Settings::resolve(const ClientOptions& options, Environment environment) {
  try {
    check_limits(options);
    Settings settings{.options = options, .environment = std::move(environment)};
    Resolver{settings}.run();
    return settings;
  } catch (const Error& error) {
    return std::unexpected{error};
  }
}

Result<std::optional<Url>> Settings::proxy_for(const Url& url) const {
  const auto variable = [&](const std::string& upper) {
    return first_set({{environment[to_lower(upper)], to_lower(upper)}, {environment[upper], upper}});
  };
  Choice choice{options.proxy, "the proxy"};
  if (choice.value.empty() && !url.is_loopback() && !matches_no_proxy(url, variable("NO_PROXY").value)) {
    choice = variable(url.tls ? "HTTPS_PROXY" : "HTTP_PROXY");
  }
  if (choice.value.empty()) return std::nullopt;
  return parse_proxy(choice);
}

bool is_region(std::string_view text) {
  return !text.empty() && text.size() < 64 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

Error missing_region() {
  return {ErrorCode::configuration,
          "no AWS region is set; pass one, set AWS_REGION, or add `region` to the profile"};
}

}  // namespace weir::aws
