#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <thread>

#include "base/child_process.hpp"
#include "base/result.hpp"

namespace weir::metrics {

struct Page {
  std::string_view status = "200 OK";
  std::string_view content_type = "text/plain";
  std::string body;
};

// Answers one GET or HEAD on each connection, on a thread of its own. A slow client holds up no other.
class PageServer {
 public:
  using Handler = std::function<Page(std::string_view path)>;

  // Throws Error.
  PageServer(const std::string& host, std::uint16_t port, Handler handler);
  ~PageServer();

  std::uint16_t port() const;

 private:
  struct Visitor {
    Descriptor socket;
    Instant deadline;
    std::string request;
    std::string unsent;
    bool answered = false;
  };

  void run();
  void admit(std::list<Visitor>& visitors) const;
  bool serve(Visitor& visitor) const;
  std::string answer(std::string_view request) const;

  Handler handler_;
  Descriptor listener_;
  Descriptor stop_;
  std::thread thread_;
};

class UdpSender {
 public:
  // Takes "HOST", "HOST:PORT" or "[IPv6]:PORT". Throws Error.
  UdpSender(std::string_view address, std::uint16_t usual_port);
  Result<void> send(std::string_view packet) const;

 private:
  Descriptor socket_;
  sockaddr_storage target_{};
  socklen_t target_size_ = 0;
};

}  // namespace weir::metrics
