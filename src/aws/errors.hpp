#pragma once

#include <string>
#include <string_view>

#include "weir/error.hpp"

namespace weir::aws {

// What a service said went wrong.
struct Fault {
  int status = 0;    // 0 for a fault inside a 200 reply: an entry of PutRecords, or an event.
  std::string code;  // In any of its spellings: "com.amazon#ThrottlingException:http://...".
  std::string message;
};

// Reads a JSON or XML body. `error_type` is the x-amzn-ErrorType header.
Fault parse_fault(int status, std::string_view error_type, std::string_view body);

// Classifies by code first and status second. `action` is as IAM names it: "kinesis:GetRecords".
Error to_error(const Fault& fault, std::string action, std::string resource);

// Whether sending this operation twice does no harm. Takes a bare name or an action.
bool is_read_only(std::string_view operation);
bool is_expired_token(const Error& error);
// A wrong clock gives these codes, but so does a wrong secret.
bool may_be_clock_skew(const Error& error);

}  // namespace weir::aws
