#include "group/survey.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace weir::group {
namespace {

using IdSet = std::unordered_set<std::string_view>;

// A union of hash ranges.
class Coverage {
 public:
  bool overlaps(const HashRange& range) const {
    const auto next = first_by_last_.lower_bound(range.first);
    return next != first_by_last_.end() && next->second <= range.last;
  }

  void add(HashRange range) {
    while (overlaps(range)) {
      const auto met = first_by_last_.extract(first_by_last_.lower_bound(range.first));
      range = {std::min(range.first, met.mapped()), std::max(range.last, met.key())};
    }
    first_by_last_.emplace(range.last, range.first);
  }

 private:
  std::map<HashKey, HashKey> first_by_last_;
};

class Surveyor {
 public:
  Surveyor(const GroupStream& stream, std::span<const Lease> rows, const Lineage& listing)
      : stream_{stream}, rows_{rows}, listing_{listing} {
    by_id_.reserve(rows.size());
    for (const Lease& row : rows) by_id_.emplace(shard_id_of(row), &row);
    for (const Lease& row : rows) {
      mark_ancestors(row, above_a_row_);
      if (has_progress(row)) mark_ancestors(row, passed_);
    }
    behind_ = std::ranges::any_of(rows, [this](const Lease& row) {
      return has_progress(row) && is_newer_than_listing(shard_id_of(row));
    });
  }

  Survey run(const std::function<bool(const Lease&)>& seen_before) const {
    Survey result{.listing_is_behind = behind_};
    for (const Lease& row : rows_) {
      RowState state = state_of(row);
      // A scan can pass a parent's place before its row is made, and still find the child's.
      if (state == RowState::readable && !has_progress(row) && lacks_a_parent(row) && !seen_before(row)) {
        state = RowState::unsure;
        result.wants_scan = true;
      }
      result.states.push_back(state);
      if (state == RowState::finished) examine_finished(row, result);
    }
    if (!behind_) result.missing = missing_rows();
    return result;
  }

 private:
  const Lease* row_of(std::string_view id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }

  void mark_ancestors(const Lease& row, IdSet& marked) const {
    std::vector<const std::string*> open;
    const auto visit = [&](const std::vector<std::string>& parents) {
      for (const std::string& id : parents) {
        if (marked.insert(id).second) open.push_back(&id);
      }
    };
    visit(row.parents);
    while (!open.empty()) {
      const std::string& id = *open.back();
      open.pop_back();
      if (const Shard* shard = listing_.find(id)) visit(shard->parents);
    }
  }

  // Shard ids rise with time.
  bool is_newer_than_listing(const std::string& id) const {
    return !listing_.shards().empty() && id > listing_.shards().rbegin()->first;
  }

  bool is_recreated(const Lease& row) const {
    return !has_progress(row) && passed_.contains(shard_id_of(row));
  }
  bool is_done(const Lease& row) const { return is_finished(row) || is_recreated(row); }

  bool lacks_a_parent(const Lease& row) const {
    return std::ranges::any_of(row.parents, [this](const std::string& id) { return row_of(id) == nullptr; });
  }

  bool has_parent_row(const Lease& row) const {
    return std::ranges::any_of(row.parents, [this](const std::string& id) { return row_of(id) != nullptr; });
  }

  RowState state_of(const Lease& row) const {
    if (is_finished(row)) return RowState::finished;
    if (has_progress(row)) return RowState::readable;
    if (is_recreated(row)) return RowState::recreated;
    for (const std::string& id : row.parents) {
      if (const Lease* parent = row_of(id); parent != nullptr && !is_done(*parent)) return RowState::waiting;
    }
    // Only the listing can link a recreated row to descendants whose parents' rows are gone.
    return behind_ && !has_parent_row(row) ? RowState::unsure : RowState::readable;
  }

  void examine_finished(const Lease& row, Survey& result) const {
    const std::string& id = shard_id_of(row);
    std::vector<std::string_view> children{row.children.begin(), row.children.end()};
    for (const Shard* child : listing_.children_of(id)) children.push_back(child->id);
    const bool listed = listing_.find(id) != nullptr;
    if (children.empty() && listed && stream_.info.status != StreamStatus::disabled) result.childless = &row;
    for (const std::string& child : row.children) {
      if (row_of(child) == nullptr && is_newer_than_listing(child)) result.listing_is_behind = true;
    }

    // Rows go oldest first, and while the shard is listed only once every child has a checkpoint. A row that
    // is made again can then always be recognised.
    const auto lets_parent_go = [&](std::string_view child) {
      const Lease* child_row = row_of(child);
      return passed_.contains(child) || (child_row != nullptr && (!listed || has_progress(*child_row)));
    };
    if (!behind_ && !has_parent_row(row) && (!listed || !children.empty()) &&
        std::ranges::all_of(children, lets_parent_go)) {
      result.removable.push_back(&row);
    }
  }

  bool is_due(const Shard& shard) const {
    if (row_of(shard.id) != nullptr || above_a_row_.contains(shard.id)) return false;
    return std::ranges::all_of(shard.parents, [this](const std::string& id) {
      const Lease* parent = row_of(id);
      return parent != nullptr ? is_done(*parent) : above_a_row_.contains(id) || listing_.find(id) == nullptr;
    });
  }

  std::vector<Lease> missing_rows() const {
    std::vector<const Shard*> due;
    for (const auto& [id, shard] : listing_.shards()) {
      if (is_due(shard)) due.push_back(&shard);
    }
    if (due.empty()) return {};
    // Workers that start together race for this one row, and the rest then take their start from it.
    if (rows_.empty()) return {row_for(*due.front(), group_start())};

    // A listing that leaves a shard out makes its descendants look due while their keys are still being read.
    Coverage unfinished;
    for (const Lease& row : rows_) {
      if (row.range && !is_done(row)) unfinished.add(*row.range);
    }
    const std::optional<Timestamp> start = group_start();
    std::vector<Lease> missing;
    for (const Shard* shard : due) {
      if (shard->range && unfinished.overlaps(*shard->range)) continue;
      if (shard->range) unfinished.add(*shard->range);
      missing.push_back(row_for(*shard, start));
    }
    return missing;
  }

  Lease row_for(const Shard& shard, std::optional<Timestamp> start) const {
    for (const std::string& id : shard.parents) {
      if (const Lease* parent = row_of(id); parent != nullptr && is_finished(*parent)) {
        return child_row(stream_.keys, shard, *parent);
      }
    }
    return stream_.keys.new_row(shard, start);
  }

  std::optional<Timestamp> group_start() const {
    if (rows_.empty() && stream_.start.kind == Position::Kind::at_time) return stream_.start.time;
    std::optional<Timestamp> earliest;
    for (const Lease& row : rows_) {
      if (row.start_time) earliest = std::min(earliest.value_or(Timestamp::max()), *row.start_time);
    }
    return earliest;
  }

  const GroupStream& stream_;
  const std::span<const Lease> rows_;
  const Lineage& listing_;
  std::unordered_map<std::string_view, const Lease*> by_id_;
  IdSet above_a_row_;  // Ancestors of any row: these were read, or passed over by KCL's start at LATEST.
  IdSet passed_;       // Ancestors of a row with progress.
  bool behind_ = false;
};

}  // namespace

Survey survey(const GroupStream& stream, std::span<const Lease> rows, const Lineage& listing,
              const std::function<bool(const Lease&)>& seen_before) {
  return Surveyor{stream, rows, listing}.run(seen_before);
}

}  // namespace weir::group
