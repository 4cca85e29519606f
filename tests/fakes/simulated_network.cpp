// Requests and replies on their way: latency, faults, deadlines and the memory gate.
#include "base/text.hpp"
#include "codec/unpack.hpp"
#include "fakes/simulated_world.hpp"

namespace weir::test {
namespace {

using std::chrono::ceil;
using std::chrono::milliseconds;

std::optional<Fault> draw_fault(World& world, std::string_view operation) {
  using enum Fault::Kind;
  const FaultRates& rates = world.rates;
  const Duration timeout = world.options.attempt_timeout;
  const auto between = [&](Duration low, Duration high) {
    return ceil<milliseconds>(world.loop.random_between(low, high));
  };
  if (world.chance(rates.throttle)) return Fault{.kind = throttle};
  if (world.chance(rates.error)) return Fault{.kind = error};
  if (world.chance(rates.lost_request)) return Fault{.kind = hang_up};
  if (world.chance(rates.lost_reply)) return Fault{.kind = store_then_hang_up};
  if (world.chance(rates.late_request)) return Fault{.kind = silence, .delay = between(timeout, 2 * timeout)};
  if (world.chance(rates.late_reply)) return Fault{.kind = delay, .delay = between(0s, 2 * timeout)};
  if (world.chance(rates.silence)) return Fault{.kind = silence};
  if (operation == "GetRecords" && world.chance(rates.empty_page)) return Fault{.kind = empty_page};
  return std::nullopt;
}

class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(World& world, std::shared_ptr<Link> link, model::CallTarget target, World::Serve serve,
          Callback<void> done)
      : world_{world.shared_from_this()},
        link_{std::move(link)},
        target_{std::move(target)},
        serve_{std::move(serve)},
        done_{std::move(done)},
        deadline_{world.loop.now() + world.options.attempt_timeout} {}

  void send() {
    if (!link_->reachable) return time_out();
    after(world_->latency(), [this] { arrive(); });
  }

 private:
  template <class Step>
  void after(Duration delay, Step step) {
    world_->loop.schedule(world_->loop.now() + delay,
                          [self = shared_from_this(), step = std::move(step)]() mutable { step(); });
  }

  void arrive() {
    using enum Fault::Kind;
    fault_ = world_->script.take(target_);
    if (!fault_) fault_ = draw_fault(*world_, target_.operation);
    if (!fault_) return reply(serve());
    const Fault::Kind kind = fault_->kind;
    const bool hits_events = target_.operation == "SubscribeToShard" && fault_->delay == 0ms &&
                             (kind == error || kind == silence || kind == cut);
    if (hits_events) return reply(serve());
    switch (kind) {
      case throttle:
      case error:
        return reply(log(std::unexpected{model::error_of(*fault_, target_)}, {}));
      case hang_up:
        return reply(log(broken(ErrorCode::network), {}));
      case store_then_hang_up:
      case cut:
        std::ignore = serve();
        return reply(broken(ErrorCode::network));
      case silence:
        if (fault_->delay > 0ms) {
          after(fault_->delay, [this] { std::ignore = serve(); });
        } else {
          std::ignore = log(broken(ErrorCode::timeout), {});
        }
        return time_out();
      default:
        return reply(serve(), fault_->delay);
    }
  }

  Result<void> broken(ErrorCode code) const { return std::unexpected{network_error(code, target_)}; }

  Result<void> serve() {
    SimulatedCall call;
    auto result = world_->service.admit(target_.operation, target_.stream, world_->now());
    if (result) result = serve_(fault_ ? &*fault_ : nullptr, call);
    return log(std::move(result), std::move(call));
  }

  // Also names the call in an error, as the transport does.
  Result<void> log(Result<void> result, SimulatedCall call) {
    CallCounts& counts = world_->counter.of(target_.operation);
    ++counts.calls;
    counts.records += call.records;
    counts.bytes += call.bytes;
    if (!result) {
      const Error cause = result.error();
      call.error = cause.code();
      counts.throttled_calls += cause.code() == ErrorCode::throttled;
      result = fail(cause.code(), cause.cause(),
                    {target_.stream, cat("kinesis:", target_.operation), cause.context().service_code,
                     cause.retryable() && cause.code() != ErrorCode::throttled});
    }
    if (world_->options.log_calls) {
      world_->calls.push_back({world_->loop.now(), link_->id, target_.operation, target_.stream,
                               target_.shard, call.error, call.records, call.bytes});
    }
    return result;
  }

  void reply(Result<void> result, Duration delay = 0s) {
    delay += world_->latency();
    if (world_->loop.now() + delay > deadline_) return time_out();
    after(delay, [this, result = std::move(result)]() mutable {
      if (!link_->reachable) return time_out();
      done_(std::move(result));
    });
  }

  void time_out() {
    after(deadline_ - world_->loop.now(), [this] { done_(broken(ErrorCode::timeout)); });
  }

  std::shared_ptr<World> world_;
  std::shared_ptr<Link> link_;
  model::CallTarget target_;
  World::Serve serve_;
  Callback<void> done_;
  Instant deadline_;
  std::optional<Fault> fault_;
};

}  // namespace

Error network_error(ErrorCode code, const model::CallTarget& target) {
  return {code,
          code == ErrorCode::timeout ? "no reply in time" : "the connection was closed",
          {target.stream, cat("kinesis:", target.operation), "", true}};
}

bool World::chance(double rate) {
  return rate > 0 && static_cast<double>(loop.random() >> 11) < rate * 0x1p53;
}

void World::attempt(const std::shared_ptr<Link>& link, model::CallTarget target, Serve serve,
                    Callback<void> done) {
  std::make_shared<Attempt>(*this, link, std::move(target), std::move(serve), std::move(done))->send();
}

void Link::deliver(const std::stop_token& stop, Task task) {
  if (loop == nullptr || stop.stop_requested()) return;
  loop->post([self = shared_from_this(), stop, task = std::move(task)]() mutable {
    if (self->loop != nullptr && !stop.stop_requested()) task();
  });
}

PendingPage::PendingPage(const model::Slice& slice, std::string next, bool dynamodb) {
  constexpr std::size_t digits = model::SequenceNumbers::digits;
  std::string& bytes = storage_->bytes;
  bytes.resize(slice.bytes + slice.records.size() * digits);
  storage_->records.reserve(slice.records.size());
  char* out = bytes.data();
  for (const model::StoredRecord& stored : slice.records) {
    slice.shard->numbers.write(stored.ordinal, out);
    const char* const key = out + digits;
    std::copy_n(stored.bytes, stored.size(), out + digits);
    storage_->records.emplace_back(Record::Fields{.data = {key + stored.key_size, stored.data_size},
                                                  .partition_key = {key, dynamodb ? 0U : stored.key_size},
                                                  .sequence_number = {out, digits},
                                                  .arrival_time = stored.arrival,
                                                  .encrypted = stored.encrypted});
    out += digits + stored.size();
  }

  page_.next = std::move(next);
  page_.stored_records = slice.records.size();
  page_.stored_bytes = slice.bytes;
  if (!dynamodb) {
    page_.children = slice.children;
    page_.lag = slice.lag;
  }
  if (slice.records.empty()) return;
  page_.last_sequence_number = storage_->records.back().sequence_number();
  page_.last_arrival_time = storage_->records.back().arrival_time();
}

std::size_t PendingPage::memory_bytes() const {
  return sizeof(Storage) + storage_->bytes.size() + storage_->records.capacity() * sizeof(Record);
}

Page PendingPage::finish(const UnpackOptions& unpack, std::unique_ptr<Reservation> reservation) {
  const UnpackCounts counts = unpack_aggregates(storage_->records, unpack);
  page_.stray_records = counts.stray_records;
  page_.dropped_records = counts.dropped_records;
  page_.records = storage_->records;
  page_.memory_bytes = memory_bytes();
  if (reservation) reservation->resize(page_.memory_bytes);
  storage_->reservation = std::move(reservation);
  page_.storage = std::move(storage_);
  return std::move(page_);
}

void PendingPage::admit(const std::shared_ptr<Link>& link, MemoryGate* gate, const UnpackOptions& unpack,
                        const std::stop_token& stop, std::move_only_function<void(Page)> receive) && {
  if (link->loop == nullptr || stop.stop_requested()) return;
  const std::size_t bytes = memory_bytes();
  auto granted = [pending = std::move(*this), link, unpack, stop,
                  receive = std::move(receive)](std::unique_ptr<Reservation> reservation) mutable {
    link->deliver(stop, [pending = std::move(pending), unpack, receive = std::move(receive),
                         reservation = std::move(reservation)]() mutable {
      receive(pending.finish(unpack, std::move(reservation)));
    });
  };
  if (gate == nullptr) return granted(nullptr);
  gate->reserve(bytes, stop, std::move(granted));
}

}  // namespace weir::test
