#include "store/item.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace weir::store {
namespace {

using std::chrono::milliseconds;

constexpr std::pair<LeaseField, std::string_view> changeable[] = {
    {LeaseField::owner, "leaseOwner"},
    {LeaseField::checkpoint_owner, "checkpointOwner"},
    {LeaseField::counter, "leaseCounter"},
    {LeaseField::owner_switches, "ownerSwitchesSinceCheckpoint"},
    {LeaseField::checkpoint, "checkpoint"},
    {LeaseField::checkpoint, "checkpointSubSequenceNumber"},
    {LeaseField::pending, "pendingCheckpoint"},
    {LeaseField::pending, "pendingCheckpointSubSequenceNumber"},
    {LeaseField::pending, "pendingCheckpointState"},
    {LeaseField::children, "childShardIds"},
    {LeaseField::range, "startingHashKey"},
    {LeaseField::range, "endingHashKey"},
    {LeaseField::group, "weirGroup"},
    {LeaseField::stream_identity, "weirStream"},
    {LeaseField::period, "weirLeaseMs"},
    {LeaseField::start_time, "weirStart"},
    {LeaseField::read_through, "weirReadThrough"},
    {LeaseField::beside_kcl, "weirKcl"},
};

// Leaves out what is empty: DynamoDB refuses an empty set, and an empty string in the key of KCL 3's index.
struct ItemWriter {
  Json::Object item;

  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) item.emplace_back(name, string_value(value));
  }
  void number(std::string_view name, std::int64_t value) { item.emplace_back(name, number_value(value)); }
  void time(std::string_view name, std::optional<Timestamp> value) {
    if (value) number(name, value->time_since_epoch().count());
  }
  void bytes(std::string_view name, std::string_view value) {
    if (!value.empty()) item.emplace_back(name, Json::object({{"B", to_base64(value)}}));
  }
  void set(std::string_view name, const std::vector<std::string>& values) {
    const std::set distinct(values.begin(), values.end());
    if (distinct.empty()) return;
    item.emplace_back(name, Json::object({{"SS", Json::Array(distinct.begin(), distinct.end())}}));
  }
};

// Remembers an attribute of the wrong type, which must not read as an absent one.
struct ItemReader {
  const Json& item;
  std::string_view damaged;

  const Json& value(std::string_view name, std::string_view type) {
    const Json& attribute = item[name];
    if (!attribute.is_null() && attribute[type].is_null() && attribute["NULL"].is_null()) damaged = name;
    return attribute[type];
  }
  const std::string& text(std::string_view name) { return value(name, "S").text(); }
  std::optional<std::int64_t> number(std::string_view name) {
    const Json& digits = value(name, "N");
    const auto parsed = parse_number<std::int64_t>(digits.text());
    if (!parsed && !digits.is_null()) damaged = name;
    return parsed;
  }
  std::optional<milliseconds> period(std::string_view name) {
    return number(name).transform([](std::int64_t count) { return milliseconds{count}; });
  }
  std::optional<Timestamp> time(std::string_view name) {
    return period(name).transform([](milliseconds since_epoch) { return Timestamp{since_epoch}; });
  }
  std::vector<std::string> set(std::string_view name) {
    std::vector<std::string> members;
    for (const Json& member : value(name, "SS").items()) members.push_back(member.text());
    std::ranges::sort(members);
    return members;
  }
};

bool is_lease(const Json& item) {
  if (const Json& type = item["entityType"]; !type.is_null()) return type["S"].text() == "LEASE";
  return !item["leaseCounter"].is_null() || item[key_attribute]["S"].text().contains("shardId-");
}

void read_position(ItemReader& in, Lease& lease) {
  lease.checkpoint = in.text("checkpoint");
  if (lease.checkpoint.empty()) in.damaged = "checkpoint";
  lease.sub_sequence = in.number("checkpointSubSequenceNumber").value_or(0);
  if (const std::string& pending = in.text("pendingCheckpoint"); !pending.empty()) {
    lease.pending = {pending, in.number("pendingCheckpointSubSequenceNumber").value_or(0),
                     in.value("pendingCheckpointState", "B").bytes().value_or("")};
  }
  lease.start_time = in.time("weirStart");
  lease.read_through = in.time("weirReadThrough");
}

void read_shard(ItemReader& in, Lease& lease) {
  lease.parents = in.set("parentShardId");
  lease.children = in.set("childShardIds");
  const auto first = HashKey::parse(in.text("startingHashKey"));
  const auto last = HashKey::parse(in.text("endingHashKey"));
  if (first && last) lease.range = {*first, *last};
  lease.stream_name = in.text("streamName");
  lease.shard_id = in.text("shardId");
  lease.stream_identity = in.text("weirStream");
}

void read_ownership(ItemReader& in, Lease& lease) {
  lease.owner = in.text("leaseOwner");
  lease.checkpoint_owner = in.text("checkpointOwner");
  const auto counter = in.number("leaseCounter");
  if (!counter) in.damaged = "leaseCounter";
  lease.counter = counter.value_or(0);
  lease.owner_switches = in.number("ownerSwitchesSinceCheckpoint").value_or(0);
  lease.group = in.text("weirGroup");
  lease.period = in.period("weirLeaseMs");
  lease.beside_kcl = in.number("weirKcl").value_or(0) != 0;
}

}  // namespace

Json string_value(std::string_view text) { return Json::object({{"S", text}}); }

Json number_value(std::int64_t number) { return Json::object({{"N", cat(number)}}); }

Json to_item(const Lease& lease) {
  ItemWriter out;
  out.text(key_attribute, lease.key);
  out.text("leaseOwner", lease.owner);
  out.text("checkpointOwner", lease.checkpoint_owner);
  out.number("leaseCounter", lease.counter);
  out.number("ownerSwitchesSinceCheckpoint", lease.owner_switches);
  out.text("checkpoint", lease.checkpoint);
  out.number("checkpointSubSequenceNumber", lease.sub_sequence);
  if (lease.pending) {
    out.text("pendingCheckpoint", lease.pending->checkpoint);
    out.number("pendingCheckpointSubSequenceNumber", lease.pending->sub_sequence);
    out.bytes("pendingCheckpointState", lease.pending->state);
  }
  out.set("parentShardId", lease.parents);
  out.set("childShardIds", lease.children);
  if (lease.range) {
    out.text("startingHashKey", lease.range->first.to_string());
    out.text("endingHashKey", lease.range->last.to_string());
  }
  out.text("streamName", lease.stream_name);
  out.text("shardId", lease.shard_id);
  out.text("weirGroup", lease.group);
  out.text("weirStream", lease.stream_identity);
  if (lease.period) out.number("weirLeaseMs", lease.period->count());
  out.time("weirStart", lease.start_time);
  out.time("weirReadThrough", lease.read_through);
  if (lease.beside_kcl) out.number("weirKcl", 1);
  return std::move(out.item);
}

Result<std::optional<Lease>> from_item(const Json& item) {
  if (!is_lease(item)) return std::nullopt;
  ItemReader in{item, {}};
  Lease lease;
  lease.key = in.text(key_attribute);
  read_position(in, lease);
  read_shard(in, lease);
  read_ownership(in, lease);
  if (in.damaged.empty()) return lease;
  return fail(ErrorCode::bad_data, cat("row \"", lease.key, "\" is not a lease in KCL's layout: its ",
                                       in.damaged, " is missing or has the wrong type"));
}

std::vector<std::string_view> attributes_of(LeaseFields fields) {
  std::vector<std::string_view> names;
  for (const auto& [field, name] : changeable) {
    if (fields.has(field)) names.push_back(name);
  }
  return names;
}

}  // namespace weir::store
