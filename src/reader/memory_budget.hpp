#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/loop.hpp"
#include "base/memory_gate.hpp"
#include "weir/stream.hpp"

namespace weir {

// One reader's byte budget. Replies are admitted in the order that they asked, which goes round the shards.
// No reply weighs more than half of the budget, so none is too large, and one that is stuck blocks no other.
// Any thread may call.
class MemoryBudget final : public MemoryGate, public std::enable_shared_from_this<MemoryBudget> {
 public:
  explicit MemoryBudget(std::size_t limit) : limit_{limit} {}

  void reserve(std::size_t bytes, std::stop_token stop, Granted granted) override;
  std::unique_ptr<Reservation> charge(std::size_t bytes);

  // Makes an admitted page weigh nothing once the result is destroyed, however long its storage lives.
  // Otherwise an application that keeps an acknowledged batch while it waits for the next could wait for
  // ever.
  std::shared_ptr<const void> claim(Page& page);

  std::size_t limit() const { return limit_; }
  std::size_t used() const;
  bool half_full() const;
  bool has_waiters() const;

  // Whether `bytes` would be admitted at once if `promised` were in use too. If not, `on_room` runs when
  // memory is next given back.
  bool has_room(std::size_t promised, std::size_t bytes);
  // It runs under the budget's lock, so it must only post.
  void set_on_room(std::function<void()> on_room);

 private:
  class Share;
  struct Claim;
  struct Waiter {
    std::size_t bytes = 0;
    Granted granted;
    std::optional<std::stop_callback<std::function<void()>>> withdrawal;
  };

  std::ptrdiff_t weight_of(std::size_t bytes) const;
  void add_weight(std::ptrdiff_t weight);
  bool fits(std::size_t bytes, std::size_t promised = 0) const;
  std::size_t expanded(std::size_t bytes) const;
  std::unique_ptr<Reservation> take(std::size_t bytes);
  void withdraw(std::uint64_t id);
  void admit_waiters(std::unique_lock<std::mutex> lock);

  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::ptrdiff_t weight_ = 0;  // What admission goes by.
  double expansion_ = 1;  // Aggregates of small records take more room unpacked than they did on the wire.
  std::map<std::uint64_t, std::unique_ptr<Waiter>> waiters_;
  std::uint64_t last_waiter_ = 0;
  std::function<void()> on_room_;
  bool room_awaited_ = false;
};

// Holds polls back until the budget is likely to have room for their replies, because a reply that waits ties
// up a pooled connection. On the loop only.
class CallQueue {
 public:
  // One shard's place in the queue, and then its promise of room.
  class Pass {
   public:
    explicit Pass(CallQueue& queue) : queue_{queue} {}
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { release(); }

    // `go` may run inside this call.
    void request(std::size_t bytes, Task go);
    void release();

   private:
    friend class CallQueue;
    CallQueue& queue_;
    std::size_t bytes_ = 0;
    std::uint64_t place_ = 0;  // 0 unless it is waiting.
    Task go_;
  };

  CallQueue(Loop& loop, std::shared_ptr<MemoryBudget> budget);
  ~CallQueue();

  bool has_waiters() const { return !waiting_.empty(); }

 private:
  void admit();

  Loop& loop_;
  std::shared_ptr<MemoryBudget> budget_;
  std::map<std::uint64_t, Pass*> waiting_;
  std::uint64_t last_place_ = 0;
  std::size_t promised_ = 0;
  Timer admission_{loop_};
  Epoch life_;
};

}  // namespace weir
