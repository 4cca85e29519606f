#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>

namespace weir {

// A share of a byte budget, given back on destruction. Any thread may resize or destroy it.
class Reservation {
 public:
  virtual ~Reservation() = default;
  // Corrects the share to what decoding really took. It never waits, even if that passes the budget.
  virtual void resize(std::size_t bytes) = 0;
};

// The transport asks here before it lets a reply or an event in.
class MemoryGate {
 public:
  using Granted = std::move_only_function<void(std::unique_ptr<Reservation>)>;

  virtual ~MemoryGate() = default;
  // Any thread may ask. `granted` runs inside this call if there is room, and otherwise on the thread that
  // makes room, with no lock of the gate's held. It must only hand the reservation on. A stop request
  // withdraws the wait.
  virtual void reserve(std::size_t bytes, std::stop_token stop, Granted granted) = 0;
};

}  // namespace weir
