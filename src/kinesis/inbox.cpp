#include "kinesis/inbox.hpp"

#include <mutex>

namespace weir::kinesis {
namespace {

// Makes the page's storage hold the reservation, at the size that decoding really took.
void charge(Page& page, std::unique_ptr<Reservation> reservation) {
  struct Charged {
    std::unique_ptr<Reservation> reservation;  // Given back only after the memory is.
    std::shared_ptr<const void> storage;
  };
  if (page.records.empty()) {
    page.storage.reset();
    page.memory_bytes = 0;
    return;
  }
  reservation->resize(page.memory_bytes);
  page.storage = std::make_shared<Charged>(std::move(reservation), std::move(page.storage));
}

}  // namespace

// Where a grant, made on any thread, meets its page on the loop.
struct Inbox::Admission {
  // Returns whether the page is already waiting for it.
  bool grant(std::unique_ptr<Reservation> granted) {
    const std::scoped_lock lock{mutex};
    reservation = std::move(granted);
    return awaited;
  }

  std::unique_ptr<Reservation> take_or_await() {
    const std::scoped_lock lock{mutex};
    awaited = true;
    return std::move(reservation);
  }

  std::mutex mutex;
  std::unique_ptr<Reservation> reservation;
  bool awaited = false;
};

void Inbox::admit(MemoryGate* gate, std::size_t bytes, const std::shared_ptr<aws::Window>& window) {
  if (gate == nullptr) return window->open(bytes);
  incoming_ = std::make_shared<Admission>();
  window->hold();
  gate->reserve(bytes, stop_,
                [self = shared_from_this(), admission = incoming_, window, bytes](auto reservation) {
                  if (admission->grant(std::move(reservation))) self->loop_->post([self] { self->drain(); });
                  window->open(bytes);
                });
}

void Inbox::deliver(Page page, std::move_only_function<void(Page)> receive) {
  loop_->dispatch(enqueue({std::move(incoming_), std::move(page), std::move(receive)}));
}

void Inbox::finish(Task report) {
  incoming_.reset();
  // Posted, because a call that is refused before it is sent ends on the loop itself.
  loop_->post(enqueue({.receive = [task = std::move(report)](const Page&) mutable { task(); }}));
}

Task Inbox::enqueue(Item item) {
  return [self = shared_from_this(), queued = std::move(item)]() mutable {
    self->items_.push_back(std::move(queued));
    self->drain();
  };
}

void Inbox::drain() {
  while (!items_.empty() && !stop_.stop_requested()) {
    if (Item& next = items_.front(); next.admission) {
      auto reservation = next.admission->take_or_await();
      if (!reservation) return;
      charge(next.page, std::move(reservation));
    }
    Item item = std::move(items_.front());
    items_.pop_front();
    item.receive(std::move(item.page));
  }
}

}  // namespace weir::kinesis
