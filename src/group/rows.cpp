#include "group/rows.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"

namespace weir::group {
namespace {

using IdentityByPrefix = std::map<std::string, std::string>;  // Empty for rows that only KCL has written.

Position after(const std::string& sequence, std::int64_t sub_sequence) {
  return Position::after(sequence,
                         static_cast<std::uint32_t>(std::clamp<std::int64_t>(sub_sequence, 0, UINT32_MAX)));
}

std::string way_out(const std::string& group) {
  return cat("use another group name, or start afresh after `weir group delete ", group, "`");
}

// "account:name:", which is how a multi-stream key begins.
std::string prefix_start(const StreamInfo& stream) {
  auto fields = std::views::split(stream.arn, ':') | std::views::drop(4);
  const std::string_view account = fields.empty() ? "0" : std::string_view{fields.front()};
  return cat(account, ":", stream.name, ":");
}

std::string new_prefix(const StreamInfo& stream) {
  const auto epoch = std::chrono::floor<std::chrono::seconds>(stream.created).time_since_epoch().count();
  return cat(prefix_start(stream), std::max<std::int64_t>(epoch, 1));
}

Result<std::optional<std::string>> stored_prefix(const std::string& group, const StreamInfo& stream,
                                                 const IdentityByPrefix& stored) {
  const std::string identity = identity_of(stream);
  std::vector<std::string> own;
  std::vector<std::string> unmarked;
  for (const auto& [prefix, marked] : stored) {
    if (marked == identity) {
      own.push_back(prefix);
    } else if (marked.empty()) {
      if (prefix.starts_with(prefix_start(stream))) unmarked.push_back(prefix);
    } else if (arn_of_identity(marked) == stream.arn) {
      return fail(ErrorCode::conflict,
                  cat("the positions of group ", group, " belong to an earlier stream named ", stream.name,
                      ", since deleted; ", way_out(group)));
    }
  }
  if (own.empty() && std::ranges::contains(unmarked, new_prefix(stream))) return new_prefix(stream);
  const auto& found = own.empty() ? unmarked : own;
  if (found.size() > 1) {
    return fail(ErrorCode::conflict, cat("group ", group, " has two sets of positions for stream ",
                                         stream.name, "; delete the rows of one, or ", way_out(group)));
  }
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

Error no_stream_in_common(const std::string& group, const IdentityByPrefix& stored) {
  const auto& [prefix, identity] = *stored.begin();
  return {ErrorCode::conflict,
          cat("group ", group, " reads ", identity.empty() ? prefix : arn_of_identity(identity),
              ", which is not among the streams given; name it too, ", way_out(group))};
}

}  // namespace

bool has_progress(const Lease& row) { return is_finished(row) || is_decimal(row.checkpoint); }

const std::string& shard_id_of(const Lease& row) { return row.shard_id.empty() ? row.key : row.shard_id; }

std::optional<Position> position_of(const Lease& row) {
  if (is_finished(row)) return Position::shard_end();
  if (is_decimal(row.checkpoint)) return after(row.checkpoint, row.sub_sequence);
  if (row.checkpoint != trim_horizon) return std::nullopt;
  return row.start_time ? Position::at(*row.start_time) : Position::oldest();
}

void set_position(Lease& row, const Position& position) {
  using enum Position::Kind;
  row.sub_sequence = position.sub_sequence_number.value_or(0);
  if (position.kind == shard_end) {
    row.checkpoint = group::shard_end;  // The start time stays, for children that are made later.
    return;
  }
  row.checkpoint = position.kind == after_sequence ? position.sequence_number : trim_horizon;
  row.start_time = position.kind == at_time ? std::optional{position.time} : std::nullopt;
}

std::optional<Position> prepared_position_of(const Lease& row) {
  if (!row.pending) return std::nullopt;
  if (row.pending->checkpoint == shard_end) return Position::shard_end();
  if (!is_decimal(row.pending->checkpoint)) return std::nullopt;
  return after(row.pending->checkpoint, row.pending->sub_sequence);
}

bool is_beyond(const Position& position, const Lease& row) {
  if (position.kind != Position::Kind::after_sequence || is_finished(row)) return false;
  if (!is_decimal(row.checkpoint)) return true;
  const auto order = compare_sequence_numbers(position.sequence_number, row.checkpoint);
  return order > 0 || (order == 0 && position.sub_sequence_number.value_or(0) > row.sub_sequence);
}

std::string StreamKeys::key(std::string_view shard_id) const {
  return prefix.empty() ? std::string{shard_id} : cat(prefix, ":", shard_id);
}

Lease StreamKeys::new_row(const Shard& shard, std::optional<Timestamp> start_time) const {
  return {.key = key(shard.id),
          .checkpoint = std::string{trim_horizon},
          .parents = shard.parents,
          .range = shard.range,
          .stream_name = prefix,
          .shard_id = prefix.empty() ? "" : shard.id,
          .group = group,
          .stream_identity = identity,
          .start_time = start_time};
}

Lease child_row(const StreamKeys& keys, const Shard& child, const Lease& parent) {
  Lease row = keys.new_row(child, parent.start_time);
  row.read_through = parent.read_through;
  row.beside_kcl = parent.beside_kcl;
  return row;
}

std::string identity_of(const StreamInfo& stream) {
  return cat(stream.arn, "@", stream.created.time_since_epoch().count());
}

std::string_view arn_of_identity(std::string_view identity) {
  return identity.substr(0, identity.rfind('@'));
}

Result<void> check_row(const Lease& row, const std::string& group) {
  if (!row.group.empty() && row.group != group) {
    return fail(ErrorCode::conflict,
                cat("the table holds the leases of group ", row.group, "; give group ", group, " its own"));
  }
  if (!position_of(row) && row.checkpoint != "LATEST" && row.checkpoint != "AT_TIMESTAMP") {
    return fail(ErrorCode::bad_data, cat("row ", row.key, " has the checkpoint \"", row.checkpoint,
                                         "\", which is not a position"));
  }
  const bool keyed_as_kcl_does =
      row.stream_name.empty() ? !row.key.contains(':') : row.key == cat(row.stream_name, ":", row.shard_id);
  if (!keyed_as_kcl_does) {
    return fail(ErrorCode::bad_data, cat("row ", row.key, " is keyed in neither of KCL's two ways"));
  }
  return {};
}

Result<std::vector<StreamKeys>> match_streams(const std::string& group, std::span<const StreamInfo> streams,
                                              std::span<const Lease> rows) {
  IdentityByPrefix stored;
  for (const Lease& row : rows) {
    if (auto checked = check_row(row, group); !checked) return std::unexpected{checked.error()};
    std::string& identity = stored[row.stream_name];
    if (identity.empty()) identity = row.stream_identity;
  }

  std::vector<StreamKeys> keys;
  std::vector<std::size_t> unmatched;
  for (const StreamInfo& stream : streams) {
    const auto prefix = stored_prefix(group, stream, stored);
    if (!prefix) return std::unexpected{prefix.error()};
    if (!*prefix) unmatched.push_back(keys.size());
    keys.push_back({group, identity_of(stream), prefix->value_or(new_prefix(stream))});
  }

  // KCL's single-stream rows do not say which stream they belong to.
  const bool has_nameless_rows = stored.contains("") && stored.at("").empty();
  if (unmatched.size() == 1 && (has_nameless_rows || stored.empty())) {
    keys[unmatched.front()].prefix.clear();
  } else if (unmatched.size() > 1 && has_nameless_rows) {
    return fail(
        ErrorCode::conflict,
        "the table does not say which stream it belongs to; run the group on that stream alone first");
  } else if (!stored.empty() && unmatched.size() == streams.size()) {
    return std::unexpected{no_stream_in_common(group, stored)};
  }
  return keys;
}

std::vector<Lease> first_rows(const StreamKeys& keys, std::span<const Shard> listing,
                              std::optional<Timestamp> start_time) {
  std::set<std::string_view> listed;
  for (const Shard& shard : listing) listed.insert(shard.id);
  std::vector<Lease> rows;
  for (const Shard& shard : listing) {
    if (std::ranges::none_of(shard.parents, [&](const std::string& id) { return listed.contains(id); })) {
      rows.push_back(keys.new_row(shard, start_time));
    }
  }
  std::ranges::sort(rows, {}, &Lease::key);
  return rows;
}

std::string new_worker_id(std::string_view name, std::uint64_t random) {
  std::array<char, 256> host{};
  if (name.empty() && ::gethostname(host.data(), host.size() - 1) == 0) name = host.data();
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), random >> 16, 36).ptr;
  return cat("weir/", name, "/", std::string_view{digits.data(), end});
}

}  // namespace weir::group
