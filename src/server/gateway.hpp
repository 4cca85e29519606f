#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/loop.hpp"
#include "model/script.hpp"
#include "model/subscription.hpp"
#include "server/http.hpp"
#include "server/request_reader.hpp"

namespace weir::server {

struct Operation;

// What is to be sent for one request.
struct Reply {
  int status = 200;
  Encoding encoding = Encoding::json;
  std::string error_type;
  std::string body;
  std::unique_ptr<model::Subscription> subscription;
  std::optional<Fault> fault;  // Of which the part that concerns the connection is still to come.
  std::chrono::milliseconds delay{0};
};

// Turns requests into replies. It holds all of the server's state but its connections. On the loop only.
class Gateway final : public Handler {
 public:
  Gateway(Loop& loop, const LocalKinesisOptions& options);

  std::unique_ptr<Exchange> start(const Request& request, std::function<void()> wake) override;

  Loop& loop() const { return loop_; }
  Timestamp now() const;
  void advance_clock(std::chrono::milliseconds by);
  // Frees expired records, now and every few seconds.
  void sweep();
  // Throws if the fault could never happen.
  void script(const Fault& fault);

  // The largest finished reply lends its memory to the next page or event, which spares the page faults.
  std::string take_buffer() { return std::exchange(spare_buffer_, {}); }
  void recycle(std::string buffer);

  model::Service service;
  model::FaultScript faults;
  model::CallCounter counter;
  std::chrono::milliseconds reply_delay;

 private:
  void call(const Request& request, Reply& reply);
  void run(const Operation& operation, const Request& request, CallCounts& counts, Reply& reply);

  Loop& loop_;
  Timer sweeper_;
  RequestReader reader_;
  std::string spare_buffer_;
  std::chrono::milliseconds clock_offset_{0};
};

// Answers a request under /_weir/. Throws for a bad one.
Json control(Gateway& gateway, const Request& request);

std::unique_ptr<Exchange> make_exchange(Gateway& gateway, Reply reply, std::function<void()> wake);

}  // namespace weir::server
