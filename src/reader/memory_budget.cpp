#include "reader/memory_budget.hpp"

#include <algorithm>

namespace weir {

class MemoryBudget::Share final : public Reservation {
 public:
  Share(std::shared_ptr<MemoryBudget> budget, std::size_t asked, std::size_t held)
      : budget_{std::move(budget)}, asked_{asked}, held_{held} {}
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() override { hold(0, std::unique_lock{budget_->mutex_}); }

  void resize(std::size_t bytes) override {
    constexpr std::size_t telling_size = 64 << 10;  // In smaller replies, overheads hide the ratio.
    std::unique_lock lock{budget_->mutex_};
    if (asked_ >= telling_size) {
      budget_->expansion_ = std::max(1.0, static_cast<double>(bytes) / static_cast<double>(asked_));
    }
    hold(bytes, std::move(lock));
  }

 private:
  void hold(std::size_t bytes, std::unique_lock<std::mutex> lock) {
    budget_->weight_ += budget_->weight_of(bytes) - budget_->weight_of(held_);
    budget_->used_ = budget_->used_ - std::exchange(held_, bytes) + bytes;
    budget_->admit_waiters(std::move(lock));
  }

  std::shared_ptr<MemoryBudget> budget_;
  std::size_t asked_;
  std::size_t held_;
};

struct MemoryBudget::Claim {
  // Stands in for a page's storage, and takes back the relief just before the page's own share ends.
  struct Holder {
    ~Holder() { budget->add_weight(relief); }

    std::shared_ptr<MemoryBudget> budget;
    std::shared_ptr<const void> storage;
    std::ptrdiff_t relief = 0;
  };

  ~Claim() {
    if (const auto held = holder.lock()) held->budget->add_weight(-(held->relief = weight));
  }

  std::weak_ptr<Holder> holder;
  std::ptrdiff_t weight = 0;
};

std::shared_ptr<const void> MemoryBudget::claim(Page& page) {
  const auto holder = std::make_shared<Claim::Holder>(shared_from_this(), std::move(page.storage));
  page.storage = holder;
  return std::make_shared<Claim>(holder, weight_of(page.memory_bytes));
}

void MemoryBudget::reserve(std::size_t bytes, std::stop_token stop, Granted granted) {
  std::unique_lock lock{mutex_};
  if (waiters_.empty() && fits(expanded(bytes))) {
    auto share = take(bytes);
    lock.unlock();
    return granted(std::move(share));
  }
  const std::uint64_t id = ++last_waiter_;
  lock.unlock();

  // A stop callback runs, and is destroyed, without the lock: its destructor waits for a run on another
  // thread.
  auto waiter = std::make_unique<Waiter>(bytes, std::move(granted));
  waiter->withdrawal.emplace(stop, [weak = weak_from_this(), id] {
    if (const auto budget = weak.lock()) budget->withdraw(id);
  });
  lock.lock();
  if (!stop.stop_requested()) waiters_.emplace(id, std::move(waiter));
  admit_waiters(std::move(lock));
}

std::unique_ptr<Reservation> MemoryBudget::charge(std::size_t bytes) {
  auto share = std::make_unique<Share>(shared_from_this(), 0, 0);
  share->resize(bytes);
  return share;
}

std::size_t MemoryBudget::used() const {
  const std::scoped_lock lock{mutex_};
  return used_;
}

bool MemoryBudget::half_full() const {
  const std::scoped_lock lock{mutex_};
  return std::cmp_greater(weight_, limit_ / 2);
}

bool MemoryBudget::has_waiters() const {
  const std::scoped_lock lock{mutex_};
  return !waiters_.empty();
}

bool MemoryBudget::has_room(std::size_t promised, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  room_awaited_ = !waiters_.empty() || !fits(bytes, promised);
  return !room_awaited_;
}

void MemoryBudget::set_on_room(std::function<void()> on_room) {
  const std::scoped_lock lock{mutex_};
  on_room_ = std::move(on_room);
}

std::ptrdiff_t MemoryBudget::weight_of(std::size_t bytes) const {
  return static_cast<std::ptrdiff_t>(std::min(bytes, limit_ / 2));
}

void MemoryBudget::add_weight(std::ptrdiff_t weight) {
  std::unique_lock lock{mutex_};
  weight_ += weight;
  admit_waiters(std::move(lock));
}

bool MemoryBudget::fits(std::size_t bytes, std::size_t promised) const {
  return std::cmp_less_equal(weight_ + weight_of(bytes) + static_cast<std::ptrdiff_t>(promised), limit_);
}

std::size_t MemoryBudget::expanded(std::size_t bytes) const {
  return static_cast<std::size_t>(static_cast<double>(bytes) * expansion_);
}

std::unique_ptr<Reservation> MemoryBudget::take(std::size_t bytes) {
  used_ += expanded(bytes);
  weight_ += weight_of(expanded(bytes));
  return std::make_unique<Share>(shared_from_this(), bytes, expanded(bytes));
}

void MemoryBudget::withdraw(std::uint64_t id) {
  std::unique_lock lock{mutex_};
  const auto withdrawn = waiters_.extract(id);
  admit_waiters(std::move(lock));
}

// Always unlocks before it returns, so that the caller's locals are destroyed without the lock.
void MemoryBudget::admit_waiters(std::unique_lock<std::mutex> lock) {
  while (!waiters_.empty() && fits(expanded(waiters_.begin()->second->bytes))) {
    auto waiter = std::move(waiters_.extract(waiters_.begin()).mapped());
    auto share = take(waiter->bytes);
    lock.unlock();
    waiter->granted(std::move(share));
    waiter.reset();
    lock.lock();
  }
  if (waiters_.empty() && std::exchange(room_awaited_, false) && on_room_) on_room_();
  lock.unlock();
}

CallQueue::CallQueue(Loop& loop, std::shared_ptr<MemoryBudget> budget)
    : loop_{loop}, budget_{std::move(budget)} {
  budget_->set_on_room([this, life = life_.token()] {
    loop_.post([this, life] {
      if (!life.stop_requested()) admit();
    });
  });
}

CallQueue::~CallQueue() { budget_->set_on_room(nullptr); }

void CallQueue::admit() {
  while (!waiting_.empty() && budget_->has_room(promised_, waiting_.begin()->second->bytes_)) {
    Pass& pass = *waiting_.extract(waiting_.begin()).mapped();
    pass.place_ = 0;
    promised_ += pass.bytes_;
    std::exchange(pass.go_, nullptr)();
  }
}

void CallQueue::Pass::request(std::size_t bytes, Task go) {
  bytes_ = bytes;
  if (queue_.waiting_.empty() && queue_.budget_->has_room(queue_.promised_, bytes)) {
    queue_.promised_ += bytes;
    return go();
  }
  go_ = std::move(go);
  place_ = ++queue_.last_place_;
  queue_.waiting_.emplace(place_, this);
}

void CallQueue::Pass::release() {
  if (place_ == 0 && bytes_ == 0) return;
  if (place_ == 0) queue_.promised_ -= bytes_;
  queue_.waiting_.erase(std::exchange(place_, 0));
  bytes_ = 0;
  if (queue_.has_waiters() && !queue_.admission_.pending()) {
    queue_.admission_.after(0s, [&queue = queue_] { queue.admit(); });
  }
}

}  // namespace weir
