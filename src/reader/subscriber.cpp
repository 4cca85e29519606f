#include <mutex>
#include <vector>

#include "reader/page_source.hpp"

namespace weir {
namespace {

// Stands between one subscription and the budget. While it is shut, events wait, and so does the server.
class Valve final : public MemoryGate {
 public:
  explicit Valve(std::shared_ptr<MemoryGate> budget) : budget_{std::move(budget)} {}

  void reserve(std::size_t bytes, std::stop_token stop, Granted granted) override {
    std::unique_lock lock{mutex_};
    if (retired_) return;
    if (!open_) return parked_.push_back({bytes, std::move(stop), std::move(granted)});
    lock.unlock();
    budget_->reserve(bytes, std::move(stop), std::move(granted));
  }

  void set_open(bool open) {
    std::unique_lock lock{mutex_};
    open_ = open;
    if (!open) return;
    auto parked = std::exchange(parked_, {});
    lock.unlock();
    for (Request& request : parked) budget_->reserve(request.bytes, request.stop, std::move(request.granted));
  }

  // A parked request can own this valve, so it must be let go.
  void retire() {
    std::vector<Request> parked;
    const std::scoped_lock lock{mutex_};
    retired_ = true;
    parked.swap(parked_);
  }

 private:
  struct Request {
    std::size_t bytes;
    std::stop_token stop;
    Granted granted;
  };

  const std::shared_ptr<MemoryGate> budget_;
  std::mutex mutex_;
  std::vector<Request> parked_;
  bool open_ = true;
  bool retired_ = false;
};

class Subscriber final : public PageSource, private SourceSetting {
 public:
  explicit Subscriber(SourceSetting setting) : SourceSetting{std::move(setting)} {}
  ~Subscriber() override { hang_up(); }

  void demand(bool wanted) override {
    wanted_ = wanted;
    if (valve_) return valve_->set_open(wanted);
    if (!timer_.pending()) wait_for_turn();
  }

  void reset() override {
    hang_up();
    timer_.cancel();
    continuation_.clear();
    wanted_ = false;
  }

 private:
  void hang_up() {
    epoch_.advance();
    if (valve_) std::exchange(valve_, nullptr)->retire();
  }

  // An event may have waited in a buffer for any length of time, so only a subscription that began after
  // `until` can show that a quiet shard is read up to it. If that is soon, waiting is quicker than
  // subscribing twice.
  Duration wait_for_bound() const {
    const std::chrono::milliseconds left = link.until() ? *link.until() - link.service_time() : 0ms;
    return left > 0s && left < 3s ? left : 0ms;
  }

  void wait_for_turn() {
    if (!wanted_) return;
    const Instant now = context.loop.now();
    const Instant due = std::max(not_before_, now + wait_for_bound());
    if (due > now) return timer_.at(due, [this] { wait_for_turn(); });
    subscribe();
  }

  void subscribe() {
    began_ = context.loop.now();
    began_on_service_ = link.service_time();
    not_before_ = began_ + 1050ms;  // The service allows one call a second.
    events_ = 0;
    valve_ = std::make_shared<Valve>(context.budget);
    const Position from = continuation_.empty() ? receiver.opening() : Position::after(continuation_);
    context.api.subscribe(
        {link.consumer_arn(), shard_id, from, unpack, valve_, context.options.fan_out.idle_limit},
        epoch_.token(), [this](Page page) { on_event(std::move(page)); },
        [this](const Result<void>& end) { on_end(end); });
  }

  void on_event(Page page) {
    if (events_++ == 0) receiver.on_call_ended(context.loop.now() - began_);
    continuation_ = page.next;
    const bool quiet = page.stored_records == 0 && page.lag == 0ms;
    if (quiet && link.until() && began_on_service_ < *link.until() && link.service_time() >= *link.until()) {
      hang_up();
      not_before_ = began_ + 5100ms;  // Any sooner, the service calls the subscription in use.
    }
    receiver.on_page(std::move(page), began_on_service_);
  }

  void on_end(Result<void> end) {
    hang_up();
    if (events_ == 0) receiver.on_call_ended(context.loop.now() - began_);
    if (end && events_ == 0 && wanted_) {
      end = fail(ErrorCode::unavailable, "the subscription ended before its first event",
                 {.resource = link.name(), .action = "kinesis:SubscribeToShard"});
    }
    end ? wait_for_turn() : receiver.on_error(end.error());
  }

  std::shared_ptr<Valve> valve_;  // Null unless a subscription is open.
  std::string continuation_;
  bool wanted_ = false;
  std::uint64_t events_ = 0;
  Instant began_;
  Timestamp began_on_service_;
  Instant not_before_;
  Timer timer_{context.loop};
  Epoch epoch_;
};

}  // namespace

std::unique_ptr<PageSource> make_subscriber(SourceSetting setting) {
  return std::make_unique<Subscriber>(std::move(setting));
}

}  // namespace weir
