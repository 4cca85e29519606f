#include "aws/errors.hpp"

#include <algorithm>
#include <optional>

#include "aws/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// Lists of codes have a space on both sides of each.
bool lists(std::string_view list, std::string_view code) {
  return !code.empty() && list.contains(cat(" ", code, " "));
}

constexpr std::string_view expired_token_codes = " ExpiredToken TokenRefreshRequired ";
constexpr std::string_view clock_skew_codes =
    " InvalidSignature SignatureDoesNotMatch RequestTimeTooSkewed RequestExpired RequestInTheFuture ";

constexpr std::pair<ErrorCode, std::string_view> known_codes[] = {
    // The last four are races with another write, which pass as a throttle does and have applied nothing.
    {ErrorCode::throttled,
     " ProvisionedThroughputExceeded Throttling Throttled RequestThrottled RequestLimitExceeded KMSThrottling"
     " TooManyRequests SlowDown TransactionConflict ReplicatedWriteConflict ConditionalRequestConflict"
     " OperationAborted "},
    {ErrorCode::condition_failed, " ConditionalCheckFailed PreconditionFailed "},
    {ErrorCode::expired, " ExpiredIterator ExpiredNextToken "},
    {ErrorCode::trimmed, " TrimmedDataAccess "},
    {ErrorCode::not_found, " ResourceNotFound NoSuchKey NoSuchBucket "},
    {ErrorCode::conflict, " ResourceInUse BucketAlreadyExists BucketAlreadyOwnedByYou "},
    {ErrorCode::limit_exceeded, " LimitExceeded EntityTooLarge TooManyBuckets "},
    {ErrorCode::access_denied,
     " AccessDenied NotAuthorized OptInRequired SubscriptionRequired KMSAccessDenied KMSDisabled "
     "KMSInvalidState"
     " KMSNotFound KMSOptInRequired "},
    {ErrorCode::credentials, expired_token_codes},
    {ErrorCode::credentials, clock_skew_codes},
    {ErrorCode::credentials,
     " UnrecognizedClient InvalidClientTokenId InvalidAccessKeyId InvalidToken MissingAuthenticationToken"
     " IncompleteSignature AuthFailure InvalidIdentityToken IDPRejectedClaim "},
    {ErrorCode::configuration, " PermanentRedirect AuthorizationHeaderMalformed RegionDisabled "},
    {ErrorCode::unavailable,
     " InternalFailure InternalServerError InternalError ServiceUnavailable IDPCommunicationError "},
    {ErrorCode::timeout, " RequestTimeout "},
    {ErrorCode::invalid_argument, " InvalidArgument Validation Serialization UnknownOperation "},
};

std::string bare_code(std::string_view code) {
  code = code.substr(0, code.find(':'));
  code.remove_prefix(code.rfind('#') + 1);
  if (code.ends_with("Exception")) code.remove_suffix(std::string_view{"Exception"}.size());
  return std::string{code};
}

ErrorCode classify_status(int status) {
  switch (status) {
    case 401:
      return ErrorCode::credentials;
    case 403:
      return ErrorCode::access_denied;
    case 404:
      return ErrorCode::not_found;
    case 407:
      return ErrorCode::configuration;
    case 408:
      return ErrorCode::timeout;
    case 409:
      return ErrorCode::conflict;
    case 412:
      return ErrorCode::condition_failed;
    case 413:
      return ErrorCode::limit_exceeded;
    case 429:
      return ErrorCode::throttled;
    case 501:
      return ErrorCode::invalid_argument;
    default:
      break;
  }
  if (status == 0 || status >= 500) return ErrorCode::unavailable;
  return status >= 400 ? ErrorCode::invalid_argument : ErrorCode::configuration;
}

ErrorCode classify(const Fault& fault, std::string_view code, std::string_view action) {
  // This one code reports both call rates and hard quotas. Reads have only the first kind.
  if (code == "LimitExceeded" &&
      (is_read_only(action) || to_lower(fault.message).contains("rate exceeded"))) {
    return ErrorCode::throttled;
  }
  for (const auto& [kind, codes] : known_codes) {
    if (lists(codes, code)) return kind;
  }
  // These services always name a missing resource, so a bare 404 comes from some other server.
  const bool json_service = action.starts_with("kinesis:") || action.starts_with("dynamodb:");
  if (fault.status == 404 && json_service) return ErrorCode::configuration;
  return classify_status(fault.status);
}

// A signature error goes on to quote the request, session token included, so only the first line is kept.
std::string_view first_line(std::string_view message) {
  message = trim(message);
  const auto end = std::ranges::find_if(message, [](unsigned char letter) { return letter < ' '; });
  return {message.begin(), end};
}

std::string describe(const Fault& fault, const std::string& code, ErrorCode kind) {
  constexpr std::size_t max_message_bytes = 1000;
  const std::string_view message = first_line(fault.message).substr(0, max_message_bytes);
  const std::string name = code.empty() ? cat("HTTP ", fault.status) : code;
  if (fault.status == 407) return "the proxy wants a login that it accepts (HTTP 407)";
  if (kind == ErrorCode::configuration && code.empty()) {
    return cat("the server answered ", name, "; check the endpoint and the region");
  }
  std::string text = message.empty() ? cat("the service answered ", name) : cat(message, " (", name, ")");
  return kind == ErrorCode::credentials ? cat("the credentials were refused: ", text) : text;
}

}  // namespace

Fault parse_fault(int status, std::string_view error_type, std::string_view body) {
  Fault fault{.status = status};
  body = trim(body);
  if (body.starts_with('<')) {
    fault.code = xml_text(body, "Code");
    fault.message = xml_text(body, "Message");
    // Front ends name the error by the root element alone.
    const auto root = body.substr(1, body.find_first_of(" />") - 1);
    if (fault.code.empty() && root.ends_with("Exception")) fault.code = root;
  } else if (const auto json = Json::parse(body)) {
    for (const char* name : {"__type", "code", "Code", "error"}) {
      if (fault.code.empty()) fault.code = (*json)[name].text();
    }
    for (const char* name : {"message", "Message", "error_description"}) {
      if (fault.message.empty()) fault.message = (*json)[name].text();
    }
  }
  if (fault.code.empty()) fault.code = error_type;
  return fault;
}

Error to_error(const Fault& fault, std::string action, std::string resource) {
  const std::string code = bare_code(first_line(fault.code));
  const ErrorCode kind = classify(fault, code, action);
  return {kind,
          describe(fault, code, kind),
          {.resource = std::move(resource),
           .action = std::move(action),
           .service_code = code,
           .may_have_applied = kind == ErrorCode::unavailable}};
}

bool is_read_only(std::string_view operation) {
  operation.remove_prefix(operation.find(':') + 1);
  constexpr std::string_view verbs[] = {"Get", "List", "Describe", "Scan", "Query", "Head", "Subscribe"};
  return std::ranges::any_of(verbs, [&](std::string_view verb) { return operation.starts_with(verb); });
}

bool is_expired_token(const Error& error) { return lists(expired_token_codes, error.context().service_code); }

bool may_be_clock_skew(const Error& error) {
  const std::string& code = error.context().service_code;
  // A reply to HEAD has no body, and so no code.
  return lists(clock_skew_codes, code) || (code.empty() && error.code() == ErrorCode::access_denied);
}

}  // namespace weir::aws
