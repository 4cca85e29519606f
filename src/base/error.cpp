#include "weir/error.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir {
namespace {

std::string prefix(const ErrorContext& context) {
  if (context.action.empty() && context.resource.empty()) return {};
  const bool both = !context.action.empty() && !context.resource.empty();
  return cat(context.action, both ? " on " : "", context.resource, ": ");
}

}  // namespace

Error::Error(ErrorCode code, std::string_view cause, ErrorContext context)
    : std::runtime_error{cat(prefix(context), cause)},
      code_{code},
      cause_offset_{std::min(prefix(context).size(), std::string_view{what()}.size())},
      context_{std::make_shared<const ErrorContext>(std::move(context))} {}

bool Error::retryable() const {
  return code_ == ErrorCode::throttled || code_ == ErrorCode::unavailable || code_ == ErrorCode::network ||
         code_ == ErrorCode::timeout;
}

std::string_view to_string(ErrorCode code) {
  constexpr std::string_view names[] = {"invalid_argument",
                                        "configuration",
                                        "credentials",
                                        "access_denied",
                                        "not_found",
                                        "conflict",
                                        "condition_failed",
                                        "limit_exceeded",
                                        "throttled",
                                        "unavailable",
                                        "network",
                                        "timeout",
                                        "expired",
                                        "trimmed",
                                        "bad_data",
                                        "io",
                                        "lease_lost",
                                        "cancelled",
                                        "closed"};
  static_assert(std::size(names) == static_cast<std::size_t>(ErrorCode::closed) + 1);
  return names[static_cast<std::size_t>(code)];
}

}  // namespace weir
