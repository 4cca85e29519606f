#include "server/listener.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <set>
#include <thread>

#include "base/text.hpp"

namespace weir::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Failure = boost::system::error_code;

class Connection;

struct Network {
  ThreadLoop& loop;
  const Layers& layers;
  asio::io_context io{1};
  std::set<std::shared_ptr<Connection>> connections;
  std::vector<char> scratch = std::vector<char>(256 << 10);  // Shared, so that an idle connection holds none.
};

// Every method runs on the loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Network& network, Socket socket) : network_{network}, socket_{std::move(socket)} {}

  void start() {
    socket_.non_blocking(true);
    socket_.set_option(tcp::no_delay{true});
    protocol_ = network_.layers.open([this] { write_soon(); });
    network_.connections.insert(shared_from_this());
    await_input();
  }

  void close() {
    Failure ignored;
    std::ignore = socket_.close(ignored);
    protocol_.reset();
    linger_.cancel();
    network_.connections.erase(shared_from_this());
  }

 private:
  // A completion handler that joins the loop. A failure ends this connection and no other.
  auto then(void (Connection::*step)()) {
    return [self = shared_from_this(), step](const Failure& = {}) {
      const auto turn = self->network_.loop.lock();
      try {
        if (self->socket_.is_open()) (*self.*step)();
      } catch (const std::exception&) {
        self->close();
      }
    };
  }

  void await_input() { socket_.async_wait(Socket::wait_read, then(&Connection::read)); }

  void read() {
    Failure failure;
    const std::size_t size = socket_.read_some(asio::buffer(network_.scratch), failure);
    if (failure && failure != asio::error::would_block) return close();
    await_input();
    if (!protocol_) return;
    protocol_->receive({network_.scratch.data(), size});
    if (!write_pending_) write();
  }

  void write_soon() {
    if (!std::exchange(write_pending_, true)) asio::post(network_.io, then(&Connection::write));
  }

  void write() {
    constexpr std::size_t fair_share = 4 << 20;
    write_pending_ = false;
    for (std::size_t written = 0; protocol_ && written < fair_share;) {
      if (unsent_.empty()) unsent_ = protocol_->pull();
      if (unsent_.empty()) return protocol_->finished() ? finish() : void();
      Failure failure;
      const std::size_t size = socket_.write_some(asio::buffer(unsent_), failure);
      if (failure == asio::error::would_block) {
        write_pending_ = true;
        return socket_.async_wait(Socket::wait_write, then(&Connection::write));
      }
      if (failure) return close();
      unsent_.remove_prefix(size);
      written += size;
    }
    if (protocol_) write_soon();
  }

  // Closing with input unread would reset the connection, and could take the last reply with it.
  void finish() {
    protocol_.reset();
    socket_.shutdown(Socket::shutdown_send);
    linger_.after(10s, [self = shared_from_this()] { self->close(); });
  }

  Network& network_;
  Socket socket_;
  std::unique_ptr<Protocol> protocol_;  // Null once the last byte is sent.
  std::string_view unsent_;
  bool write_pending_ = false;
  Timer linger_{network_.loop};
};

tcp::endpoint resolve(asio::io_context& io, const std::string& host, std::uint16_t port) {
  Failure not_numeric;
  const auto address = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, not_numeric);
  if (!not_numeric) return {address, port};
  return *asio::ip::basic_resolver<tcp, Executor>{io}.resolve(host, cat(port)).begin();
}

}  // namespace

class Listener::Impl {
 public:
  Impl(ThreadLoop& loop, const Layers& layers, const std::string& address, std::uint16_t wanted_port)
      : network_{loop, layers}, acceptor_{network_.io, resolve(network_.io, address, wanted_port)} {
    const tcp::endpoint bound = acceptor_.local_endpoint();
    const bool any = bound.address().is_unspecified();
    host = bound.address().is_v6() ? cat("[", any ? "::1" : bound.address().to_string(), "]")
                                   : (any ? "127.0.0.1" : bound.address().to_string());
    port = bound.port();
    accept();
    thread_ = std::thread{[this] {
      const auto keep_running = asio::make_work_guard(network_.io);
      network_.io.run();
    }};
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    network_.io.stop();
    thread_.join();
    const auto turn = network_.loop.lock();
    retry_.cancel();
    drop_connections();
  }

  void drop_connections() {
    for (const auto& connection : std::exchange(network_.connections, {})) connection->close();
  }

  std::string host;
  std::uint16_t port = 0;

 private:
  void accept() {
    acceptor_.async_accept([this](const Failure& failure, Socket socket) {
      const auto turn = network_.loop.lock();
      // The process may be out of file descriptors for a while.
      if (failure) return retry_.after(50ms, [this] { accept(); });
      accept();
      const auto connection = std::make_shared<Connection>(network_, std::move(socket));
      try {
        connection->start();
      } catch (const std::exception&) {
        connection->close();
      }
    });
  }

  Network network_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_;
  Timer retry_{network_.loop};
  std::thread thread_;
};

Listener::Listener(ThreadLoop& loop, const Layers& layers, const std::string& host, std::uint16_t port) {
  try {
    impl_ = std::make_unique<Impl>(loop, layers, host, port);
  } catch (const boost::system::system_error& error) {
    throw Error{ErrorCode::configuration,
                cat("cannot listen there: ", error.code().message()),
                {.resource = cat(host, ":", port)}};
  }
}

Listener::~Listener() = default;

const std::string& Listener::host() const { return impl_->host; }
std::uint16_t Listener::port() const { return impl_->port; }
void Listener::drop_connections() { impl_->drop_connections(); }

}  // namespace weir::server
