#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// HTTP with no I/O. Output is pulled, so nothing is made for a client that has no room for it. Each `wake`
// says that there may be more to pull, and must only schedule that.
namespace weir::server {

struct Request {
  static constexpr std::size_t max_body_bytes = 16 << 20;
  static constexpr std::size_t max_header_bytes = 16 << 10;
  enum class Defect { none, malformed, too_large };

  std::string method;
  std::string path;
  std::string amz_target;
  std::string content_type;
  std::string body;
  Defect defect = Defect::none;

  void expect_body(std::size_t bytes);
  void add_to_body(std::string_view bytes);
};

// The reply to one request.
class Exchange {
 public:
  enum class Start { wait, send, hang_up };
  struct Head {
    int status = 200;
    std::vector<std::pair<std::string_view, std::string>> fields;  // With names in lower case.
    bool streaming = false;                                        // The length is not known.
  };
  struct Chunk {
    enum class Then { more, end, hang_up };
    std::string_view bytes;  // They last until the next read. None, with `more`, means wait.
    Then then = Then::more;
  };

  virtual ~Exchange() = default;
  // Ask until it is not `wait`. After `send` come the head and then the chunks.
  virtual Start start() = 0;
  virtual Head head() const = 0;
  virtual Chunk read() = 0;
};

class Handler {
 public:
  virtual ~Handler() = default;
  virtual std::unique_ptr<Exchange> start(const Request& request, std::function<void()> wake) = 0;
};

// One connection's side of HTTP/1.1 or HTTP/2.
class Protocol {
 public:
  virtual ~Protocol() = default;
  virtual void receive(std::string_view bytes) = 0;
  // The next bytes to send, which last until the next pull. Empty if there are none for now.
  virtual std::string_view pull() = 0;
  // Whether the connection is to close, once `pull` gives nothing.
  virtual bool finished() const = 0;
};

std::unique_ptr<Protocol> make_http1(Handler& handler, std::function<void()> wake);
std::unique_ptr<Protocol> make_http2(Handler& handler, std::function<void()> wake, int max_streams);

}  // namespace weir::server
