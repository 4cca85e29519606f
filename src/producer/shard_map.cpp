#include "producer/shard_map.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/hash_math.hpp"
#include "base/text.hpp"
#include "producer/ledger.hpp"

namespace weir::producer {
namespace {

constexpr Duration calm_period = 5s;

// Empty unless they cover every hash key. A listing made during a reshard can have gaps, or open parents.
std::vector<Layout::OpenShard> open_shards_of(const std::vector<Shard>& listing) {
  std::unordered_set<std::string_view> parents;
  for (const Shard& shard : listing) parents.insert(shard.parents.begin(), shard.parents.end());
  std::vector<Layout::OpenShard> open;
  for (const Shard& shard : listing) {
    if (shard.range && !shard.closed() && !parents.contains(shard.id))
      open.push_back({shard.id, *shard.range});
  }
  std::ranges::sort(open, {}, [](const Layout::OpenShard& shard) { return shard.range.first; });
  Uint128 expected = 0;
  for (const Layout::OpenShard& shard : open) {
    if (to_number(shard.range.first) != expected) return {};
    expected = to_number(shard.range.last) + 1;
  }
  if (expected != 0) return {};  // One past the last hash key wraps to 0.
  return open;
}

std::optional<Error> why_unwritable(const StreamInfo& info, const std::string& stream) {
  const ErrorContext context{.resource = stream};
  if (info.dynamodb)
    return Error{ErrorCode::invalid_argument, "a DynamoDB stream is written through its table", context};
  if (info.status == StreamStatus::deleting)
    return Error{ErrorCode::not_found, "the stream is being deleted", context};
  if (info.status == StreamStatus::creating)
    return Error{ErrorCode::conflict, "the stream is still being created", context};
  return std::nullopt;
}

}  // namespace

ShardMap::ShardMap(Loop& loop, StreamApi& api, std::string stream, Logger log,
                   std::function<void(Result<Layout>)> on_update)
    : loop_{loop},
      api_{api},
      stream_{std::move(stream)},
      log_{std::move(log)},
      on_update_{std::move(on_update)} {}

void ShardMap::refresh() {
  if (std::exchange(refreshing_, true)) return;
  if (loop_.now() > earliest_refresh_ + calm_period) spacing_.reset();
  timer_.at(earliest_refresh_, [this] { describe(); });
}

std::optional<HashRange> ShardMap::range_of(const std::string& shard_id) const {
  const auto found = ranges_.find(shard_id);
  return found == ranges_.end() ? std::nullopt : std::optional{found->second};
}

void ShardMap::describe() {
  api_.describe(stream_, epoch_.token(), [this](const Result<StreamInfo>& info) { on_described(info); });
}

void ShardMap::on_described(const Result<StreamInfo>& info) {
  if (!info && info.error().code() == ErrorCode::access_denied) return go_without_shards({}, info.error());
  if (const auto error = info ? why_unwritable(*info, stream_) : info.error()) {
    return finish(std::unexpected{*error}, !is_permanent(*error));
  }
  Layout layout{.shard_count = info->open_shards,
                .max_record_bytes = info->max_record_bytes,
                .service_placement = info->service_placement};
  if (layout.service_placement) return finish(std::move(layout), false);
  // Closed shards too: an aggregate may have landed on one just before it closed.
  api_.list_shards(stream_, {}, epoch_.token(),
                   [this, layout](const Result<std::vector<Shard>>& shards) { on_listed(layout, shards); });
}

void ShardMap::on_listed(Layout layout, const Result<std::vector<Shard>>& shards) {
  if (!shards && shards.error().code() == ErrorCode::access_denied) {
    return go_without_shards(std::move(layout), shards.error());
  }
  if (!shards) return finish(std::unexpected{shards.error()}, !is_permanent(shards.error()));
  ranges_.clear();
  for (const Shard& shard : *shards) {
    if (shard.range) ranges_.emplace(shard.id, *shard.range);
  }
  layout.shards = open_shards_of(*shards);
  const bool incomplete = layout.shards.empty();
  finish(std::move(layout), incomplete);
}

// A policy that allows only puts still gets its records stored.
void ShardMap::go_without_shards(Layout layout, const Error& denial) {
  if (!std::exchange(warned_of_denial_, true)) {
    log_.warning(cat("writing without aggregation or pacing by shard: ", denial.what()));
  }
  finish(std::move(layout), false);
}

void ShardMap::finish(Result<Layout> layout, bool ask_again) {
  refreshing_ = false;
  earliest_refresh_ = loop_.now() + spacing_.next(loop_.random());
  if (ask_again) refresh();
  on_update_(std::move(layout));
}

}  // namespace weir::producer
