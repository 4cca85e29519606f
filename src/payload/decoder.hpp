#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "base/result.hpp"
#include "weir/payload.hpp"
#include "weir/record.hpp"

namespace weir {

class Client;

struct DecodedRecords {
  // One for each input that was consumed, in order. Keys, sequence numbers and unchanged payloads still view
  // the input's bytes, so keep its storage too.
  std::span<const Record> records;
  std::shared_ptr<const void> storage;
  std::size_t memory_bytes = 0;  // What `storage` holds.
};

// Decompresses payloads and follows S3 pointers. Any thread may call, and several at once. It blocks on S3,
// so never call it on a loop.
class PayloadDecoder {
 public:
  // Gives ErrorCode::not_found for a missing object, and ErrorCode::limit_exceeded for one above `max_bytes`.
  using Fetch = std::function<Result<std::string>(const std::string& bucket, const std::string& key,
                                                  std::size_t max_bytes, std::stop_token)>;

  PayloadDecoder(PayloadOptions options, Fetch fetch);
  PayloadDecoder(PayloadOptions options, const Client& client);

  // Whether `decode` can change anything. If not, skip it.
  bool active() const { return options_.compression != Compression::none || !options_.buckets.empty(); }

  // Decodes from the front until the output reaches `max_bytes`, and always at least one record. What can
  // never be decoded is flagged. An S3 error that outlasts its retries ends the run before that record, or is
  // returned if the record is the first: call again later with the same input.
  Result<DecodedRecords> decode(std::span<const Record> records, std::size_t max_bytes,
                                std::stop_token stop = {}) const;

 private:
  Result<RecordFault> append_decoded(std::string_view data, std::string& out,
                                     const std::stop_token& stop) const;

  PayloadOptions options_;
  Fetch fetch_;
};

}  // namespace weir
