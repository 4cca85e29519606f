#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How payloads are encoded on their way into a stream, and decoded on their way out.
namespace weir {

enum class Compression { none, zstd, gzip, lz_utf8 };

// "none", "zstd", "gzip" and "lz-utf8".
std::string_view to_string(Compression compression);
std::optional<Compression> parse_compression(std::string_view name);

inline constexpr std::size_t default_max_payload_bytes = std::size_t{32} << 20;

// Any thread may call these two, which need only weir::codec. LZ-UTF8 carries only UTF-8 text: other bytes
// throw ErrorCode::invalid_argument.
std::string compress(Compression compression, std::string_view payload);
// Throws ErrorCode::bad_data, or ErrorCode::limit_exceeded as soon as the output would pass `max_bytes`.
std::string decompress(Compression compression, std::string_view data,
                       std::size_t max_bytes = default_max_payload_bytes);

// For reading. A record that cannot be decoded arrives with its original bytes and a RecordFault.
struct PayloadOptions {
  Compression compression = Compression::none;
  // S3 pointers are followed into these buckets only. With none, a pointer is an ordinary payload.
  std::vector<std::string> buckets;
  std::size_t max_payload_bytes = default_max_payload_bytes;  // Once decompressed or fetched.
};

// For writing. A large payload goes to S3 as it is, and the stream gets a pointer in lifion-kinesis's format.
struct LargePayloadOptions {
  std::string bucket;
  std::string prefix;  // Put before each object's name, so a folder ends in "/".
  // Payloads above this size go to S3, measured after any compression.
  std::size_t threshold_bytes = std::size_t{900} << 10;
  std::vector<std::string> kept_keys;  // Members of a JSON payload that are copied into its pointer.

  // Creates the bucket if it is missing. A bucket that exists is left as it is.
  bool create_bucket = false;
  std::map<std::string, std::string> bucket_tags;
  std::optional<int> expire_after_days;  // For a new bucket. It should outlast the stream's retention.
};

}  // namespace weir
