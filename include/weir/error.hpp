#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir {

enum class ErrorCode {
  invalid_argument,  // The caller's input, or a request that the service calls invalid.
  configuration,     // A missing region, a bad profile or endpoint, a certificate that is not trusted.
  credentials,       // None were found, or the service does not accept them.
  access_denied,
  not_found,
  conflict,          // The resource is in use, in the wrong state, or belongs to someone else.
  condition_failed,  // A conditional write lost.
  limit_exceeded,    // A stated limit of size or count.
  throttled,
  unavailable,  // The service failed.
  network,      // No connection, or a broken one.
  timeout,
  expired,  // An iterator or a paging token.
  trimmed,  // Retention has removed the position.
  bad_data,
  io,  // A local file or store.
  lease_lost,
  cancelled,
  closed,
};

std::string_view to_string(ErrorCode code);

struct ErrorContext {
  std::string resource;           // The stream, table, file or URL.
  std::string action;             // What was tried, as IAM names it where it can: "kinesis:GetRecords".
  std::string service_code;       // The service's own name for the error, without the "Exception" suffix.
  bool may_have_applied = false;  // The request was sent and no answer says that it failed.
};

// The one exception type of the library. `what()` names the action, the resource and the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string_view cause, ErrorContext context = {});

  ErrorCode code() const { return code_; }
  // `what()` without the action and the resource.
  std::string_view cause() const { return what() + cause_offset_; }
  const ErrorContext& context() const { return *context_; }
  const std::string& resource() const { return context_->resource; }
  const std::string& action() const { return context_->action; }
  // Whether the same call can succeed later with nothing changed.
  bool retryable() const;

 private:
  ErrorCode code_;
  std::size_t cause_offset_;
  std::shared_ptr<const ErrorContext> context_;  // Shared so that copying cannot throw.
};

}  // namespace weir
