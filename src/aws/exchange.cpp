#include "aws/exchange.hpp"

#include <aws/http/connection.h>
#include <aws/http/request_response.h>
#include <aws/io/stream.h>

#include <mutex>

#include "aws/crt.hpp"
#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// Without a sink. The largest such reply of a service is a page of records, at 14 MiB.
constexpr std::size_t max_reply_bytes = std::size_t{64} << 20;
constexpr std::size_t max_error_bytes = std::size_t{1} << 20;
constexpr std::size_t max_kept_headers = 200;
constexpr int max_resends = 3;

using Message = Owned<aws_http_message, aws_http_message_release>;

Message make_message(const Request& request, std::string_view path, const Headers& headers,
                     const PoolOptions& pool) {
  Message message{pool.http2 ? aws_http2_message_new_request(crt_allocator())
                             : aws_http_message_new_request(crt_allocator())};
  aws_http_headers* fields = aws_http_message_get_headers(message.get());
  const auto add = [&](std::string_view name, std::string_view value) {
    aws_http_headers_add(fields, to_cursor(name), to_cursor(value));
  };
  aws_http_message_set_request_method(message.get(), to_cursor(request.method));
  aws_http_message_set_request_path(message.get(), to_cursor(path));
  if (pool.http2) add(":scheme", pool.origin.tls ? "https" : "http");
  for (const auto& [name, value] : headers)
    add(pool.http2 && name == "host" ? ":authority" : std::string_view{name}, value);
  add("user-agent", "weir");
  if (request.method == "POST" || request.method == "PUT") add("content-length", cat(request.body.size()));
  if (!request.body.empty()) {
    const aws_byte_cursor bytes = to_cursor(request.body);
    const Owned<aws_input_stream, aws_input_stream_release> body{
        aws_input_stream_new_from_cursor(crt_allocator(), &bytes)};
    aws_http_message_set_body_stream(message.get(), body.get());
  }
  return message;
}

// Whether the server is known not to have acted on the stream.
bool was_refused(aws_http_stream* stream, int error) {
  if (error == AWS_ERROR_HTTP_GOAWAY_RECEIVED || error == AWS_ERROR_HTTP_MAX_CONCURRENT_STREAMS_EXCEEDED)
    return true;
  std::uint32_t reason = 0;
  return error == AWS_ERROR_HTTP_RST_STREAM_RECEIVED &&
         aws_http2_stream_get_received_reset_error_code(stream, &reason) == AWS_OP_SUCCESS &&
         reason == AWS_HTTP2_ERR_REFUSED_STREAM;
}

}  // namespace

class Exchange::ReplyWindow final : public Window {
 public:
  explicit ReplyWindow(aws_http_stream* stream) : stream_{stream} {}

  void open(std::size_t bytes) override {
    const std::lock_guard lock{mutex_};
    if (held_since_)
      held_for_ += std::chrono::steady_clock::now() - *std::exchange(held_since_, std::nullopt);
    if (stream_ != nullptr) aws_http_stream_update_window(stream_, bytes);
  }

  void hold() override {
    const std::lock_guard lock{mutex_};
    if (!held_since_) held_since_ = std::chrono::steady_clock::now();
  }

  bool is_held() const {
    const std::lock_guard lock{mutex_};
    return held_since_.has_value();
  }

  // The steady clock, less all time on hold.
  Instant clock() const {
    const std::lock_guard lock{mutex_};
    return (held_since_ ? *held_since_ : std::chrono::steady_clock::now()) - held_for_;
  }

  void detach() {
    const std::lock_guard lock{mutex_};
    stream_ = nullptr;
  }

 private:
  mutable std::mutex mutex_;
  aws_http_stream* stream_;
  std::optional<Instant> held_since_;
  Duration held_for_{};
};

struct Exchange::Callbacks {
  static Exchange& of(void* state) { return *static_cast<Exchange*>(state); }

  static int on_headers(aws_http_stream*, aws_http_header_block block, const aws_http_header* headers,
                        std::size_t count, void* state) {
    if (block != AWS_HTTP_HEADER_BLOCK_MAIN) return AWS_OP_SUCCESS;
    for (std::size_t i = 0; i < count; ++i)
      of(state).on_header(to_view(headers[i].name), to_view(headers[i].value));
    return AWS_OP_SUCCESS;
  }

  static int on_head(aws_http_stream* stream, aws_http_header_block block, void* state) {
    int status = 0;
    aws_http_stream_get_incoming_response_status(stream, &status);
    if (block == AWS_HTTP_HEADER_BLOCK_MAIN) of(state).on_head(status);
    return AWS_OP_SUCCESS;
  }

  static int on_body(aws_http_stream*, const aws_byte_cursor* bytes, void* state) {
    of(state).on_body(to_view(*bytes));
    return AWS_OP_SUCCESS;
  }

  static void on_metrics(aws_http_stream*, const aws_http_stream_metrics* metrics, void* state) {
    of(state).fully_sent_ = metrics->send_end_timestamp_ns != -1;
  }

  static void on_complete(aws_http_stream* stream, int error, void* state) {
    of(state).on_complete(error, was_refused(stream, error));
  }
};

Exchange::Exchange(Pool& pool, Loop& loop, HttpRequest request, Callback<HttpReply> done)
    : pool_{pool},
      loop_{loop},
      request_{std::move(request)},
      done_{std::move(done)},
      timer_{loop},
      created_{loop.now()} {}

void Exchange::submit() {
  const auto self = shared_from_this();
  pool_.submit(self);
  if (place) timer_.after(request_.queue_limit, [this] { on_queue_limit(); });
}

void Exchange::on_queue_limit() {
  // To wait behind replies that our own caller has stalled is no fault of the service.
  if (has_sink() && pool_.is_held()) return timer_.after(request_.queue_limit, [this] { on_queue_limit(); });
  abort(
      {ErrorCode::timeout, cat("no connection to ", pool_.options().origin.origin(), " came free in time")});
}

bool Exchange::is_held() const { return window_ && window_->is_held(); }

void Exchange::start(Connection& connection) {
  connection_ = &connection;
  reply_ = {.sent = loop_.now()};
  content_length_.reset();
  if (!open_stream()) {
    const int error = aws_last_error();
    aws_http_stream_release(std::exchange(stream_, nullptr));
    connection.release();
    return finish(fail(ErrorCode::invalid_argument, cat("cannot form the request: ", aws_error_str(error))));
  }
  self_ = shared_from_this();
  window_ = std::make_shared<ReplyWindow>(stream_);
  due_ = reply_.sent + request_.timeout;
  timer_.at(due_, [this] { check_deadline(); });
}

bool Exchange::open_stream() {
  const Message message = make_message(*request_.request, request_.path, request_.headers(), pool_.options());
  const aws_http_make_request_options options{.self_size = sizeof options,
                                              .request = message.get(),
                                              .user_data = this,
                                              .on_response_headers = Callbacks::on_headers,
                                              .on_response_header_block_done = Callbacks::on_head,
                                              .on_response_body = Callbacks::on_body,
                                              .on_metrics = Callbacks::on_metrics,
                                              .on_complete = Callbacks::on_complete};
  stream_ = aws_http_connection_make_request(connection_->handle(), &options);
  return stream_ != nullptr && aws_http_stream_activate(stream_) == AWS_OP_SUCCESS;
}

// Arriving bytes and holds only move `due_`, which costs less than moving the timer.
void Exchange::check_deadline() {
  Duration left = due_ - window_->clock();
  if (is_held()) left = std::max<Duration>(left, 250ms);
  if (left > 0s) return timer_.after(left, [this] { check_deadline(); });
  // The whole connection may be dead, so the next try gets another.
  connection_->retire();
  const std::string_view what =
      request_.request->idle_limit ? " sent nothing for " : " did not finish its reply within ";
  abort({ErrorCode::timeout, cat(pool_.options().origin.origin(), what, to_text(request_.timeout))});
}

void Exchange::on_header(std::string_view name, std::string_view value) {
  const auto is = [&](std::string_view wanted) {
    return aws_http_header_name_eq(to_cursor(name), to_cursor(wanted));
  };
  if (is("content-length")) content_length_ = parse_number<std::size_t>(value);
  if (is("date")) reply_.date = value;
  if (is("x-amzn-errortype")) reply_.error_type = value;
  Headers& kept = reply_.response.headers;
  if (request_.request->service == Service::s3 && kept.size() < max_kept_headers)
    kept.emplace_back(to_lower(name), value);
}

void Exchange::on_head(int status) {
  if (!done_) return;
  reply_.status = status;
  reply_.answered = loop_.now();
  if (request_.request->idle_limit) due_ = window_->clock() + request_.timeout;
  if (reply_.ok() && has_sink()) return request_.request->sink->begin(content_length_, window_);
  if (content_length_ && *content_length_ <= max_reply_bytes && request_.request->method != "HEAD") {
    reply_.response.body.reserve(*content_length_);
  }
  if (content_length_.value_or(SIZE_MAX) > Window::initial_bytes) window_->open(max_reply_bytes);
}

void Exchange::on_body(std::string_view bytes) {
  if (!done_) return;
  if (reply_.ok() && has_sink()) {
    const auto written = request_.request->sink->write(bytes);
    if (!written) return abort(written.error());
    if (request_.request->idle_limit) due_ = window_->clock() + request_.timeout;
    return;
  }
  const std::size_t limit = reply_.ok() ? max_reply_bytes : max_error_bytes;
  std::string& body = reply_.response.body;
  if (body.size() + bytes.size() > limit)
    return abort({ErrorCode::bad_data, cat("the reply is larger than ", limit >> 20, " MiB")});
  body += bytes;
}

void Exchange::on_complete(int error, bool refused) {
  const auto self = std::move(self_);
  const bool stale = error != 0 && connection_->reused() && reply_.status == 0;
  const bool may_have_applied = !refused && (fully_sent_ || reply_.status != 0);
  window_->detach();
  window_.reset();
  aws_http_stream_release(std::exchange(stream_, nullptr));
  timer_.cancel();
  if (refused) connection_->retire();
  std::exchange(connection_, nullptr)->release();
  if (!done_) return;

  if (error == 0) return finish(std::move(reply_));
  if ((refused || (stale && (repeatable() || !may_have_applied))) && resends_++ < max_resends)
    return submit();
  finish(fail(ErrorCode::network,
              cat("the connection to ", pool_.options().origin.origin(), " broke: ", aws_error_str(error)),
              {.may_have_applied = may_have_applied}));
}

void Exchange::abort(const Error& error) {
  if (!done_) return;
  const auto self = shared_from_this();
  pool_.withdraw(*this);
  ErrorContext context = error.context();
  if (stream_ != nullptr) {
    // A fault that a sink found in the body knows its own outcome.
    context.may_have_applied |= context.service_code.empty();
    if (pool_.options().http2) {
      aws_http_stream_cancel(stream_, AWS_ERROR_HTTP_STREAM_CANCELLED);
    } else {
      aws_http_connection_close(connection_->handle());
    }
  }
  finish(fail(error.code(), error.cause(), std::move(context)));
}

void Exchange::finish(Result<HttpReply> result) {
  timer_.cancel();
  request_.headers = nullptr;
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace weir::aws
