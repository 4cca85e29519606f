#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/result.hpp"
#include "weir/lease_store.hpp"
#include "weir/position.hpp"
#include "weir/stream.hpp"

// What the rows of a lease table mean.
namespace weir::group {

inline constexpr std::string_view trim_horizon = "TRIM_HORIZON";
inline constexpr std::string_view shard_end = "SHARD_END";

inline bool is_finished(const Lease& row) { return row.checkpoint == shard_end; }
// Whether a record, or the end, has been checkpointed.
bool has_progress(const Lease& row);
const std::string& shard_id_of(const Lease& row);
// Sorting by this puts each stream's rows together.
inline auto scan_order(const Lease& row) { return std::tie(row.stream_name, row.key); }

// Empty for KCL's LATEST and AT_TIMESTAMP, which name no place.
std::optional<Position> position_of(const Lease& row);
// Takes oldest, at_time, after_sequence or shard_end.
void set_position(Lease& row, const Position& position);
std::optional<Position> prepared_position_of(const Lease& row);
// Whether a position of kind after_sequence lies beyond the row's checkpoint.
bool is_beyond(const Position& position, const Lease& row);

// How one stream's rows are keyed and marked.
struct StreamKeys {
  std::string group;
  std::string identity;
  std::string prefix;  // KCL's "account:stream:epoch", or empty with single-stream keys.

  std::string key(std::string_view shard_id) const;
  bool owns(const Lease& row) const { return row.stream_name == prefix; }
  Lease new_row(const Shard& shard, std::optional<Timestamp> start_time) const;
};

// The row of a finished shard's child, which carries on from its parent's start and time read through.
Lease child_row(const StreamKeys& keys, const Shard& child, const Lease& parent);

std::string identity_of(const StreamInfo& stream);
std::string_view arn_of_identity(std::string_view identity);

// Refuses a row of another group, or one that KCL would not have written.
Result<void> check_row(const Lease& row, const std::string& group);
// Finds each stream's rows, or chooses keys for a new one. Refuses rows that belong to other streams only,
// or to an earlier stream of the same name.
Result<std::vector<StreamKeys>> match_streams(const std::string& group, std::span<const StreamInfo> streams,
                                              std::span<const Lease> rows);

// The rows that start a stream: one for each shard with no listed parent, in the order of their keys. Every
// worker makes the same ones whenever it lists, and a start time passes down to the children.
std::vector<Lease> first_rows(const StreamKeys& keys, std::span<const Shard> listing,
                              std::optional<Timestamp> start_time);

// "weir/NAME/RANDOM". An empty name stands for the host's.
std::string new_worker_id(std::string_view name, std::uint64_t random);
inline bool is_weir_worker(std::string_view id) { return id.starts_with("weir/"); }

}  // namespace weir::group
