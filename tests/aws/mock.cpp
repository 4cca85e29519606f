#include "aws/mock.hpp"

#include <set>

namespace weir::aws {

Mock::Mock(const std::string& script, const std::string& mode, const test::Certificate* tls) {
  std::vector<std::string> command{"node", test::source_path("tests/aws/mock_server.js"), mode,
                                   directory_.write("log", ""), script};
  if (tls != nullptr) command.insert(command.end(), {tls->certificate_file(), tls->key_file()});
  process_ = std::make_unique<test::Process>(command);
  url_ = process_->read_line().value();
}

std::vector<Json> Mock::requests() const {
  const std::string log = test::read_file(directory_.path() / "log");
  std::vector<Json> requests;
  for (std::size_t from = 0, end = 0; (end = log.find('\n', from)) != log.npos; from = end + 1) {
    requests.push_back(Json::parse(log.substr(from, end - from)).value());
  }
  return requests;
}

std::size_t Mock::connections() const {
  std::set<std::int64_t> ports;
  for (const Json& request : requests()) ports.insert(request["port"].integer().value_or(0));
  return ports.size();
}

void Mock::await_requests(std::size_t count) const {
  ASSERT_TRUE(test::eventually([&] { return requests().size() >= count; }));
}

void Collector::begin(std::optional<std::size_t>, std::shared_ptr<Window> window) {
  const std::lock_guard lock{mutex_};
  size_ = 0;
  window_ = std::move(window);
  stalled_ ? window_->hold() : window_->open(std::size_t{1} << 30);
}

Result<void> Collector::write(std::string_view bytes) {
  const std::lock_guard lock{mutex_};
  size_ += bytes.size();
  return {};
}

std::size_t Collector::size() const {
  const std::lock_guard lock{mutex_};
  return size_;
}

void Collector::open(std::size_t bytes) {
  const std::lock_guard lock{mutex_};
  stalled_ = false;
  if (window_) window_->open(bytes);
}

ClientOptions options_for(const std::string& endpoint) {
  return {.endpoint = endpoint,
          .connect_timeout = 60s,
          .first_backoff = 1ms,
          .first_throttle_backoff = 1ms,
          .max_backoff = 20ms};
}

Environment isolated(Environment::Variables variables) {
  variables.insert({{"HOME", "/dev/null"}, {"AWS_EC2_METADATA_DISABLED", "true"}});
  return Environment{std::move(variables)};
}

std::shared_ptr<Transport> connect(const ClientOptions& options, Environment::Variables variables) {
  return Transport::create(options, isolated(std::move(variables)));
}

Request request_for(std::string operation, std::string body) {
  return {.operation = std::move(operation), .resource = "orders", .body = std::move(body)};
}

Request subscription(std::shared_ptr<BodySink> sink, std::string body) {
  Request request = request_for("SubscribeToShard", std::move(body));
  request.retry = false;
  request.idle_limit = 60s;
  request.sink = std::move(sink);
  return request;
}

std::future<Result<Response>> start(Runtime& runtime, Request request, std::stop_token stop) {
  std::promise<Result<Response>> promise;
  auto future = promise.get_future();
  runtime.send(
      std::move(request), std::move(stop),
      [held = std::move(promise)](Result<Response> result) mutable { held.set_value(std::move(result)); });
  return future;
}

std::string body_of(Runtime& runtime, Request request) {
  const auto result = start(runtime, std::move(request)).get();
  return result ? result->body : result.error().what();
}

Error error_of(const Result<Response>& result) {
  if (result) throw std::logic_error{"the call succeeded"};
  return result.error();
}

Error error_of(Runtime& runtime, Request request) {
  return error_of(start(runtime, std::move(request)).get());
}

Error thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error{"nothing was thrown"};
}

testing::AssertionResult is_error(const Error& error, ErrorCode code, std::string_view part) {
  if (error.code() == code && std::string_view{error.what()}.contains(part))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << to_string(error.code()) << ": " << error.what();
}

}  // namespace weir::aws
