#include "aws/endpoints.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::aws {
namespace {

struct Partition {
  std::string_view region_prefix;
  std::string_view domain;
  std::string_view dual_stack_domain;
};

const Partition& partition_of(std::string_view region) {
  static constexpr Partition partitions[] = {
      {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
      {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
      {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
      {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
      {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
      {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
      {"", "amazonaws.com", "api.aws"},
  };
  return *std::ranges::find_if(partitions,
                               [&](const Partition& one) { return region.starts_with(one.region_prefix); });
}

// The account of "arn:PARTITION:kinesis:REGION:ACCOUNT:...", or "".
std::string_view kinesis_account(std::string_view arn) {
  if (!arn.starts_with("arn:")) return {};
  std::string_view fields[5];
  for (auto& field : fields) {
    const auto colon = arn.find(':');
    if (colon == arn.npos) return {};
    field = arn.substr(0, colon);
    arn.remove_prefix(colon + 1);
  }
  return fields[2] == "kinesis" && is_decimal(fields[4]) ? fields[4] : "";
}

bool is_data_operation(std::string_view operation) {
  return operation == "GetRecords" || operation == "PutRecords" || operation == "PutRecord" ||
         operation == "GetShardIterator" || operation == "SubscribeToShard";
}

std::string host_prefix(const Settings& settings, const Request& request) {
  const std::string_view region = settings.region;
  const std::string_view fips = settings.fips ? "-fips" : "";
  // GovCloud's plain regional hosts are its FIPS hosts.
  const std::string_view regional_fips = region.starts_with("us-gov-") && !settings.dual_stack ? "" : fips;
  if (request.service == Service::dynamodb_streams) {
    return cat(settings.dual_stack ? "streams-" : "streams.", "dynamodb", regional_fips);
  }
  if (request.service == Service::kinesis && !region.starts_with("us-iso-") &&
      !region.starts_with("us-isob-")) {
    if (const auto account = kinesis_account(request.resource); !account.empty()) {
      return cat(account, is_data_operation(request.operation) ? ".data" : ".control", "-kinesis", fips);
    }
  }
  return cat(traits_of(request.service).id, regional_fips);
}

// A dot in the name would not match the wildcard certificate.
bool fits_in_host(std::string_view bucket) {
  return bucket.size() <= 63 &&
         bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == bucket.npos;
}

Result<Url> s3_endpoint(const Settings& settings, const Request& request) {
  if (!is_bucket_name(request.bucket)) {
    return fail(ErrorCode::invalid_argument, cat("\"", request.bucket, "\" is not a bucket name"));
  }
  const auto& custom = settings.services[Service::s3].endpoint;
  Url url =
      custom ? *custom
             : regional_url(cat("s3", settings.fips ? "-fips" : "", settings.dual_stack ? ".dualstack" : ""),
                            settings.region);
  if (!custom && fits_in_host(request.bucket)) {
    url.host = cat(request.bucket, ".", url.host);
    url.path = request.path;
  } else {
    const bool whole_bucket = request.path == "/" || request.path.starts_with("/?");
    url.path += cat("/", request.bucket, request.path.substr(whole_bucket ? 1 : 0));
  }
  return url;
}

}  // namespace

Result<Url> endpoint_for(const Settings& settings, const Request& request) {
  const ServiceSettings& service = settings.services[request.service];
  if (settings.placeholder_region && !service.local) return std::unexpected{missing_region()};
  if (request.service == Service::s3) return s3_endpoint(settings, request);
  Url url = service.endpoint
                ? *service.endpoint
                : regional_url(host_prefix(settings, request), settings.region, settings.dual_stack);
  url.path += request.path;
  return url;
}

Url regional_url(std::string_view prefix, std::string_view region, bool dual_stack) {
  const Partition& partition = partition_of(region);
  return {.host = cat(prefix, ".", region, ".", dual_stack ? partition.dual_stack_domain : partition.domain)};
}

// Looser than today's rule, because old buckets have capitals and underscores.
bool is_bucket_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
  return name.size() >= 3 && name.size() <= 255 && name.find_first_not_of(allowed) == name.npos;
}

}  // namespace weir::aws
