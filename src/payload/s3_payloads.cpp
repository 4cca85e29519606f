#include "payload/s3_payloads.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "payload/decoder.hpp"
#include "payload/pointer.hpp"
#include "weir/s3.hpp"

namespace weir {

PayloadDecoder::PayloadDecoder(PayloadOptions options, const Client& client)
    : PayloadDecoder{std::move(options),
                     [s3 = S3{client}](const std::string& bucket, const std::string& key,
                                       std::size_t max_bytes, std::stop_token stop) -> Result<std::string> {
                       try {
                         return s3.get({bucket, key}, max_bytes, std::move(stop));
                       } catch (const Error& error) {
                         return std::unexpected{error};
                       }
                     }} {}

void set_up_bucket(const Client& client, const LargePayloadOptions& options, const std::stop_token& stop) {
  // An expiry rule added to a bucket in use could delete objects that are not ours.
  const S3 s3{client};
  if (!options.create_bucket || s3.bucket_exists(options.bucket, stop)) return;
  S3BucketSettings settings{.expire_prefix = options.prefix, .tags = options.bucket_tags};
  if (options.expire_after_days) settings.expire_after = std::chrono::days{*options.expire_after_days};
  s3.ensure_bucket(options.bucket, settings, stop);
}

Result<std::string> upload_payload(const Client& client, const LargePayloadOptions& options,
                                   Compression compression, std::string_view stream, std::string payload,
                                   const std::stop_token& stop) {
  const std::string_view stream_name = stream.substr(stream.rfind('/') + 1);
  const std::string id = HashKey{random_seed(), random_seed()}.to_string();
  const S3Location object{options.bucket, cat(options.prefix, stream_name, "-", id, ".json")};
  try {
    const std::string source_of_kept_keys = options.kept_keys.empty() ? "" : payload;
    const S3ObjectInfo stored = S3{client}.put(object, std::move(payload), {}, stop);
    return compress(compression, write_pointer(object, stored.etag, source_of_kept_keys, options.kept_keys));
  } catch (const Error& error) {
    return std::unexpected{error};
  }
}

}  // namespace weir
