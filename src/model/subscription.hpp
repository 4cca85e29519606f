#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "model/service.hpp"

namespace weir::model {

// One SubscribeToShard call. Its driver asks for a step whenever the client has room for another event. The
// service must outlive it.
class Subscription {
 public:
  struct Event {
    Slice slice;
    std::string continuation;  // Empty at the end of the shard.
  };
  // With neither member set, the subscription has ended in the ordinary way.
  struct Step {
    std::optional<Event> event;
    std::optional<Timestamp> wait_until;  // Or until `wake` is called, if that is sooner.
  };

  static Result<std::unique_ptr<Subscription>> open(Service& service, std::string_view consumer_arn,
                                                    std::string_view shard_id, const Position& from,
                                                    Timestamp now);

  Subscription(const ServiceOptions& options, ConsumerRef registered, ShardState& shard, Ordinal from);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  // `wake` runs inside the call that changes the shard, and must only schedule the next step.
  void on_change(std::function<void()> wake) { watcher_.wake = std::move(wake); }
  // An error ends the subscription.
  Result<Step> step(Timestamp now);

 private:
  Step wait_until(Timestamp time);

  const ServiceOptions& options_;
  ConsumerRef registered_;
  ShardState& shard_;
  Registration::Seat& seat_;
  Watcher watcher_{[] {}};
  Ordinal next_;
  Timestamp ends_at_;
  Timestamp heartbeat_at_{};
};

}  // namespace weir::model
