#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "aws/network.hpp"
#include "aws/url.hpp"

struct aws_http_connection;

namespace weir::aws {

class Exchange;
class Pool;

struct PoolOptions {
  Url origin;
  std::optional<Url> proxy;
  bool http2 = false;
  std::size_t max_connections = 0;
  Duration connect_timeout{};
};

// One connection. It keeps itself alive until the CRT has finished with it. On its loop only.
class Connection {
 public:
  Connection(Pool& pool, Loop& loop) : pool_{&pool}, deadline_{loop} {}

  aws_http_connection* handle() const { return handle_; }
  // Whether it has carried a reply before, and so may have been dropped since without our knowing.
  bool reused() const { return reused_; }
  // An exchange has ended.
  void release();
  // Takes no new exchange, and closes after the last.
  void retire() { retired_ = true; }
  void close();

 private:
  friend Pool;
  struct Callbacks;

  void open(Network& network, IoLoop& loop, const PoolOptions& options);
  void become_ready(std::size_t capacity);
  void fail(ErrorCode code, std::string_view cause);

  std::shared_ptr<Connection> self_;
  std::shared_ptr<const void> setup_token_;
  Pool* pool_;  // Null once it has left the pool.
  Timer deadline_;
  aws_http_connection* handle_ = nullptr;
  std::size_t capacity_ = 0;  // 0 until it is ready.
  std::size_t active_ = 0;
  const Exchange* streaming_ = nullptr;  // An HTTP/1.1 exchange with a sink, which can stall it.
  Instant idle_since_;
  bool reused_ = false;
  bool retired_ = false;
};

// The connections from one loop to one host, and the exchanges that wait for them. On that loop only.
class Pool {
 public:
  using Queue = std::list<std::shared_ptr<Exchange>>;

  Pool(Network& network, IoLoop& loop, PoolOptions options);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  const PoolOptions& options() const { return options_; }
  void submit(const std::shared_ptr<Exchange>& exchange);
  void withdraw(Exchange& exchange);
  // Whether a sink is holding up a connection.
  bool is_held() const;

 private:
  friend Connection;

  Queue& queue_of(const Exchange& exchange);
  std::size_t free_streaming_slots() const;
  Queue* next_queue();
  Connection* find_connection(bool repeatable);
  void dispatch();
  void grow();
  void refuse_waiting(const Error& error);
  void close_idle();

  Network& network_;
  IoLoop& loop_;
  PoolOptions options_;
  std::vector<Connection*> connections_;
  std::size_t streams_per_connection_;
  // Replies with a sink can all be stalled at once, so they never get every connection.
  Queue plain_;
  Queue streaming_;
  Timer idle_check_;
};

}  // namespace weir::aws
