#include "fakes/simulated_world.hpp"
#include "model/subscription.hpp"

namespace weir::test {
namespace {

// One event is under way at a time, so a client that waits at the gate holds the server back. The world owns
// the session until it ends.
class Session final : public SimulatedSubscription, public std::enable_shared_from_this<Session> {
 public:
  Session(World& world, std::shared_ptr<Link> link, SubscribeRequest request, std::stop_token stop,
          std::function<void(Page)> on_page, Callback<void> ended)
      : world_{world},
        link_{std::move(link)},
        request_{std::move(request)},
        target_{"SubscribeToShard", World::name_of(request_.consumer_arn), request_.shard_id},
        stop_{std::move(stop)},
        on_page_{std::move(on_page)},
        ended_{std::move(ended)} {}

  void start() {
    const std::weak_ptr weak = weak_from_this();
    world_.subscriptions.emplace(serial_, shared_from_this());
    on_stop_.emplace(stop_, [weak, &loop = world_.loop] {
      loop.post([weak] {
        if (const auto self = weak.lock()) self->close();
      });
    });
    world_.attempt(
        link_, target_,
        [weak](const Fault* fault, SimulatedCall&) {
          const auto self = weak.lock();
          return self ? self->open(fault) : fail(ErrorCode::network, "the client has gone");
        },
        [weak](const Result<void>& opened) {
          if (const auto self = weak.lock()) opened ? self->listen() : self->end(opened);
        });
  }

  int client() const override { return link_->id; }
  void clock_moved() override {
    if (waiting_) step_after(0s);
  }

 private:
  Result<void> open(const Fault* fault) {
    auto opened = position_on_wire(request_.from).and_then([&](const Position& from) {
      return model::Subscription::open(world_.service, request_.consumer_arn, request_.shard_id, from,
                                       world_.now());
    });
    if (!opened) return std::unexpected{opened.error()};
    subscription_ = std::move(*opened);
    subscription_->on_change([this] { step_after(0s); });
    if (fault != nullptr && fault->kind != Fault::Kind::delay) fault_ = *fault;
    return {};
  }

  void listen() {
    if (closed_) return;
    idle_.after(request_.idle_limit, [this] { end(broken(ErrorCode::timeout)); });
    step_after(0s);
  }

  void step_after(Duration delay) {
    next_.after(delay, [this] { step(); });
  }

  std::optional<Fault> due_fault() {
    if (fault_ && events_ >= fault_->after_events) return fault_;
    if (world_.chance(world_.rates.cut_subscription)) return Fault{.kind = Fault::Kind::cut};
    if (world_.chance(world_.rates.silence)) return Fault{.kind = Fault::Kind::silence};
    return std::nullopt;
  }

  void step() {
    const auto step = subscription_->step(world_.now());
    waiting_ = step && step->wait_until;
    if (waiting_) return step_after(*step->wait_until - world_.now());
    if (!step) return send_end(std::unexpected{step.error()});
    if (!step->event) return send_end({});
    if (const auto fault = due_fault()) {
      if (fault->kind == Fault::Kind::cut) send_end(broken(ErrorCode::network));
      if (fault->kind == Fault::Kind::error) send_end(std::unexpected{model::error_of(*fault, target_)});
      return;
    }
    ++events_;
    const model::Slice& slice = step->event->slice;
    CallCounts& counts = world_.counter.of(target_.operation);
    counts.records += slice.records.size();
    counts.bytes += slice.bytes;
    next_.after(world_.latency(),
                [this, page = PendingPage{slice, step->event->continuation, false}]() mutable {
                  if (link_->reachable) receive(std::move(page));
                });
  }

  void receive(PendingPage page) {
    idle_.cancel();
    std::move(page).admit(link_, request_.gate.get(), request_.unpack, stop_,
                          [weak = weak_from_this()](Page admitted) {
                            const auto self = weak.lock();
                            if (!self) return;
                            self->listen();
                            self->on_page_(std::move(admitted));
                          });
  }

  Result<void> broken(ErrorCode code) const { return std::unexpected{network_error(code, target_)}; }

  void send_end(Result<void> result) {
    if (!result) {
      const Error cause = result.error();
      result = fail(cause.code(), cause.cause(),
                    {target_.stream, "kinesis:SubscribeToShard", cause.context().service_code});
    }
    subscription_.reset();
    next_.after(world_.latency(), [this, result = std::move(result)] {
      if (link_->reachable) end(result);
    });
  }

  void end(const Result<void>& result) {
    if (closed_) return;
    link_->deliver(stop_, [ended = std::move(ended_), result]() mutable { ended(result); });
    close();
  }

  // This can destroy the session.
  void close() {
    closed_ = true;
    world_.subscriptions.extract(serial_);
  }

  World& world_;
  std::uint64_t serial_ = ++world_.last_subscription;
  std::shared_ptr<Link> link_;
  SubscribeRequest request_;
  model::CallTarget target_;
  std::stop_token stop_;
  std::function<void(Page)> on_page_;
  Callback<void> ended_;
  std::unique_ptr<model::Subscription> subscription_;
  std::optional<Fault> fault_;
  int events_ = 0;
  bool waiting_ = false;
  bool closed_ = false;
  Timer next_{world_.loop};
  Timer idle_{world_.loop};
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

void World::subscribe(const std::shared_ptr<Link>& link, SubscribeRequest request,
                      const std::stop_token& stop, std::function<void(Page)> on_page, Callback<void> ended) {
  std::make_shared<Session>(*this, link, std::move(request), stop, std::move(on_page), std::move(ended))
      ->start();
}

}  // namespace weir::test
