#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "weir/client.hpp"

namespace weir {

// An object, or a prefix of objects. The key is plain text, not percent-encoded.
struct S3Location {
  std::string bucket;
  std::string key;

  // Reads "s3://BUCKET" or "s3://BUCKET/KEY". Throws Error for anything else.
  static S3Location parse(std::string_view url);
  // The object `name` below this prefix, with one "/" between them.
  S3Location operator/(std::string_view name) const;
  std::string url() const;
  bool operator==(const S3Location&) const = default;
};

struct S3ObjectInfo {
  std::size_t size = 0;
  std::string etag;  // As S3 gives it, in quotes.
};

struct S3PutOptions {
  // Fails with ErrorCode::condition_failed if the key exists. If that error says `may_have_applied`, the
  // object can be this call's own, stored by an attempt whose reply was lost.
  bool create_only = false;
  std::string content_type;
};

struct S3BucketSettings {
  std::optional<std::chrono::days> expire_after;  // Deletes the objects below `expire_prefix` at this age.
  std::string expire_prefix;
  std::map<std::string, std::string> tags;
};

// Whole objects in S3, with a Client's settings and connections. Any thread may call.
//
// Each call blocks, retries what can pass within its deadline, and throws Error. A stop request ends any wait
// with ErrorCode::cancelled.
class S3 {
 public:
  explicit S3(const Client& client) : S3{client.runtime()} {}
  // For the library's other layers.
  explicit S3(std::shared_ptr<aws::Runtime> runtime) : runtime_{std::move(runtime)} {}

  S3ObjectInfo put(const S3Location& object, std::string bytes, const S3PutOptions& options = {},
                   std::stop_token stop = {}) const;
  // Fails with ErrorCode::limit_exceeded, without downloading it, if the object is larger than `max_bytes`.
  std::string get(const S3Location& object, std::size_t max_bytes, std::stop_token stop = {}) const;
  // Empty if there is no such object. S3 says so only to a caller with s3:ListBucket; others are denied.
  std::optional<S3ObjectInfo> head(const S3Location& object, std::stop_token stop = {}) const;
  bool exists(const S3Location& object, std::stop_token stop = {}) const {
    return head(object, std::move(stop)).has_value();
  }
  void remove(const S3Location& object, std::stop_token stop = {}) const;

  bool bucket_exists(const std::string& bucket, std::stop_token stop = {}) const;
  // Creates the bucket if it is missing, and adds the expiry rule and the tags. Other rules and tags stay.
  void ensure_bucket(const std::string& bucket, const S3BucketSettings& settings = {},
                     std::stop_token stop = {}) const;

 private:
  std::shared_ptr<aws::Runtime> runtime_;
};

}  // namespace weir
