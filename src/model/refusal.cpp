#include "model/refusal.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::model {
namespace {

constexpr std::string_view suffix = "Exception";

ErrorCode code_of(std::string_view type) {
  using enum ErrorCode;
  constexpr std::pair<std::string_view, ErrorCode> codes[] = {
      {"ProvisionedThroughputExceeded", throttled},
      {"LimitExceeded", limit_exceeded},
      {"Throttling", throttled},
      {"KMSThrottling", throttled},
      {"InternalFailure", unavailable},
      {"ServiceUnavailable", unavailable},
      {"ResourceNotFound", not_found},
      {"ResourceInUse", conflict},
      {"ExpiredIterator", expired},
      {"ExpiredNextToken", expired},
      {"TrimmedDataAccess", trimmed},
      {"AccessDenied", access_denied},
      {"ExpiredToken", credentials},
      {"UnrecognizedClient", credentials},
  };
  const auto* found = std::ranges::find(codes, type, &std::pair<std::string_view, ErrorCode>::first);
  if (found != std::end(codes)) return found->second;
  return type.starts_with("KMS") ? access_denied : invalid_argument;
}

}  // namespace

std::unexpected<Error> refuse(std::string_view type, std::string_view message) {
  if (type.ends_with(suffix)) type.remove_suffix(suffix.size());
  const bool over_rate = type == "LimitExceeded" && message.starts_with("Rate exceeded");
  return fail(over_rate ? ErrorCode::throttled : code_of(type), message, {.service_code = std::string{type}});
}

std::string wire_type(const Error& error) {
  const std::string& type = error.context().service_code;
  const bool bare = type == "InternalFailure" || type == "ServiceUnavailable" || type == "KMSOptInRequired";
  return bare ? type : cat(type, suffix);
}

std::unexpected<Error> shard_rate_exceeded(std::string_view stream, std::string_view shard) {
  return refuse("ProvisionedThroughputExceeded", cat("Rate exceeded for shard ", shard, " in stream ", stream,
                                                     " under account ", account_id, "."));
}

}  // namespace weir::model
