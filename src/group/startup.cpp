#include "group/startup.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace weir::group {
namespace {

// KCL's rows do not name their stream, but they can contradict it.
std::optional<std::string> sign_of_another_stream(std::span<const Lease> rows,
                                                  std::span<const Shard> listing) {
  std::map<std::string_view, const Shard*> shards;
  for (const Shard& shard : listing) shards.emplace(shard.id, &shard);
  std::size_t checkpoints = 0;
  std::size_t too_early = 0;
  for (const Lease& row : rows) {
    const auto found = shards.find(shard_id_of(row));
    if (found == shards.end() || !found->second->range) continue;
    const Shard& shard = *found->second;
    if (row.range && row.range != shard.range)
      return cat("row ", row.key, " covers other hash keys than its shard");
    if (!is_decimal(row.checkpoint)) continue;
    ++checkpoints;
    if (row.stream_identity.empty() && compare_sequence_numbers(row.checkpoint, shard.starting_sequence) < 0)
      ++too_early;
  }
  if (checkpoints > 0 && too_early == checkpoints) return "every checkpoint is older than its shard";
  return std::nullopt;
}

}  // namespace

Startup::Startup(Context& context, std::string group, std::vector<std::string> streams, Position start,
                 Callback<std::vector<OpenedStream>> done)
    : context_{context},
      group_{std::move(group)},
      names_{std::move(streams)},
      start_{std::move(start)},
      done_{std::move(done)},
      timer_{*context.loop} {
  open_next_stream();
}

// One at a time, because describing is limited for the whole account.
void Startup::open_next_stream() {
  if (opened_.size() == names_.size()) return open_table();
  const std::string& name = names_[opened_.size()];
  context_.engine.open_stream(name, [this, &name, stop = epoch_.token()](Result<StreamInfo> info) {
    if (stop.stop_requested()) return;
    info ? on_described(name, std::move(*info)) : finish(std::unexpected{info.error()});
  });
}

void Startup::on_described(const std::string& name, StreamInfo info) {
  for (const OpenedStream& earlier : opened_) {
    if (earlier.stream.info.arn != info.arn) continue;
    return finish(
        fail(ErrorCode::invalid_argument, cat(earlier.stream.name, " and ", name, " are the same stream")));
  }
  GroupStream stream{.name = name, .info = std::move(info), .start = start_};
  if (start_.kind == Position::Kind::latest) stream.start = Position::at(context_.engine.found_at(name));
  const std::string service_name = stream.service_name();
  context_.api.list_shards(service_name, {}, epoch_.token(),
                           [this, stream = std::move(stream)](Result<std::vector<Shard>> listing) mutable {
                             if (!listing) return finish(std::unexpected{listing.error()});
                             opened_.push_back({std::move(stream), std::move(*listing)});
                             open_next_stream();
                           });
}

void Startup::open_table() {
  context_.table.open(group_, epoch_.token(), [this](const Result<void>& opened) {
    if (opened) return finish(std::move(opened_));
    timer_.after(backoff_.next(context_.loop->random()), [this] { open_table(); });
  });
}

void Startup::finish(Result<std::vector<OpenedStream>> result) {
  timer_.after(0s,
               [done = std::move(done_), result = std::move(result)]() mutable { done(std::move(result)); });
}

Result<void> check_first_rows(const GroupStream& stream, std::span<const Lease> rows,
                              std::span<const Shard> listing, const ConsumerOptions& options,
                              const Logger& log) {
  if (const auto sign = sign_of_another_stream(rows, listing)) {
    return fail(ErrorCode::conflict, cat(*sign, ", so the table belongs to another stream than ", stream.name,
                                         ", or to an earlier one; use another group name"));
  }
  for (const Lease& row : rows) {
    if (!position_of(row) && !options.start) {
      return fail(
          ErrorCode::configuration,
          cat("KCL left row ", row.key, " at ", row.checkpoint,
              ", which holds no position; say where such shards start (--from, or ConsumerOptions::start): "
              "oldest, or a time no later than when KCL first ran"));
    }
  }
  const auto holds_position = [](const Lease& row) { return position_of(row).has_value(); };
  const auto starts_elsewhere = [&](const Lease& row) { return position_of(row) != stream.start; };
  if (options.start && options.warn_of_unused_start && std::ranges::all_of(rows, holds_position) &&
      std::ranges::any_of(rows, starts_elsewhere)) {
    log.about(stream.name)
        .warning(cat(
            "group ", stream.keys.group,
            " has stored positions, which override the start that was given; `weir group reset` moves them"));
  }
  return {};
}

}  // namespace weir::group
