#include "cli/iam_policy.hpp"

#include <ranges>
#include <vector>

#include "base/text.hpp"

namespace weir::cli {
namespace {

// The ARN of a resource in the same partition, region and account as another.
std::string beside(const std::string& arn, std::string_view service, std::string_view resource) {
  auto parts = std::views::split(arn, ':') | std::ranges::to<std::vector<std::string>>();
  parts.resize(5, "*");
  return cat("arn:", parts[1], ":", service, ":", parts[3], ":", parts[4], ":", resource);
}

Json allow(std::string_view id, std::string_view service, std::initializer_list<std::string_view> names,
           const std::string& resource) {
  Json actions;
  for (const std::string_view name : names) actions.push(cat(service, ":", name));
  return Json::object({{"Sid", id}, {"Effect", "Allow"}, {"Action", actions}, {"Resource", resource}});
}

void add_kinesis(const Needs& needs, Json& statements) {
  const std::string& arn = needs.stream.arn;
  statements.push(allow("Read", "kinesis",
                        {"DescribeStreamSummary", "ListShards", "GetShardIterator", "GetRecords"}, arn));
  if (needs.write) statements.push(allow("Write", "kinesis", {"PutRecords"}, arn));
  if (needs.fan_out) {
    statements.push(allow("Register", "kinesis", {"RegisterStreamConsumer"}, arn));
    statements.push(allow("FanOut", "kinesis",
                          {"DescribeStreamConsumer", "SubscribeToShard", "DeregisterStreamConsumer"},
                          cat(arn, "/consumer/*")));
  }
  // AWS's own key needs no grant, and a policy cannot name a key by its alias.
  const std::string& key = needs.stream.kms_key;
  if (key.empty() || key.ends_with("alias/aws/kinesis")) return;
  const std::string key_arn = key.contains("alias/")    ? beside(arn, "kms", "key/ID-OF-THE-STREAMS-KEY")
                              : key.starts_with("arn:") ? key
                                                        : beside(arn, "kms", cat("key/", key));
  statements.push(allow("Decrypt", "kms", {"Decrypt"}, key_arn));
  if (needs.write) statements.push(allow("Encrypt", "kms", {"GenerateDataKey"}, key_arn));
}

}  // namespace

Json iam_policy(const Needs& needs) {
  Json statements;
  if (needs.stream.dynamodb) {
    const std::string table = beside(needs.stream.arn, "dynamodb", cat("table/", needs.stream.name));
    statements.push(allow("FindStream", "dynamodb", {"DescribeTable"}, table));
    statements.push(allow("Read", "dynamodb", {"DescribeStream", "GetShardIterator", "GetRecords"},
                          cat(table, "/stream/*")));
  } else {
    add_kinesis(needs, statements);
  }
  if (!needs.table.empty()) {
    statements.push(allow(
        "Leases", "dynamodb",
        {"CreateTable", "DescribeTable", "Scan", "GetItem", "PutItem", "UpdateItem", "DeleteItem"},
        needs.table.starts_with("arn:") ? needs.table
                                        : beside(needs.stream.arn, "dynamodb", cat("table/", needs.table))));
  }
  return Json::object({{"Version", "2012-10-17"}, {"Statement", statements}});
}

}  // namespace weir::cli
