#pragma once

#include <deque>
#include <memory>
#include <stop_token>

#include "aws/runtime.hpp"
#include "base/loop.hpp"
#include "base/memory_gate.hpp"
#include "weir/stream.hpp"

namespace weir::kinesis {

// Carries the pages of one call from its I/O thread to the loop: in order, each only once the memory gate has
// granted it, and nothing after a stop request. A page small enough for the window that is already open is
// decoded at once and waits here.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  Inbox(std::shared_ptr<Loop> loop, std::stop_token stop) : loop_{std::move(loop)}, stop_{std::move(stop)} {}

  // These three are called on the I/O thread. A page belongs to the last `admit` before it.
  void admit(MemoryGate* gate, std::size_t bytes, const std::shared_ptr<aws::Window>& window);
  void deliver(Page page, std::move_only_function<void(Page)> receive);
  void finish(Task report);

 private:
  struct Admission;
  struct Item {
    std::shared_ptr<Admission> admission;  // Null if it need not wait.
    Page page;
    std::move_only_function<void(Page)> receive;
  };

  Task enqueue(Item item);
  void drain();

  std::shared_ptr<Loop> loop_;
  std::stop_token stop_;
  std::shared_ptr<Admission> incoming_;  // On the I/O thread.
  std::deque<Item> items_;               // On the loop.
};

}  // namespace weir::kinesis
