#include "model/subscription.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/refusal.hpp"

namespace weir::model {
namespace {

constexpr auto subscription_lifetime = 5min;
constexpr auto takeover_bar = 5s;
constexpr std::size_t max_event_bytes = mebibyte;

std::unexpected<Error> seat_taken(const Registration& consumer, const ShardState& shard) {
  return refuse("ResourceInUse", cat("Another active subscription exists for consumer ", consumer.info.name,
                                     " and shard ", shard.info.id, "."));
}

}  // namespace

Result<std::unique_ptr<Subscription>> Subscription::open(Service& service, std::string_view consumer_arn,
                                                         std::string_view shard_id, const Position& from,
                                                         Timestamp now) {
  auto registered = service.find_consumer(consumer_arn, now);
  const auto shard =
      registered.and_then([&](const ConsumerRef& found) { return found.stream->shard(shard_id); });
  const auto first =
      shard.and_then([&](ShardState* found) { return registered->stream->seek(*found, from); });
  if (!first) return std::unexpected{first.error()};
  Registration& consumer = *registered->consumer;
  if (consumer.info.status != StreamConsumer::Status::active) {
    return refuse("ResourceInUse", cat("Consumer ", consumer.info.name, " is not ACTIVE."));
  }

  Registration::Seat& seat = consumer.seats[(*shard)->index];
  const bool quotas = service.options().quotas;
  // AWS does not say whether ending a subscription early lifts the bar, so with quotas it stays.
  if (now < seat.taken_at + takeover_bar && (seat.holder != nullptr || quotas)) {
    if (!quotas || seat.calls.take(now)) return seat_taken(consumer, **shard);
    return refuse("LimitExceeded",
                  cat("Rate exceeded for consumer ", consumer.info.name, " and ", shard_id, "."));
  }
  seat.calls.take(now);
  return std::make_unique<Subscription>(service.options(), std::move(*registered), **shard, *first);
}

Subscription::Subscription(const ServiceOptions& options, ConsumerRef registered, ShardState& shard,
                           Ordinal from)
    : options_{options},
      registered_{std::move(registered)},
      shard_{shard},
      seat_{registered_.consumer->seats[shard.index]},
      next_{from},
      ends_at_{registered_.stream->now() + subscription_lifetime} {
  seat_.holder = &watcher_;
  seat_.taken_at = registered_.stream->now();
  shard_.wake_watchers();
  shard_.watchers.push_back(&watcher_);
}

Subscription::~Subscription() {
  std::erase(shard_.watchers, &watcher_);
  if (seat_.holder == &watcher_) seat_.holder = nullptr;
}

Subscription::Step Subscription::wait_until(Timestamp time) {
  watcher_.armed = true;
  return {.wait_until = std::min(time, ends_at_)};
}

Result<Subscription::Step> Subscription::step(Timestamp now) {
  watcher_.armed = false;
  if (now >= ends_at_) return Step{};
  Stream& stream = *registered_.stream;
  const Registration& consumer = *registered_.consumer;
  if (stream.erased() || consumer.info.status == StreamConsumer::Status::deleting) {
    return refuse("ResourceNotFound", cat("Consumer ", consumer.info.arn, " not found."));
  }
  if (seat_.holder != &watcher_) return seat_taken(consumer, shard_);
  stream.advance(now);
  if (const auto shard = stream.shard(shard_.index); !shard) return std::unexpected{shard.error()};
  if (options_.quotas && !seat_.bytes.allows(1, now)) return wait_until(seat_.bytes.out_of_debt_at());

  Event event{stream.read(shard_, next_, options_.max_page_records, max_event_bytes)};
  const Slice& slice = event.slice;
  if (slice.records.empty() && !slice.shard_end && now < heartbeat_at_) return wait_until(heartbeat_at_);
  if (options_.quotas) seat_.bytes.spend(slice.bytes);
  heartbeat_at_ = now + options_.heartbeat;
  next_ = slice.next;
  if (slice.shard_end) {
    ends_at_ = Timestamp{};
  } else {
    // It names no record, so resuming at it and resuming after it are the same.
    event.continuation = shard_.numbers.text(slice.records.empty() ? stream.take_ordinal() : slice.next);
  }
  return Step{.event = std::move(event)};
}

}  // namespace weir::model
