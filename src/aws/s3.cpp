#include "weir/s3.hpp"

#include <algorithm>

#include "aws/encoding.hpp"
#include "aws/endpoints.hpp"
#include "aws/runtime.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir {
namespace {

using aws::Request;
using aws::Response;

constexpr std::size_t max_key_bytes = 1024;
// A large upload gets time for this slow a link, beyond the usual deadline.
constexpr std::size_t slow_bytes_per_second = std::size_t{256} << 10;
constexpr std::size_t large_upload_bytes = std::size_t{8} << 20;

Request bucket_request(const char* operation, const char* method, const std::string& bucket,
                       std::string_view query = "") {
  return {.service = aws::Service::s3,
          .operation = operation,
          .resource = "s3://" + bucket,
          .method = method,
          .bucket = bucket,
          .path = cat("/", query)};
}

Request object_request(const char* operation, const char* method, const S3Location& object) {
  if (object.key.empty() || object.key.size() > max_key_bytes || !is_utf8(object.key)) {
    throw Error{ErrorCode::invalid_argument,
                "an object's key must be 1 to 1,024 bytes of UTF-8",
                {.resource = "s3://" + object.bucket}};
  }
  Request request = bucket_request(operation, method, object.bucket, aws::encode_path(object.key));
  request.resource = object.url();
  return request;
}

Result<Response> send(aws::Runtime& runtime, Request request, std::stop_token stop) {
  return wait_for<Response>(
      [&](Callback<Response> done) { runtime.send(std::move(request), stop, std::move(done)); });
}

std::optional<Response> unless_missing(Result<Response> reply) {
  if (!reply && reply.error().code() == ErrorCode::not_found) return std::nullopt;
  return value_or_throw(std::move(reply));
}

std::string header(const Response& response, std::string_view name) {
  const auto found = std::ranges::find(response.headers, name,
                                       [](const auto& field) { return std::string_view{field.first}; });
  return found == response.headers.end() ? "" : found->second;
}

class Download final : public aws::BodySink {
 public:
  explicit Download(std::size_t limit) : limit_{limit} {}

  void begin(std::optional<std::size_t> content_length, std::shared_ptr<aws::Window> window) override {
    announced_ = content_length.value_or(0);
    bytes.clear();
    if (announced_ > limit_) return;
    bytes.reserve(std::min(announced_, max_reserve));
    window->open(SIZE_MAX);
  }

  Result<void> write(std::string_view part) override {
    if (std::max(announced_, bytes.size() + part.size()) > limit_) {
      return fail(ErrorCode::limit_exceeded,
                  cat("the object is larger than the limit of ", limit_, " bytes"));
    }
    bytes += part;
    return {};
  }

  std::string bytes;

 private:
  static constexpr std::size_t max_reserve = std::size_t{256} << 20;
  std::size_t limit_;
  std::size_t announced_ = 0;
};

std::string element(std::string_view name, std::string_view content) {
  return cat("<", name, ">", content, "</", name, ">");
}

// S3 replaces a bucket's rules, or its tags, as one document. So each is read, merged and written back.
class BucketEditor {
 public:
  BucketEditor(aws::Runtime& runtime, const std::string& bucket, std::stop_token stop)
      : runtime_{runtime}, bucket_{bucket}, stop_{std::move(stop)} {}

  void create() const {
    Request request = bucket_request("CreateBucket", "PUT", bucket_);
    // S3 refuses its first region as a constraint.
    if (runtime_.region() != "us-east-1") {
      request.body = element("CreateBucketConfiguration", element("LocationConstraint", runtime_.region()));
    }
    const auto reply = send(runtime_, std::move(request), stop_);
    if (!reply && reply.error().context().service_code != "BucketAlreadyOwnedByYou")
      throw Error{reply.error()};
  }

  void expire(const std::string& prefix, std::chrono::days age) const {
    const std::string id = "weir-expiry-" + aws::to_hex(aws::sha256(prefix)).substr(0, 16);
    const Response current = read("GetLifecycleConfiguration", "?lifecycle");
    std::string rules;
    for (const std::string_view content : aws::xml_elements(current.body, "Rule")) {
      const std::string rule = element("Rule", content);
      if (aws::xml_text(rule, "ID") != id) {
        rules += rule;
      } else if (aws::xml_text(rule, "Days") == cat(age.count())) {
        return;
      }
    }
    rules += element(
        "Rule", element("ID", id) + element("Filter", element("Prefix", aws::xml_escape(prefix))) +
                    element("Status", "Enabled") + element("Expiration", element("Days", cat(age.count()))));
    // This setting travels beside the document, and would be reset if left out.
    const std::string kept = "x-amz-transition-default-minimum-object-size";
    aws::Headers headers;
    if (const std::string value = header(current, kept); !value.empty()) headers.emplace_back(kept, value);
    write("PutLifecycleConfiguration", "?lifecycle", element("LifecycleConfiguration", rules),
          std::move(headers));
  }

  void tag(const std::map<std::string, std::string>& wanted) const {
    const Response current = read("GetBucketTagging", "?tagging");
    std::map<std::string, std::string> tags;
    for (const std::string_view content : aws::xml_elements(current.body, "Tag")) {
      const std::string entry = element("Tag", content);
      tags[aws::xml_text(entry, "Key")] = aws::xml_text(entry, "Value");
    }
    if (std::ranges::includes(tags, wanted)) return;
    for (const auto& [key, value] : wanted) tags[key] = value;
    std::string set;
    for (const auto& [key, value] : tags)
      set += element("Tag", element("Key", aws::xml_escape(key)) + element("Value", aws::xml_escape(value)));
    write("PutBucketTagging", "?tagging", element("Tagging", element("TagSet", set)), {});
  }

 private:
  Response read(const char* operation, std::string_view query) const {
    return unless_missing(send(runtime_, bucket_request(operation, "GET", bucket_, query), stop_))
        .value_or(Response{});
  }

  void write(const char* operation, std::string_view query, std::string document,
             aws::Headers headers) const {
    Request request = bucket_request(operation, "PUT", bucket_, query);
    request.headers = std::move(headers);
    request.headers.emplace_back("content-md5", aws::content_md5(document));
    request.headers.emplace_back("content-type", "application/xml");
    request.body = std::move(document);
    value_or_throw(send(runtime_, std::move(request), stop_));
  }

  aws::Runtime& runtime_;
  const std::string& bucket_;
  std::stop_token stop_;
};

}  // namespace

S3Location S3Location::parse(std::string_view url) {
  constexpr std::string_view scheme = "s3://";
  const std::string_view rest = url.starts_with(scheme) ? url.substr(scheme.size()) : "";
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  if (!aws::is_bucket_name(bucket)) {
    throw Error{ErrorCode::invalid_argument, cat("\"", url,
                                                 "\" is not of the form s3://BUCKET/PREFIX, with a bucket "
                                                 "name of 3 or more letters, digits, dots and dashes")};
  }
  return {std::string{bucket}, std::string{rest.substr(std::min(bucket.size() + 1, rest.size()))}};
}

S3Location S3Location::operator/(std::string_view name) const {
  return {bucket, cat(key, key.empty() || key.ends_with('/') ? "" : "/", name)};
}

std::string S3Location::url() const { return cat("s3://", bucket, key.empty() ? "" : "/", key); }

S3ObjectInfo S3::put(const S3Location& object, std::string bytes, const S3PutOptions& options,
                     std::stop_token stop) const {
  const std::size_t size = bytes.size();
  Request request = object_request("PutObject", "PUT", object);
  request.body = std::move(bytes);
  request.headers = {
      {"content-type", options.content_type.empty() ? "application/octet-stream" : options.content_type}};
  if (options.create_only) request.headers.emplace_back("if-none-match", "*");
  if (size > large_upload_bytes) request.attempt_timeout = std::chrono::seconds{size / slow_bytes_per_second};
  return {size, header(value_or_throw(send(*runtime_, std::move(request), std::move(stop))), "etag")};
}

std::string S3::get(const S3Location& object, std::size_t max_bytes, std::stop_token stop) const {
  const auto download = std::make_shared<Download>(max_bytes);
  Request request = object_request("GetObject", "GET", object);
  request.sink = download;
  value_or_throw(send(*runtime_, std::move(request), std::move(stop)));
  return std::move(download->bytes);
}

std::optional<S3ObjectInfo> S3::head(const S3Location& object, std::stop_token stop) const {
  const auto reply =
      unless_missing(send(*runtime_, object_request("GetObject", "HEAD", object), std::move(stop)));
  if (!reply) return std::nullopt;
  return S3ObjectInfo{parse_number<std::size_t>(header(*reply, "content-length")).value_or(0),
                      header(*reply, "etag")};
}

void S3::remove(const S3Location& object, std::stop_token stop) const {
  value_or_throw(send(*runtime_, object_request("DeleteObject", "DELETE", object), std::move(stop)));
}

bool S3::bucket_exists(const std::string& bucket, std::stop_token stop) const {
  return unless_missing(send(*runtime_, bucket_request("ListBucket", "HEAD", bucket), std::move(stop)))
      .has_value();
}

void S3::ensure_bucket(const std::string& bucket, const S3BucketSettings& settings,
                       std::stop_token stop) const {
  if (settings.expire_after && settings.expire_after->count() < 1) {
    throw Error{ErrorCode::invalid_argument,
                "objects cannot expire in less than a day",
                {.resource = "s3://" + bucket}};
  }
  const BucketEditor editor{*runtime_, bucket, stop};
  if (!bucket_exists(bucket, stop)) editor.create();
  if (settings.expire_after) editor.expire(settings.expire_prefix, *settings.expire_after);
  if (!settings.tags.empty()) editor.tag(settings.tags);
}

}  // namespace weir
