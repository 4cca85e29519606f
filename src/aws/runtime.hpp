#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "base/logger.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace weir {
struct ClientOptions;
}

namespace weir::aws {

enum class Service { kinesis, dynamodb, dynamodb_streams, s3, sts };

using Headers = std::vector<std::pair<std::string, std::string>>;

// Flow control of one reply. Any thread may call, also after the reply has ended.
class Window {
 public:
  // What a reply may send before its window is first opened.
  static constexpr std::size_t initial_bytes = std::size_t{16} << 10;

  virtual ~Window() = default;
  // Lets this many more bytes of the body in, and ends a hold.
  virtual void open(std::size_t bytes) = 0;
  // The wait that follows is our own doing, so the deadline and the idle limit stand still until `open`.
  virtual void hold() = 0;
};

// Takes the body of a 2xx reply as it arrives, on an I/O thread, one call at a time.
class BodySink {
 public:
  virtual ~BodySink() = default;
  // Comes again if the request is retried: what was written before is then void.
  virtual void begin(std::optional<std::size_t> content_length, std::shared_ptr<Window> window) = 0;
  // An error ends the request with that error.
  virtual Result<void> write(std::string_view bytes) = 0;
};

struct Request {
  Service service = Service::kinesis;
  std::string operation;  // "GetRecords". It gives X-Amz-Target, and the action that errors name.
  std::string resource;   // For errors. A Kinesis ARN here also selects the account's own host.
  std::string body;

  // S3 and STS only; the JSON services always POST to "/".
  std::string method = "POST";
  std::string bucket;
  std::string path = "/";  // Encoded, with any query.
  Headers headers;

  // Off: one attempt, except after a refusal for clock skew or an expired token, which is mended first.
  bool retry = true;
  std::optional<Duration> attempt_timeout;  // In place of the client's own.
  // A subscription: it goes over HTTP/2 and ends after this much silence, in place of a deadline.
  std::optional<Duration> idle_limit;
  std::shared_ptr<BodySink> sink;  // Without one, the body is collected in the response.
};

struct Response {
  Headers headers;  // Names in lower case. Filled for S3 only.
  std::string body;
};

// Connections, credentials, signing and retries, shared by all copies of a Client. Any thread may call.
// DynamoDB calls have a thread and connections of their own, so leases never wait behind records.
class Runtime {
 public:
  // Throws Error for settings that cannot work. Makes no call.
  static std::shared_ptr<Runtime> create(const ClientOptions& options);
  virtual ~Runtime() = default;

  // `done` runs exactly once, on an I/O thread, never inside this call or inside a stop request. A reply that
  // is not 2xx comes as a classified Error; a stop request gives ErrorCode::cancelled at once.
  virtual void send(Request request, std::stop_token stop, Callback<Response> done) = 0;

  // What the service's clock reads now, going by the Date headers seen so far.
  virtual TimeBounds service_time(Service service) const = 0;
  virtual const std::string& region() const = 0;
  virtual const Logger& log() const = 0;

  // `send` for a JSON request and reply. An empty reply reads as null.
  void call(Service service, std::string operation, std::string resource, const Json& body,
            std::stop_token stop, Callback<Json> done);
};

}  // namespace weir::aws
