#include <aws/http/connection.h>
#include <aws/http/proxy.h>
#include <aws/io/channel.h>
#include <aws/io/socket.h>
#include <aws/io/tls_channel_handler.h>

#include <algorithm>

#include "aws/crt.hpp"
#include "aws/pool.hpp"
#include "aws/runtime.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// What an HTTP/1.1 connection reads ahead of a closed window. Less costs CPU in window updates.
constexpr std::size_t read_ahead_bytes = std::size_t{128} << 10;
constexpr std::size_t max_streams = 100;

constexpr std::string_view untrusted =
    "the TLS handshake failed: the certificate is not trusted for this host, or the server does not speak "
    "TLS "
    "(AWS_CA_BUNDLE names a private authority)";
constexpr std::string_view no_http2 = "the server does not speak HTTP/2, which fan-out needs";

aws_socket_options socket_options(std::uint32_t timeout_ms) {
  return {.type = AWS_SOCKET_STREAM,
          .domain = AWS_SOCKET_IPV4,
          .connect_timeout_ms = timeout_ms,
          .keep_alive_interval_sec = 30,
          .keep_alive_timeout_sec = 30,
          .keep_alive_max_failed_probes = 3,
          .keepalive = true,
          .tcp_nodelay = AWS_SOCKET_TCP_NODELAY_ON};
}

aws_http_proxy_options proxy_options(const Url& proxy, bool tunnel) {
  return {.connection_type = tunnel ? AWS_HPCT_HTTP_TUNNEL : AWS_HPCT_HTTP_FORWARD,
          .host = to_cursor(proxy.host),
          .port = proxy.port,
          .auth_type = proxy.user.empty() ? AWS_HPAT_NONE : AWS_HPAT_BASIC,
          .auth_username = to_cursor(proxy.user),
          .auth_password = to_cursor(proxy.password)};
}

}  // namespace

struct Connection::Callbacks {
  static Connection& of(void* state) { return *static_cast<Connection*>(state); }

  static void on_handshake(aws_channel_handler*, aws_channel_slot* slot, int error, void* state) {
    if (error != AWS_IO_TLS_ERROR_NEGOTIATION_FAILURE) return;
    // With any other code, s2n would hold the failed connection open for 10 to 30 seconds.
    aws_channel_shutdown(slot->channel, AWS_IO_SOCKET_CLOSED);
    of(state).fail(ErrorCode::configuration, untrusted);
  }

  static void on_setup(aws_http_connection* handle, int error, void* state) {
    Connection& connection = of(state);
    connection.setup_token_.reset();
    connection.handle_ = handle;
    if (handle == nullptr) return on_shutdown(nullptr, error, state);
    if (connection.pool_ == nullptr) return connection.close();
    if (!connection.pool_->options().http2) return connection.become_ready(1);
    if (aws_http_connection_get_version(handle) != AWS_HTTP_VERSION_2)
      connection.fail(ErrorCode::configuration, no_http2);
  }

  // The server acknowledges our settings after it has sent its own, which hold its limit on streams.
  static void on_settings_acknowledged(aws_http_connection* handle, int error, void* state) {
    if (error != 0) return;
    aws_http2_setting settings[AWS_HTTP2_SETTINGS_COUNT];
    aws_http2_connection_get_remote_settings(handle, settings);
    const auto* limit =
        std::ranges::find(settings, AWS_HTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, &aws_http2_setting::id);
    of(state).become_ready(std::clamp<std::size_t>(limit->value, 1, max_streams));
  }

  static void on_shutdown(aws_http_connection* handle, int error, void* state) {
    Connection& connection = of(state);
    const auto last_reference = std::move(connection.self_);
    Pool* pool = connection.pool_;
    connection.handle_ = nullptr;
    aws_http_connection_release(handle);
    if (connection.capacity_ == 0) return report_setup_failure(connection, error);
    connection.close();
    if (pool != nullptr) pool->dispatch();
  }

  static void report_setup_failure(Connection& connection, int error) {
    // A proxy that hangs up as it refuses hides its own answer.
    const bool proxied = connection.pool_ != nullptr && connection.pool_->options().proxy;
    if (proxied && error == AWS_IO_SOCKET_CLOSED) error = AWS_ERROR_HTTP_PROXY_CONNECT_FAILED;
    switch (error) {
      case AWS_IO_TLS_ERROR_NEGOTIATION_FAILURE:
        return connection.fail(ErrorCode::configuration, untrusted);
      case AWS_ERROR_HTTP_PROTOCOL_ERROR:
        return connection.fail(ErrorCode::configuration, no_http2);
      case AWS_ERROR_HTTP_PROXY_CONNECT_FAILED:
        return connection.fail(ErrorCode::network,
                               "the proxy refused the tunnel; check its login and its rules");
      case AWS_IO_DNS_INVALID_NAME:
      case AWS_IO_DNS_QUERY_FAILED:
        return connection.fail(ErrorCode::network, "the host name does not resolve");
      case 0:
        return connection.fail(ErrorCode::network, "the server closed the connection");
      default:
        return connection.fail(ErrorCode::network, aws_error_str(error));
    }
  }
};

void Connection::open(Network& network, IoLoop& loop, const PoolOptions& options) {
  const Url& origin = options.origin;
  const aws_byte_cursor host = to_cursor(origin.host);
  const auto timeout_ms = static_cast<std::uint32_t>(options.connect_timeout / 1ms);
  const auto give_up = [&](ErrorCode code, std::string cause) {
    // Not inside the pool's own call.
    deadline_.after({}, [this, code, text = std::move(cause), keep = std::move(self_)] { fail(code, text); });
  };

  aws_tls_connection_options tls{};
  const Owned<aws_tls_connection_options, aws_tls_connection_options_clean_up> cleanup{&tls};
  if (origin.tls) {
    const auto context = network.tls();
    if (!context) return give_up(context.error().code(), context.error().what());
    aws_tls_connection_options_init_from_ctx(&tls, *context);
    aws_tls_connection_options_set_server_name(&tls, crt_allocator(), &host);
    aws_tls_connection_options_set_alpn_list(&tls, crt_allocator(),
                                             options.http2 ? "h2;http/1.1" : "http/1.1");
    aws_tls_connection_options_set_callbacks(&tls, Callbacks::on_handshake, nullptr, nullptr, this);
    tls.timeout_ms = timeout_ms;
  }
  const aws_socket_options socket = socket_options(timeout_ms);
  const auto proxy =
      options.proxy ? proxy_options(*options.proxy, origin.tls || options.http2) : aws_http_proxy_options{};
  const aws_http1_connection_options http1{.read_buffer_capacity = read_ahead_bytes};
  aws_http2_setting settings[] = {{AWS_HTTP2_SETTINGS_ENABLE_PUSH, 0},
                                  {AWS_HTTP2_SETTINGS_INITIAL_WINDOW_SIZE, Window::initial_bytes}};
  // Only streams have windows of ours. The connection's own stays open, so a stalled stream blocks no other.
  const aws_http2_connection_options http2{
      .initial_settings_array = settings,
      .num_initial_settings = std::size(settings),
      .on_initial_settings_completed = Callbacks::on_settings_acknowledged};
  const aws_http_client_connection_options connect{.self_size = sizeof connect,
                                                   .allocator = crt_allocator(),
                                                   .bootstrap = network.bootstrap(),
                                                   .host_name = host,
                                                   .port = origin.port,
                                                   .socket_options = &socket,
                                                   .tls_options = origin.tls ? &tls : nullptr,
                                                   .proxy_options = options.proxy ? &proxy : nullptr,
                                                   .manual_window_management = true,
                                                   .initial_window_size = Window::initial_bytes,
                                                   .user_data = this,
                                                   .on_setup = Callbacks::on_setup,
                                                   .on_shutdown = Callbacks::on_shutdown,
                                                   .prior_knowledge_http2 = options.http2 && !origin.tls,
                                                   .http1_options = &http1,
                                                   .http2_options = &http2,
                                                   .requested_event_loop = loop.handle()};
  if (aws_http_client_connect(&connect) != AWS_OP_SUCCESS)
    return give_up(ErrorCode::network, aws_error_str(aws_last_error()));
  setup_token_ = network.setup_token();
  // Through a tunnel, the CRT reports a refused certificate only after s2n's delay.
  const std::string_view hint = options.proxy && origin.tls ? ", or the certificate is not trusted" : "";
  deadline_.after(options.connect_timeout,
                  [this, cause = cat("no answer within ", to_text(options.connect_timeout), hint)] {
                    fail(ErrorCode::network, cause);
                  });
}

void Connection::become_ready(std::size_t capacity) {
  if (pool_ == nullptr) return;
  deadline_.cancel();
  capacity_ = capacity;
  idle_since_ = pool_->loop_.now();
  pool_->streams_per_connection_ = capacity;
  pool_->dispatch();
}

void Connection::fail(ErrorCode code, std::string_view cause) {
  Pool* pool = pool_;
  close();
  if (pool == nullptr) return;
  const PoolOptions& options = pool->options();
  const std::string route = options.proxy ? cat(" through the proxy ", options.proxy->authority()) : "";
  pool->refuse_waiting({code, cat("cannot connect to ", options.origin.origin(), route, ": ", cause)});
}

void Connection::release() {
  --active_;
  streaming_ = nullptr;
  reused_ = true;
  Pool* pool = pool_;
  if (pool == nullptr) return;
  idle_since_ = pool->loop_.now();
  if (!aws_http_connection_new_requests_allowed(handle_)) retire();
  if (retired_ && active_ == 0) close();
  pool->dispatch();
}

void Connection::close() {
  if (pool_ != nullptr) std::erase(std::exchange(pool_, nullptr)->connections_, this);
  if (handle_ != nullptr) aws_http_connection_close(handle_);
  deadline_.cancel();
}

}  // namespace weir::aws
