#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "aws/pool.hpp"
#include "aws/runtime.hpp"

struct aws_http_stream;

namespace weir::aws {

struct HttpRequest {
  std::shared_ptr<const Request> request;  // Gives the method, the body, the sink and any idle limit.
  std::string path;
  // Asked for once there is a connection, so that no signature grows old in the queue.
  std::move_only_function<Headers()> headers;
  Duration queue_limit{};  // For a connection to come free.
  Duration timeout{};      // From then on.
  bool repeatable = false;
};

struct HttpReply {
  int status = 0;
  std::string date;
  std::string error_type;
  Instant sent;
  Instant answered;
  Response response;

  bool ok() const { return status >= 200 && status < 300; }
};

// One request and its reply, whatever the status. On the pool's loop only.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  // `done` runs once. Its errors say `may_have_applied` if the server can have the whole request.
  Exchange(Pool& pool, Loop& loop, HttpRequest request, Callback<HttpReply> done);

  void submit();
  // Ends it now, if it has not ended.
  void abort(const Error& error);

  // For the pool.
  void start(Connection& connection);
  bool repeatable() const { return request_.repeatable; }
  bool has_sink() const { return request_.request->sink != nullptr; }
  bool is_held() const;
  Instant created() const { return created_; }
  std::optional<Pool::Queue::iterator> place;

 private:
  struct Callbacks;
  class ReplyWindow;

  bool open_stream();
  void on_header(std::string_view name, std::string_view value);
  void on_head(int status);
  void on_body(std::string_view bytes);
  void on_complete(int error, bool refused);
  void on_queue_limit();
  void check_deadline();
  void finish(Result<HttpReply> result);

  Pool& pool_;  // Not to be used once `done_` is empty.
  Loop& loop_;
  HttpRequest request_;
  Callback<HttpReply> done_;
  Timer timer_;
  Instant created_;
  int resends_ = 0;

  std::shared_ptr<Exchange> self_;  // While the CRT has a stream, which reads the body in place.
  Connection* connection_ = nullptr;
  aws_http_stream* stream_ = nullptr;
  std::shared_ptr<ReplyWindow> window_;
  Instant due_;  // On the window's clock, which stands still during a hold.
  bool fully_sent_ = false;
  std::optional<std::size_t> content_length_;
  HttpReply reply_;
};

}  // namespace weir::aws
