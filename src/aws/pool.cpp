#include "aws/pool.hpp"

#include <aws/http/connection.h>

#include <algorithm>

#include "aws/exchange.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t max_connecting = 8;
constexpr auto max_idle = 50s;
// Servers close idle connections from 5 s on. A write that meets that close has an unknown outcome.
constexpr auto max_idle_before_write = 4s;

}  // namespace

Pool::Pool(Network& network, IoLoop& loop, PoolOptions options)
    : network_{network},
      loop_{loop},
      options_{std::move(options)},
      // Until a server has stated its limit, one connection is expected to carry every subscription.
      streams_per_connection_{options_.http2 ? std::size_t{1} << 20 : 1},
      idle_check_{loop} {}

Pool::~Pool() {
  while (!connections_.empty()) connections_.back()->close();
}

void Pool::submit(const std::shared_ptr<Exchange>& exchange) {
  Queue& queue = queue_of(*exchange);
  exchange->place = queue.insert(queue.end(), exchange);
  dispatch();
}

void Pool::withdraw(Exchange& exchange) {
  if (exchange.place) queue_of(exchange).erase(*std::exchange(exchange.place, std::nullopt));
}

bool Pool::is_held() const {
  return std::ranges::any_of(
      connections_, [](const Connection* one) { return one->streaming_ && one->streaming_->is_held(); });
}

Pool::Queue& Pool::queue_of(const Exchange& exchange) {
  return exchange.has_sink() && !options_.http2 ? streaming_ : plain_;
}

std::size_t Pool::free_streaming_slots() const {
  const std::size_t all = options_.max_connections;
  const std::size_t reserved = all > 1 ? std::max<std::size_t>(all / 8, 1) : 0;
  return all - reserved - std::ranges::count_if(connections_, [](const Connection* one) {
           return one->streaming_ != nullptr;
         });
}

// First come, first served, among those that may go.
Pool::Queue* Pool::next_queue() {
  if (streaming_.empty() || free_streaming_slots() == 0) return plain_.empty() ? nullptr : &plain_;
  return plain_.empty() || streaming_.front()->created() < plain_.front()->created() ? &streaming_ : &plain_;
}

// The one used last, so that spare connections grow idle and are closed.
Connection* Pool::find_connection(bool repeatable) {
  for (;;) {
    Connection* best = nullptr;
    for (Connection* one : connections_) {
      if (one->active_ < one->capacity_ && !one->retired_ && (!best || one->idle_since_ > best->idle_since_))
        best = one;
    }
    if (best == nullptr) return nullptr;
    const bool doubtful = !repeatable && loop_.now() - best->idle_since_ > max_idle_before_write;
    if (!doubtful && aws_http_connection_new_requests_allowed(best->handle_)) return best;
    best->retire();
    if (best->active_ == 0) best->close();
  }
}

void Pool::dispatch() {
  while (Queue* queue = next_queue()) {
    const auto exchange = queue->front();
    Connection* connection = find_connection(exchange->repeatable());
    if (connection == nullptr) return grow();
    withdraw(*exchange);
    ++connection->active_;
    if (queue == &streaming_) connection->streaming_ = exchange.get();
    exchange->start(*connection);
  }
}

void Pool::grow() {
  const std::size_t waiting = plain_.size() + std::min(streaming_.size(), free_streaming_slots());
  const std::size_t wanted =
      std::min((waiting + streams_per_connection_ - 1) / streams_per_connection_, max_connecting);
  std::size_t connecting = std::ranges::count(connections_, 0U, &Connection::capacity_);
  for (; connecting < wanted && connections_.size() < options_.max_connections; ++connecting) {
    auto connection = std::make_shared<Connection>(*this, loop_);
    connection->self_ = connection;
    connections_.push_back(connection.get());
    connection->open(network_, loop_, options_);
  }
  if (!idle_check_.pending()) close_idle();
}

// With no connection at all the host is out of reach for everyone. Otherwise one exchange hears of it.
void Pool::refuse_waiting(const Error& error) {
  Queue refused;
  if (std::ranges::all_of(connections_, [](const Connection* one) { return one->capacity_ == 0; })) {
    refused = plain_;
    refused.insert(refused.end(), streaming_.begin(), streaming_.end());
  } else if (const Queue* queue = next_queue()) {
    refused.push_back(queue->front());
  }
  for (const auto& exchange : refused) exchange->abort(error);
  dispatch();
}

void Pool::close_idle() {
  for (Connection* one : std::vector{connections_}) {
    if (one->capacity_ > 0 && one->active_ == 0 && loop_.now() - one->idle_since_ > max_idle) one->close();
  }
  if (connections_.empty()) return;
  idle_check_.after(max_idle / 10, [this] { close_idle(); });
}

}  // namespace weir::aws
