#include "weir/snapshot.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "reader/delivery.hpp"
#include "reader/position_kinds.hpp"

namespace weir {
namespace {

using namespace position_kinds;

constexpr std::int64_t version = 1;
constexpr std::string_view kind_names[] = {"oldest",      "latest",         "at_time",
                                           "at_sequence", "after_sequence", "shard_end"};

[[noreturn]] void refuse_snapshot(std::string_view cause) {
  throw Error{ErrorCode::bad_data, cat("the snapshot cannot be read: ", cause)};
}

Json to_json(const Position& position) {
  Json json = Json::object({{"kind", kind_names[static_cast<std::size_t>(position.kind)]}});
  if (position.kind == at_time) json.set("time", to_iso8601(position.time));
  if (!position.sequence_number.empty()) json.set("sequence_number", position.sequence_number);
  if (position.sub_sequence_number) json.set("sub_sequence_number", *position.sub_sequence_number);
  return json;
}

Timestamp read_time(const Json& json, std::string_view name, std::string_view owner) {
  const auto time = parse_iso8601(json[name].text());
  if (!time) refuse_snapshot(cat("\"", name, "\" of ", owner, " is not a time"));
  return *time;
}

Position read_position(const Json& json, std::string_view owner) {
  const auto* const name = std::ranges::find(kind_names, json["kind"].text());
  Position position{.kind = static_cast<Position::Kind>(name - kind_names)};
  if (name == std::end(kind_names) || position.kind == latest)
    refuse_snapshot(cat(owner, " has no valid position"));
  if (position.kind == at_time) position.time = read_time(json, "time", owner);
  if (position.kind != at_sequence && position.kind != after_sequence) return position;

  position.sequence_number = json["sequence_number"].text();
  if (!is_decimal(position.sequence_number)) refuse_snapshot(cat(owner, " has no valid sequence number"));
  if (const Json& member = json["sub_sequence_number"]; !member.is_null()) {
    const std::int64_t number = member.integer().value_or(-1);
    if (!std::in_range<std::uint32_t>(number))
      refuse_snapshot(cat(owner, " has no valid sub-sequence number"));
    position.sub_sequence_number = static_cast<std::uint32_t>(number);
  }
  return position;
}

Snapshot::Stream read_stream(const Json& json, const std::string& name) {
  Snapshot::Stream stream{read_time(json, "created", name), read_position(json["start"], name)};
  if (stream.start.kind != oldest && stream.start.kind != at_time)
    refuse_snapshot(cat(name, " has no valid start"));
  if (!json["shards"].is_object()) refuse_snapshot(cat(name, " has no shards"));
  for (const auto& [id, shard] : json["shards"].members()) {
    ShardProgress& progress = stream.shards[id] = {read_position(shard, id)};
    if (!shard["read_through"].is_null()) progress.read_through = read_time(shard, "read_through", id);
  }
  return stream;
}

}  // namespace

std::string Snapshot::serialize() const {
  Json::Object all;
  for (const auto& [name, stream] : streams) {
    Json::Object shards;
    for (const auto& [id, progress] : stream.shards) {
      Json& shard = shards.emplace_back(id, to_json(progress.position)).second;
      if (progress.read_through) shard.set("read_through", to_iso8601(*progress.read_through));
    }
    Json json = Json::object({{"created", to_iso8601(stream.created)}, {"start", to_json(stream.start)}});
    all.emplace_back(name, std::move(json.set("shards", std::move(shards))));
  }
  return Json::object({{"weir_snapshot", version}}).set("streams", std::move(all)).dump();
}

Snapshot Snapshot::parse(std::string_view text) {
  const Result<Json> json = Json::parse(text);
  if (!json) refuse_snapshot(json.error().cause());
  const auto found = (*json)["weir_snapshot"].integer();
  if (!found) refuse_snapshot("it has no \"weir_snapshot\" version");
  if (*found != version)
    refuse_snapshot(cat("it has version ", *found, ", and this release reads version ", version));
  if (!(*json)["streams"].is_object()) refuse_snapshot("it has no streams");
  Snapshot snapshot;
  for (const auto& [name, stream] : (*json)["streams"].members())
    snapshot.streams[name] = read_stream(stream, name);
  return snapshot;
}

void Snapshot::merge(const Snapshot& other) {
  for (const auto& [name, theirs] : other.streams) {
    if (streams.contains(name) && streams[name].created != theirs.created) {
      throw Error{
          ErrorCode::conflict, "the snapshots are of different streams with this name", {.resource = name}};
    }
  }
  for (const auto& [name, theirs] : other.streams) {
    Stream& ours = streams.try_emplace(name, theirs.created, theirs.start).first->second;
    if (compare_positions(theirs.start, ours.start) < 0) ours.start = theirs.start;
    for (const auto& [id, progress] : theirs.shards) {
      ShardProgress& kept = ours.shards.try_emplace(id, progress).first->second;
      const auto order = compare_positions(progress.position, kept.position);
      if (order > 0 || (order == 0 && progress.read_through > kept.read_through)) kept = progress;
    }
  }
}

}  // namespace weir
