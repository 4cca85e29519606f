#pragma once

#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "aws/transport.hpp"
#include "base/text.hpp"
#include "support/servers.hpp"

namespace weir::aws {

// A Node server that answers as a script says. See mock_server.js.
class Mock {
 public:
  explicit Mock(const std::string& script, const std::string& mode = "http1",
                const test::Certificate* tls = nullptr);

  const std::string& url() const { return url_; }
  std::string authority() const { return url_.substr(url_.rfind('/') + 1); }
  std::vector<Json> requests() const;
  std::size_t connections() const;  // That carried a request.
  void await_requests(std::size_t count) const;

 private:
  test::TempDirectory directory_;
  std::unique_ptr<test::Process> process_;
  std::string url_;
};

// Keeps what arrives. Unless `stalled`, it lets all of it in.
class Collector final : public BodySink {
 public:
  explicit Collector(bool stalled = false) : stalled_{stalled} {}

  void begin(std::optional<std::size_t> content_length, std::shared_ptr<Window> window) override;
  Result<void> write(std::string_view bytes) override;
  std::size_t size() const;
  void open(std::size_t bytes);

 private:
  mutable std::mutex mutex_;
  bool stalled_;
  std::shared_ptr<Window> window_;
  std::size_t size_ = 0;
};

// Quick retries, and limits that a very busy machine does not reach.
ClientOptions options_for(const std::string& endpoint);
// It sees only these variables, no files of the user's, and no instance metadata unless they enable it.
Environment isolated(Environment::Variables variables = {});
std::shared_ptr<Transport> connect(const ClientOptions& options, Environment::Variables variables = {});

Request request_for(std::string operation, std::string body = "{}");
Request subscription(std::shared_ptr<BodySink> sink, std::string body = "{}");
std::future<Result<Response>> start(Runtime& runtime, Request request, std::stop_token stop = {});
// The body of the reply, or the text of the error.
std::string body_of(Runtime& runtime, Request request = request_for("ListStreams"));
Error error_of(const Result<Response>& result);
Error error_of(Runtime& runtime, Request request = request_for("ListStreams"));
Error thrown_by(const std::function<void()>& action);
testing::AssertionResult is_error(const Error& error, ErrorCode code, std::string_view part = "");

}  // namespace weir::aws
