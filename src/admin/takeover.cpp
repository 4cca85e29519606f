#include "admin/takeover.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/random.hpp"
#include "base/time.hpp"

namespace weir::admin {
namespace {

// Long enough to rewrite a large table, and short enough to wait for if this process dies.
constexpr std::chrono::milliseconds hold_period = 30s;

}  // namespace

Takeover::Takeover(const GroupTable& table, const std::vector<Lease>& rows)
    : store_{table.target().store}, worker_id_{group::new_worker_id("admin", random_seed())} {
  try {
    for (const Lease& row : rows) {
      held_[row.key] = row;
      hold(row);
    }
  } catch (...) {
    release_quietly();
    throw;
  }
}

Takeover::~Takeover() { release_quietly(); }

void Takeover::replace_with(const std::vector<Lease>& wanted) {
  const bool beside_kcl = std::ranges::any_of(held_ | std::views::values, &Lease::beside_kcl);
  const auto put = [&](Lease row) {
    row.beside_kcl = beside_kcl;
    // No write can change a row's parents. They differ when the stream was deleted and made again.
    const auto old = held_.find(row.key);
    if (old != held_.end() && !std::ranges::is_permutation(old->second.parents, row.parents)) remove(row.key);
    hold(std::move(row));
  };

  // New rows come first, so that the table is never empty and looks like that of a new group. A rewound row
  // comes last, because a worker takes one with a descendant that has progress for a stale copy.
  std::vector<Lease> rewound;
  std::set<std::string> unwanted{std::from_range, held_ | std::views::keys};
  for (const Lease& row : wanted) {
    if (unwanted.erase(row.key) == 0) {
      put(row);
    } else {
      rewound.push_back(row);
    }
  }
  for (const std::string& key : unwanted | std::views::reverse) remove(key);
  for (const Lease& row : rewound) put(row);
  release_all();
}

void Takeover::destroy() {
  store_.destroy();
  held_.clear();
}

void Takeover::hold(Lease row) {
  const auto old = held_.find(row.key);
  const bool exists = old != held_.end();
  row.owner = worker_id_;
  row.checkpoint_owner.clear();
  row.period = hold_period;
  row.counter = exists ? old->second.counter + 1 : 0;
  if (!store_.write(exists ? LeaseWrite::change(old->second, row) : LeaseWrite::create(row))) {
    throw worker_has_run(store_.name());
  }
  held_[row.key] = row;
}

void Takeover::remove(const std::string& key) {
  if (!store_.remove(key, LeaseCondition::unchanged(held_.at(key)))) throw worker_has_run(store_.name());
  held_.erase(key);
}

void Takeover::release_all() {
  for (const Lease& row : std::exchange(held_, {}) | std::views::values) {
    if (row.owner != worker_id_) continue;
    Lease released = row;
    released.owner.clear();
    released.period.reset();
    ++released.counter;
    std::ignore = store_.write(LeaseWrite::change(row, released));  // If not, a worker has it already.
  }
}

void Takeover::release_quietly() noexcept {
  try {
    release_all();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first error is being reported, and the leases expire.
  }
}

}  // namespace weir::admin
