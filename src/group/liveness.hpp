#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/time.hpp"
#include "weir/lease_store.hpp"

namespace weir::group {

// Judges holders by what successive scans show, on the observer's own clock.
//
// A weir worker is alive while any row that it holds moves. Any other holder is judged row by row, as KCL
// does. Silence is measured from the end of one scan to the start of another, so it is never overstated.
class Liveness {
 public:
  explicit Liveness(Duration kcl_failover) : kcl_failover_{kcl_failover} {}

  void observe(const LeaseScan& scan, Instant started, Instant ended);

  // These take a row of the last scan.
  bool has_live_holder(const Lease& row) const;
  // How long it has had this holder and counter or, if the holder is dead, has been free to take.
  Duration idle_for(const Lease& row) const;
  // How long its holder has been asked to hand it over.
  Duration asked_for(const Lease& row) const;
  // Whether the scan before had it too. The last scan then read the rest of the table after this row existed.
  bool seen_before(const Lease& row) const;

  // When a scan could next help to find a worker dead.
  std::optional<Instant> next_verdict() const;
  // Empty unless the leader's row has been seen to change lately.
  std::string_view live_kcl_leader() const;

 private:
  struct Row {
    std::string holder;
    std::int64_t counter = 0;
    Instant moved;
    std::optional<Instant> asked;
    std::uint64_t first_scan = 0;
    std::uint64_t last_scan = 0;
  };
  struct Worker {
    Instant moved;
    Duration period{};
    std::uint64_t last_scan = 0;
    int overdue_scans = 0;
    std::optional<Instant> dead_since;
  };

  void observe_row(const Lease& lease, Instant ended);
  void judge(Worker& worker, Instant ended) const;
  void observe_leader(const std::optional<LeaseScan::KclLeader>& leader, Instant ended);
  Duration since(Instant earlier) const { return std::max(started_ - earlier, Duration::zero()); }

  const Duration kcl_failover_;
  std::uint64_t scans_ = 0;
  Instant started_;
  std::unordered_map<std::string, Row> rows_;
  std::map<std::string, Worker> workers_;
  std::optional<LeaseScan::KclLeader> leader_;
  std::optional<Instant> leader_moved_;
};

}  // namespace weir::group
