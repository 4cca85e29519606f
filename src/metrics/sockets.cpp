#include "metrics/sockets.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>
#include <vector>

#include "base/text.hpp"

namespace weir::metrics {
namespace {

constexpr std::size_t max_visitors = 64;
constexpr std::size_t max_request_bytes = std::size_t{16} << 10;
constexpr auto visit_limit = 10s;

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Addresses resolve(const std::string& host, std::uint16_t port, int type) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = type};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), cat(port).c_str(), &hints, &found); error != 0) {
    throw Error{ErrorCode::configuration, cat("cannot resolve \"", host, "\": ", gai_strerror(error))};
  }
  return {found, freeaddrinfo};
}

// "localhost" has both kinds of address, and agents and scrapers more often use the older.
const addrinfo& preferred(const Addresses& addresses) {
  for (const addrinfo* one = addresses.get(); one != nullptr; one = one->ai_next) {
    if (one->ai_family == AF_INET) return *one;
  }
  return *addresses;
}

std::string last_error() { return std::generic_category().message(errno); }

Descriptor listen_on(const std::string& host, std::uint16_t port) {
  const Addresses addresses = resolve(host, port, SOCK_STREAM);
  const addrinfo& address = preferred(addresses);
  Descriptor listener{socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int on = 1;
  if (listener.get() < 0 || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), address.ai_addr, address.ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw Error{ErrorCode::configuration,
                cat("cannot serve metrics on ", host, ":", port, ": ", last_error())};
  }
  return listener;
}

std::string to_response(const Page& page, bool with_body) {
  return cat("HTTP/1.1 ", page.status, "\r\nContent-Type: ", page.content_type,
             "\r\nContent-Length: ", page.body.size(), "\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
             with_body ? std::string_view{page.body} : "");
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

PageServer::PageServer(const std::string& host, std::uint16_t port, Handler handler)
    : handler_{std::move(handler)}, listener_{listen_on(host, port)}, stop_{eventfd(0, EFD_CLOEXEC)} {
  if (stop_.get() < 0) throw Error{ErrorCode::io, cat("cannot serve metrics: ", last_error())};
  thread_ = std::thread{[this] { run(); }};
}

PageServer::~PageServer() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

std::uint16_t PageServer::port() const {
  sockaddr_in6 address{};  // The port is in the same place for both families.
  socklen_t size = sizeof address;
  getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void PageServer::run() {
  std::list<Visitor> visitors;
  for (;;) {
    std::vector<pollfd> watched{{stop_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Visitor& visitor : visitors) {
      watched.push_back(
          {visitor.socket.get(), static_cast<short>(visitor.unsent.empty() ? POLLIN : POLLOUT), 0});
    }
    poll(watched.data(), watched.size(), visitors.empty() ? -1 : 1000);
    if (watched[0].revents != 0) return;
    auto event = watched.begin() + 2;
    for (auto visitor = visitors.begin(); visitor != visitors.end(); ++event) {
      const bool stays =
          (event->revents == 0 || serve(*visitor)) && std::chrono::steady_clock::now() < visitor->deadline;
      visitor = stays ? std::next(visitor) : visitors.erase(visitor);
    }
    if (watched[1].revents != 0) admit(visitors);
  }
}

void PageServer::admit(std::list<Visitor>& visitors) const {
  Descriptor socket{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  // With no descriptor to spare, the listener stays readable.
  if (socket.get() < 0) return std::this_thread::sleep_for(10ms);
  if (visitors.size() == max_visitors) visitors.pop_front();
  visitors.push_back(
      {.socket = std::move(socket), .deadline = std::chrono::steady_clock::now() + visit_limit});
}

// Returns false once the connection is finished with. It reads on after the answer, until the client closes,
// because to close with input unread would reset the connection and could lose the answer.
bool PageServer::serve(Visitor& visitor) const {
  const int socket = visitor.socket.get();
  if (!visitor.unsent.empty()) {
    const ssize_t count = ::send(socket, visitor.unsent.data(), visitor.unsent.size(), MSG_NOSIGNAL);
    if (count < 0) return would_block();
    if (visitor.unsent.erase(0, static_cast<std::size_t>(count)).empty()) shutdown(socket, SHUT_WR);
    return true;
  }
  char block[4096];
  const ssize_t count = recv(socket, block, sizeof block, 0);
  if (count <= 0) return count < 0 && would_block();
  if (visitor.answered) return true;
  visitor.request.append(block, static_cast<std::size_t>(count));
  visitor.answered = visitor.request.contains('\n') || visitor.request.size() > max_request_bytes;
  if (visitor.answered) visitor.unsent = answer(visitor.request);
  return true;
}

std::string PageServer::answer(std::string_view request) const {
  if (!request.contains('\n')) return to_response({.status = "414 URI Too Long"}, true);
  const bool get = request.starts_with("GET ");
  if (!get && !request.starts_with("HEAD ")) return to_response({.status = "405 Method Not Allowed"}, true);
  request.remove_prefix(request.find(' ') + 1);
  return to_response(handler_(request.substr(0, request.find_first_of(" ?\r\n"))), get);
}

UdpSender::UdpSender(std::string_view address, std::uint16_t usual_port) {
  std::string_view host = address;
  std::optional<std::uint16_t> port = usual_port;
  const auto colon = address.rfind(':');
  if (colon != address.npos && (colon == address.find(':') || address[colon - 1] == ']')) {
    host = address.substr(0, colon);
    port = parse_number<std::uint16_t>(address.substr(colon + 1));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (port.value_or(0) == 0 || host.empty()) {
    throw Error{ErrorCode::configuration, cat("\"", address, "\" is not of the form HOST or HOST:PORT")};
  }
  const Addresses addresses = resolve(std::string{host}, *port, SOCK_DGRAM);
  const addrinfo& target = preferred(addresses);
  target_size_ = target.ai_addrlen;
  std::memcpy(&target_, target.ai_addr, target_size_);
  socket_ = Descriptor{socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (socket_.get() < 0) throw Error{ErrorCode::io, cat("cannot send to ", address, ": ", last_error())};
}

Result<void> UdpSender::send(std::string_view packet) const {
  const auto* target = reinterpret_cast<const sockaddr*>(&target_);
  if (sendto(socket_.get(), packet.data(), packet.size(), 0, target, target_size_) >= 0) return {};
  return fail(ErrorCode::network, last_error());
}

}  // namespace weir::metrics
