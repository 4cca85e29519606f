#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <optional>

#include "base/text.hpp"
#include "server/http.hpp"
#include "server/request_reader.hpp"

namespace weir::server {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

class RequestParser final : public http::basic_parser<true> {
 public:
  RequestParser() {
    eager(true);
    header_limit(Request::max_header_bytes);
    body_limit(Request::max_body_bytes);
  }

  Request request;
  bool expects_continue = false;
  bool takes_chunks = true;

 private:
  using View = beast::string_view;
  using Failure = beast::error_code;

  void on_request_impl(http::verb, View method, View target, int version, Failure&) override {
    request.method = method;
    request.path = target;
    takes_chunks = version >= 11;
  }
  void on_field_impl(http::field field, View name, View value, Failure&) override {
    if (field == http::field::content_type) request.content_type = value;
    if (field == http::field::expect) expects_continue = true;
    if (beast::iequals(name, "x-amz-target")) request.amz_target = value;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& length, Failure&) override {
    request.expect_body(length.value_or(0));
  }
  std::size_t on_body_impl(View bytes, Failure&) override {
    request.add_to_body(bytes);
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, View bytes, Failure& failure) override {
    return on_body_impl(bytes, failure);
  }
  void on_response_impl(int, View, int, Failure&) override {}
  void on_header_impl(Failure&) override {}
  void on_chunk_header_impl(std::uint64_t, View, Failure&) override {}
  void on_finish_impl(Failure&) override {}
  void on_trailer_field_impl(http::field, View, View, Failure&) override {}
};

class Http1 final : public Protocol {
  using Then = Exchange::Chunk::Then;

 public:
  Http1(Handler& handler, std::function<void()> wake) : handler_{handler}, wake_{std::move(wake)} {}

  void receive(std::string_view bytes) override {
    if (finished_ || !keep_alive_) return;
    if (unparsed_.empty()) {
      unparsed_ = parse(bytes);
    } else {
      unparsed_ += bytes;
      parse_waiting_bytes();
    }
    if (unparsed_.size() > (exchange_ ? Request::max_body_bytes : 4 * Request::max_header_bytes))
      finished_ = true;
  }

  std::string_view pull() override {
    if (!large_body_.empty()) return std::exchange(large_body_, {});
    if (out_.capacity() > small_body) std::string{}.swap(out_);
    out_.clear();
    if (then_ != Then::more) end_exchange();
    if (finished_) return {};
    if (!exchange_) {
      const bool prompt =
          parser_ && parser_->is_header_done() && std::exchange(parser_->expects_continue, false);
      return prompt ? "HTTP/1.1 100 Continue\r\n\r\n" : "";
    }
    if (!head_sent_ && !write_head()) return {};
    write_chunk(exchange_->read());
    return out_.empty() && (then_ != Then::more || !large_body_.empty()) ? pull() : out_;
  }

  bool finished() const override { return finished_; }

 private:
  static constexpr std::size_t small_body = 64 << 10;  // Up to this, a copy is cheaper than a second write.

  // Returns what is left: part of a header, or a request that must wait its turn.
  std::string_view parse(std::string_view bytes) {
    while (!exchange_ && !bytes.empty()) {
      if (!parser_) parser_.emplace();
      beast::error_code failure;
      bytes.remove_prefix(parser_->put(boost::asio::const_buffer{bytes.data(), bytes.size()}, failure));
      if (failure == http::error::need_more) break;
      if (failure) {
        parser_->request.defect =
            failure == http::error::body_limit ? Request::Defect::too_large : Request::Defect::malformed;
      }
      if (!failure && !parser_->is_done()) continue;
      takes_chunks_ = parser_->takes_chunks;
      keep_alive_ = !failure && takes_chunks_ && parser_->keep_alive() && parser_->request.method != "HEAD";
      exchange_ = handler_.start(parser_->request, wake_);
      parser_.reset();
    }
    return keep_alive_ ? bytes : "";
  }

  void parse_waiting_bytes() { unparsed_.erase(0, unparsed_.size() - parse(unparsed_).size()); }

  bool write_head() {
    const Exchange::Start start = exchange_->start();
    finished_ = start == Exchange::Start::hang_up;
    if (start != Exchange::Start::send) return false;
    const Exchange::Head head = exchange_->head();
    const std::string_view reason = http::obsolete_reason(http::int_to_status(head.status));
    out_ = cat("HTTP/1.1 ", head.status, " ", reason, "\r\n");
    for (const auto& [name, value] : head.fields) out_.append(name).append(": ").append(value).append("\r\n");
    chunked_ = head.streaming && takes_chunks_;
    if (chunked_) out_ += "transfer-encoding: chunked\r\n";
    out_ += keep_alive_ ? "\r\n" : "connection: close\r\n\r\n";
    return head_sent_ = true;
  }

  void write_chunk(const Exchange::Chunk& chunk) {
    then_ = chunk.then;
    if (chunked_) {
      if (!chunk.bytes.empty()) {
        char size[16];
        out_.append(size, std::to_chars(size, std::end(size), chunk.bytes.size(), 16).ptr);
        out_.append("\r\n").append(chunk.bytes).append("\r\n");
      }
      if (then_ == Then::end) out_ += "0\r\n\r\n";
    } else if (chunk.bytes.size() > small_body) {
      large_body_ = chunk.bytes;
    } else {
      out_ += chunk.bytes;
    }
  }

  void end_exchange() {
    finished_ = finished_ || std::exchange(then_, Then::more) == Then::hang_up || !keep_alive_;
    exchange_.reset();
    head_sent_ = false;
    if (!finished_) parse_waiting_bytes();
  }

  Handler& handler_;
  std::function<void()> wake_;
  std::optional<RequestParser> parser_;
  std::string unparsed_;
  std::unique_ptr<Exchange> exchange_;
  std::string out_;
  std::string_view large_body_;
  Then then_ = Then::more;
  bool head_sent_ = false;
  bool takes_chunks_ = true;
  bool chunked_ = false;
  bool keep_alive_ = true;
  bool finished_ = false;
};

}  // namespace

void Request::expect_body(std::size_t bytes) {
  if (bytes > max_body_bytes) defect = Defect::too_large;
  if (defect == Defect::none) body.reserve(bytes + RequestReader::padding);
}

void Request::add_to_body(std::string_view bytes) {
  if (body.size() + bytes.size() > max_body_bytes) defect = Defect::too_large;
  if (defect == Defect::none) body += bytes;
}

std::unique_ptr<Protocol> make_http1(Handler& handler, std::function<void()> wake) {
  return std::make_unique<Http1>(handler, std::move(wake));
}

}  // namespace weir::server
