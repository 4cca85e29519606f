#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>

#include "group/balance.hpp"
#include "group/holdings.hpp"
#include "group/liveness.hpp"
#include "group/view.hpp"

namespace weir::group {

// Takes, asks for and declines leases after each scan. Each write is tried once. If its reply is lost and it
// lands, however late, a later scan shows a row that names this worker, and that is taken up or released.
class Acquirer {
 public:
  // `on_idle` runs when the last write under way has ended.
  Acquirer(Context& context, Holdings& holdings, const Liveness& liveness, std::function<void()> on_idle);

  // `patience` is how long peers are given to take a free shard before this worker goes past its share.
  void balance(const View& view, bool kcl3, Duration patience);
  // From now on, a lease that is won is given up at once.
  void close();
  // Forgets the writes under way.
  void abandon() { alive_.advance(); }
  // Lets go of the rows that name this worker and that it does not hold. Returns whether there were any.
  bool withdraw(const std::vector<Lease>& rows);

  bool busy() const { return !busy_keys_.empty(); }
  bool has_written() const { return has_written_; }
  std::size_t workers() const { return workers_; }

 private:
  struct Candidate {
    const GroupStream* stream;
    Lease row;
  };

  bool in_hand(const Lease& row) const;
  void take_up_named_rows(const View& view);
  Slot slot_of(const RowView& entry, Duration patience) const;
  void shed(std::size_t surplus);
  void take(const GroupStream& stream, const Lease& row);
  void take_spare();
  void ask(const Lease& row);
  void release(const Lease& row);
  void set_owners(const Lease& row, std::string owner, std::string checkpoint_owner);
  void send(LeaseWrite write, Callback<Instant> done = {});

  Context& context_;
  Holdings& holdings_;
  const Liveness& liveness_;
  const std::function<void()> on_idle_;

  std::set<std::string> busy_keys_;
  std::deque<Candidate> spares_;  // Free rows to try in place of one that another worker took first.
  std::size_t takes_under_way_ = 0;
  std::size_t workers_ = 1;
  std::size_t last_owners_ = 0;
  Instant next_shedding_;
  bool has_written_ = false;
  bool closed_ = false;
  Epoch alive_;
};

}  // namespace weir::group
