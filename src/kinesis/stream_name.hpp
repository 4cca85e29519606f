#pragma once

#include <string>
#include <string_view>

#include "aws/runtime.hpp"
#include "base/json.hpp"

// The four ways to name a stream: a name, a Kinesis ARN, a DynamoDB stream ARN, and "dynamodb:TABLE".
namespace weir::kinesis {

inline constexpr std::string_view table_prefix = "dynamodb:";

inline bool is_arn(std::string_view stream) { return stream.starts_with("arn:"); }

// A Kinesis name cannot hold a colon, so this cannot mistake one.
inline bool is_dynamodb(std::string_view stream) { return stream.contains(table_prefix); }

inline aws::Service service_of(std::string_view stream) {
  return is_dynamodb(stream) ? aws::Service::dynamodb_streams : aws::Service::kinesis;
}

// A request that names the stream as its service expects. A table must have been resolved to its stream's
// ARN.
inline Json request_for(const std::string& stream) {
  return Json::object({{is_dynamodb(stream) ? "StreamArn"
                        : is_arn(stream)    ? "StreamARN"
                                            : "StreamName",
                        stream}});
}

}  // namespace weir::kinesis
