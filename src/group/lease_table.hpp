#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/loop.hpp"
#include "weir/group.hpp"
#include "weir/lease_store.hpp"

namespace weir::group {

// A LeaseStore as the state machines want it: each call has a deadline, and its callback runs on the loop,
// never inside the call and never after a stop request. On the loop only.
class LeaseTable {
 public:
  // An unbroken run of failed calls.
  struct Trouble {
    Error latest;
    Instant since;
    Instant last;
  };

  // `on_trouble` hears of each failure other than a condition, in a task of its own.
  LeaseTable(std::shared_ptr<Loop> loop, std::shared_ptr<LeaseStore> store, Duration lease_period,
             GroupCounters& counters, std::function<void(const Trouble&)> on_trouble);

  std::string name() const { return store_->name(); }
  // That of the scans, or else that of the writes.
  const std::optional<Trouble>& trouble() const { return scan_trouble_ ? scan_trouble_ : row_trouble_; }

  void open(const std::string& group, std::stop_token, Callback<void>);
  void scan(Duration limit, std::stop_token, Callback<LeaseScan>);
  void get(std::string key, std::stop_token, Callback<std::optional<Lease>>);
  // Gives the time at which the write was sent.
  void write(LeaseWrite, std::stop_token, Callback<Instant>);
  void remove(const Lease& row, std::stop_token, Callback<void>);

 private:
  template <class T>
  class Call;
  enum class Lane { table, row };

  template <class T, class Start>
  void run(Lane lane, Duration limit, std::stop_token stop, Callback<T> done, Start&& start);
  template <class T, class Start>
  void run_in_turn(std::stop_token stop, Callback<T> done, Start start);
  void note_outcome(Lane lane, const Error* error);
  void start_waiting_calls();

  const std::shared_ptr<Loop> loop_;
  const std::shared_ptr<LeaseStore> store_;
  const Duration row_limit_;
  GroupCounters& counters_;
  const std::function<void(const Trouble&)> on_trouble_;

  std::deque<Task> waiting_;
  int row_calls_ = 0;
  std::optional<Trouble> scan_trouble_;
  std::optional<Trouble> row_trouble_;
  Epoch alive_;
};

}  // namespace weir::group
