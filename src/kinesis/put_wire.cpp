#include "kinesis/put_wire.hpp"

#include <algorithm>

#include "aws/errors.hpp"
#include "base/prefetch.hpp"
#include "base/text.hpp"
#include "kinesis/record_json.hpp"
#include "kinesis/stream_name.hpp"

namespace weir::kinesis {
namespace {

// Enough for the member names and a hash key. A key full of escapes can pass it, which only costs a copy.
constexpr std::size_t entry_overhead = 100;

void append_entry(std::string& body, const PutEntry& entry) {
  append_base64(body += R"({"Data":")", entry.data);
  body += '"';
  if (!entry.partition_key.empty()) append_json_string(body += R"(,"PartitionKey":)", entry.partition_key);
  if (entry.explicit_hash_key)
    body.append(R"(,"ExplicitHashKey":")").append(entry.explicit_hash_key->to_string()) += '"';
  body += '}';
}

}  // namespace

Result<void> check_put(const std::string& stream, std::span<const PutEntry> entries) {
  if (is_dynamodb(stream))
    return fail(ErrorCode::invalid_argument, "a DynamoDB stream is written through its table");
  if (!std::ranges::all_of(entries, is_utf8, &PutEntry::partition_key)) {
    return fail(ErrorCode::invalid_argument, "a partition key is not UTF-8");
  }
  return {};
}

Result<std::string> write_put_request(const std::string& stream, std::span<const PutEntry> entries) {
  if (const auto checked = check_put(stream, entries); !checked) return std::unexpected{checked.error()};
  std::size_t size = stream.size() + entry_overhead;
  for (const PutEntry& entry : entries)
    size += entry.data.size() / 3 * 4 + entry.partition_key.size() + entry_overhead;

  std::string body;
  body.reserve(size);
  append_json_string(body += is_arn(stream) ? R"({"StreamARN":)" : R"({"StreamName":)", stream);
  body += R"(,"Records":[)";
  for (const PutEntry& entry : entries) {
    if (&entry != entries.data()) body += ',';
    if (&entry != &entries.back()) prefetch((&entry + 1)->data.data(), (&entry + 1)->data.size());
    append_entry(body, entry);
  }
  body += "]}";
  return body;
}

Result<std::vector<PutOutcome>> read_put_outcomes(std::string& reply, const std::string& stream,
                                                  std::size_t count) {
  const auto entries = read_put_reply(reply);
  const auto answered = [](const EntryReply& entry) {
    return !entry.sequence_number.empty() || !entry.error_code.empty();
  };
  if (!entries || entries->size() != count || !std::ranges::all_of(*entries, answered)) {
    return fail(ErrorCode::unavailable, "the reply does not have one result for each record",
                {.may_have_applied = true});
  }
  std::vector<PutOutcome> outcomes(count);
  for (std::size_t i = 0; i < count; ++i) {
    const EntryReply& entry = (*entries)[i];
    if (entry.error_code.empty()) {
      outcomes[i].shard_id = entry.shard_id;
      outcomes[i].sequence_number = entry.sequence_number;
    } else {
      const aws::Fault fault{.code = std::string{entry.error_code},
                             .message = std::string{entry.error_message}};
      outcomes[i].error = aws::to_error(fault, "kinesis:PutRecords", stream);
    }
  }
  return outcomes;
}

}  // namespace weir::kinesis
