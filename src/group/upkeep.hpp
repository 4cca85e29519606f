#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/backoff.hpp"
#include "group/context.hpp"
#include "group/liveness.hpp"
#include "group/survey.hpp"
#include "weir/read_statistics.hpp"

namespace weir::group {

// Keeps one stream's rows in step with its shards: lists them, fills gaps and removes what is spent. Every
// worker does this, and any two may do it at once. A write that fails is tried again after the next scan.
class Upkeep {
 public:
  struct Hooks {
    std::function<void()> scan_soon;
    std::function<void(const Error&)> fail;
  };

  Upkeep(Context& context, GroupStream stream, const std::vector<Shard>& listing, Hooks hooks);

  GroupStream& stream() { return stream_; }
  const GroupStream& stream() const { return stream_; }

  // Takes the stream's rows from a scan. One worker of the group is enough to `clean`.
  Survey review(std::span<const Lease> rows, const Liveness& liveness, bool clean);
  void stop();
  void report(Health& health) const;

 private:
  void create(Lease row);
  void remove(const Lease& row);
  void follow_up(const Survey& found);
  void schedule_listing(Duration delay);
  void list();
  void on_listed(const Result<std::vector<Shard>>& shards);
  void refresh_status();

  Context& context_;
  GroupStream stream_;
  const Hooks hooks_;
  const Logger log_;
  Lineage listing_;
  std::set<std::string> busy_keys_;

  Instant next_listing_;
  bool listing_now_ = false;
  bool listing_wanted_ = false;
  Backoff relisting_;
  std::string childless_shard_;
  Instant childless_since_;
  Timer timer_;
  Epoch epoch_;
};

}  // namespace weir::group
