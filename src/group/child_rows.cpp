#include "group/child_rows.hpp"

namespace weir::group {

ChildRows::ChildRows(Context& context, const StreamKeys& keys, const Lease& parent,
                     const std::vector<Shard>& children, Task done)
    : context_{context},
      done_{std::move(done)},
      backoff_{50ms, Duration{context.options.period} / 4},
      timer_{*context.loop} {
  for (const Shard& shard : children) {
    Child& child = remaining_.emplace_back(child_row(keys, shard, parent));
    for (const std::string& id : shard.parents) {
      if (id != shard_id_of(parent)) child.other_parent_key = keys.key(id);
    }
  }
  step();
}

void ChildRows::step() {
  if (remaining_.empty()) return timer_.after(0s, std::move(done_));
  remaining_.back().other_parent_key.empty() ? create() : check_other_parent();
}

// A parent with no row reads as finished. So a merged shard is left to whoever finishes its other parent.
void ChildRows::check_other_parent() {
  context_.table.get(remaining_.back().other_parent_key, epoch_.token(),
                     [this](const Result<std::optional<Lease>>& found) {
                       if (!found) return retry();
                       *found ? remaining_.back().other_parent_key.clear() : remaining_.pop_back();
                       step();
                     });
}

void ChildRows::create() {
  context_.table.write(LeaseWrite::create(remaining_.back().row), epoch_.token(),
                       [this](const Result<Instant>& written) {
                         if (!written && !lost_condition(written.error())) return retry();
                         remaining_.pop_back();
                         step();
                       });
}

void ChildRows::retry() {
  timer_.after(backoff_.next(context_.loop->random()), [this] { step(); });
}

}  // namespace weir::group
