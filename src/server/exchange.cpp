// A reply on its way out: its delay, its headers, its events and the faults that break it.
#include <cstdio>
#include <ctime>

#include "base/text.hpp"
#include "model/refusal.hpp"
#include "server/gateway.hpp"

namespace weir::server {
namespace {

// Not by strftime, whose names follow the locale.
std::string http_date(Timestamp time) {
  constexpr const char* days = "SunMonTueWedThuFriSat";
  constexpr const char* months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  char text[80];
  std::snprintf(text, sizeof text, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT", days + 3L * parts.tm_wday,
                parts.tm_mday, months + 3L * parts.tm_mon, parts.tm_year + 1900, parts.tm_hour, parts.tm_min,
                parts.tm_sec);
  return text;
}

std::string request_id(Loop& loop) {
  std::string id(36, '-');
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < id.size(); ++i, bits >>= 4) {
    if (i % 16 == 0) bits = loop.random();
    if (i != 8 && i != 13 && i != 18 && i != 23) id[i] = "0123456789abcdef"[bits & 15];
  }
  return id;
}

class ServiceExchange final : public Exchange {
 public:
  ServiceExchange(Gateway& gateway, Reply reply, std::function<void()> wake)
      : gateway_{gateway}, reply_{std::move(reply)}, wake_{std::move(wake)}, timer_{gateway.loop()} {
    if (reply_.delay > 0ms) timer_.after(reply_.delay, wake_);
  }

  ServiceExchange(const ServiceExchange&) = delete;
  ServiceExchange& operator=(const ServiceExchange&) = delete;
  ~ServiceExchange() override { gateway_.recycle(std::move(reply_.body)); }

  Start start() override {
    using enum Fault::Kind;
    if (timer_.pending() || (meets(silence) && !reply_.subscription)) return Start::wait;
    return meets(hang_up) || meets(store_then_hang_up) || (meets(cut) && !has_body()) ? Start::hang_up
                                                                                      : Start::send;
  }

  Head head() const override {
    const std::string id = request_id(gateway_.loop());
    Head head{reply_.status,
              {{"x-amzn-requestid", id}, {"x-amz-id-2", to_base64(id)}, {"date", http_date(gateway_.now())}}};
    head.streaming = reply_.subscription != nullptr;
    head.fields.emplace_back("content-type", head.streaming ? "application/vnd.amazon.eventstream"
                                                            : content_type(reply_.encoding));
    if (!head.streaming) head.fields.emplace_back("content-length", cat(reply_.body.size()));
    if (!reply_.error_type.empty()) head.fields.emplace_back("x-amzn-errortype", reply_.error_type);
    return head;
  }

  Chunk read() override {
    if (!reply_.subscription)
      return meets(Fault::Kind::cut) ? first_half() : Chunk{reply_.body, Chunk::Then::end};
    gateway_.recycle(std::exchange(reply_.body, {}));
    if (!std::exchange(opened_, true)) {
      reply_.subscription->on_change(wake_);
      append_initial_frame(reply_.body, reply_.encoding);
      return {reply_.body};
    }
    return next_event();
  }

 private:
  bool meets(Fault::Kind kind) const { return reply_.fault && reply_.fault->kind == kind; }
  bool is_due(Fault::Kind kind) const { return meets(kind) && events_ >= reply_.fault->after_events; }
  bool has_body() const { return reply_.subscription || !reply_.body.empty(); }
  Chunk first_half() const { return {{reply_.body.data(), reply_.body.size() / 2}, Chunk::Then::hang_up}; }

  Chunk end_with(const Error& error) {
    append_error_frame(reply_.body, error, reply_.encoding);
    return {reply_.body, Chunk::Then::end};
  }

  Chunk next_event() {
    if (is_due(Fault::Kind::silence)) return {};
    if (is_due(Fault::Kind::error)) return end_with(model::error_of(*reply_.fault, {}));
    const Timestamp now = gateway_.now();
    const auto step = reply_.subscription->step(now);
    if (!step) return end_with(step.error());
    if (step->wait_until) {
      timer_.after(*step->wait_until - now, wake_);
      return {};
    }
    if (!step->event) return {{}, Chunk::Then::end};

    reply_.body = gateway_.take_buffer();
    append_event_frame(reply_.body, *step->event, reply_.encoding);
    if (is_due(Fault::Kind::cut)) return first_half();
    ++events_;
    CallCounts& counts = gateway_.counter.of("SubscribeToShard");
    counts.records += step->event->slice.records.size();
    counts.bytes += step->event->slice.bytes;
    return {reply_.body};
  }

  Gateway& gateway_;
  Reply reply_;
  std::function<void()> wake_;
  Timer timer_;  // For the delay, and then for the next heartbeat.
  bool opened_ = false;
  int events_ = 0;
};

}  // namespace

std::unique_ptr<Exchange> make_exchange(Gateway& gateway, Reply reply, std::function<void()> wake) {
  return std::make_unique<ServiceExchange>(gateway, std::move(reply), std::move(wake));
}

}  // namespace weir::server
