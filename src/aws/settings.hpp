#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "aws/profiles.hpp"
#include "aws/runtime.hpp"
#include "aws/url.hpp"
#include "weir/client_options.hpp"

namespace weir::aws {

inline constexpr std::array all_services{Service::kinesis, Service::dynamodb, Service::dynamodb_streams,
                                         Service::s3, Service::sts};

// One value for each service.
template <class T>
class PerService {
 public:
  T& operator[](Service service) { return values_[static_cast<std::size_t>(service)]; }
  const T& operator[](Service service) const { return values_[static_cast<std::size_t>(service)]; }

 private:
  std::array<T, all_services.size()> values_{};
};

struct ServiceTraits {
  std::string_view id;  // As config files spell it.
  std::string_view signing_name;
  std::string_view target_prefix;  // Empty unless the service speaks JSON.
  std::string_view content_type;
};

const ServiceTraits& traits_of(Service service);

struct ServiceSettings {
  std::optional<Url> endpoint;  // Empty for AWS's own.
  std::string role_arn;
  bool local = false;  // The endpoint is on loopback.
};

// The options, completed from the environment and the profile.
struct Settings {
  static Result<Settings> resolve(const ClientOptions& options, Environment environment);

  // The proxy for a URL, if any. The environment's proxies do not apply to loopback.
  Result<std::optional<Url>> proxy_for(const Url& url) const;

  ClientOptions options;
  Environment environment;
  std::string profile;
  std::string region;
  bool placeholder_region = false;  // None was given, which only loopback endpoints tolerate.
  bool fips = false;
  bool dual_stack = false;
  std::string ca_bundle;
  PerService<ServiceSettings> services;
  std::optional<Url> sso_endpoint;
  std::optional<Url> sso_oidc_endpoint;
};

bool is_region(std::string_view text);
Error missing_region();

}  // namespace weir::aws
