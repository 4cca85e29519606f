// The control endpoint, which gives tests in any language what LocalKinesis gives those in C++.
#include <algorithm>

#include "base/text.hpp"
#include "server/gateway.hpp"
#include "server/input.hpp"

namespace weir::server {
namespace {

using std::chrono::milliseconds;

// A misspelt member would otherwise leave a test running without its fault.
Json read_body(const Request& request, std::initializer_list<std::string_view> known) {
  constexpr std::size_t max_bytes = 64 << 10;
  if (request.body.size() > max_bytes)
    reject("Serialization", cat("The body is over ", max_bytes, " bytes."));
  auto body = Json::parse(request.body);
  if (!body || !body->is_object()) reject("Serialization", "The body must be a JSON object.");
  for (const auto& [name, value] : body->members()) {
    if (!std::ranges::contains(known, name)) reject("Validation", cat("Unknown member '", name, "'."));
  }
  return std::move(*body);
}

Fault read_fault(const Request& request) {
  const std::initializer_list<std::string_view> kinds = {
      // In the order of Fault::Kind.
      "throttle", "error",   "partial_put", "hang_up",    "store_then_hang_up",
      "delay",    "silence", "cut",         "empty_page", "stale_listing"};
  const Json body = read_body(request, {"kind", "operation", "stream", "shard", "skip", "times", "error_type",
                                        "entries", "delay_ms", "after_events"});
  const Input input{body};
  const auto count = [&](std::string_view member, int least, int otherwise) {
    return static_cast<int>(input.integer(member, least).value_or(otherwise));
  };
  const std::string& kind = input.require({"kind"}).choice("kind", kinds);
  Fault fault{.kind = static_cast<Fault::Kind>(std::ranges::find(kinds, kind) - kinds.begin()),
              .operation = input.text("operation"),
              .stream = input.text("stream"),
              .shard = input.text("shard"),
              .skip = count("skip", 0, 0),
              .times = count("times", Fault::always, 1),
              .error_type = input.text("error_type"),
              .delay = milliseconds{count("delay_ms", 0, 0)},
              .after_events = count("after_events", 0, 0)};
  for (const Json& entry : body["entries"].items()) {
    fault.entries.push_back(
        static_cast<int>(std::clamp<std::int64_t>(entry.integer().value_or(-1), -1, 500)));
  }
  if (input.has("entries") && (fault.entries.empty() || std::ranges::contains(fault.entries, -1))) {
    reject("Validation", "'entries' must be a list of places, from 0.");
  }
  return fault;
}

void change_settings(Gateway& gateway, const Request& request) {
  const Json body = read_body(request, {"quotas", "reply_delay_ms"});
  const Input input{body};
  const auto delay = input.integer("reply_delay_ms", 0);
  if (input.has("quotas")) gateway.service.set_quotas(input.flag("quotas"));
  if (delay) gateway.reply_delay = milliseconds{*delay};
}

Json describe_counts(const model::CallCounter& counter) {
  Json all = Json::object();
  for (const auto& [operation, counts] : counter.all()) {
    all.set(operation, Json::object({{"calls", counts.calls},
                                     {"throttled_calls", counts.throttled_calls},
                                     {"records", counts.records},
                                     {"bytes", counts.bytes},
                                     {"throttled_records", counts.throttled_records}}));
  }
  return all;
}

Json describe_status(const Gateway& gateway) {
  return Json::object(
      {{"now", gateway.now()},
       {"storage", "memory"},
       {"stored_bytes", gateway.service.stored_bytes()},
       {"max_stored_bytes", std::min<std::size_t>(gateway.service.options().max_stored_bytes, INT64_MAX)},
       {"quotas", gateway.service.options().quotas},
       {"reply_delay_ms", gateway.reply_delay.count()}});
}

}  // namespace

Json control(Gateway& gateway, const Request& request) {
  const std::string route = cat(request.method, " ", request.path);
  if (route == "GET /_weir/counts") return describe_counts(gateway.counter);
  if (route == "POST /_weir/faults") {
    gateway.script(read_fault(request));
  } else if (route == "DELETE /_weir/faults") {
    gateway.faults.clear();
  } else if (route == "POST /_weir/clock") {
    const Json body = read_body(request, {"advance_ms"});
    gateway.advance_clock(
        milliseconds{*Input{body}.require({"advance_ms"}).integer("advance_ms", 0, INT64_MAX)});
  } else if (route == "POST /_weir/settings") {
    change_settings(gateway, request);
  } else if (route != "GET /_weir/status") {
    reject("UnknownOperation",
           "Under /_weir/ are GET status, GET counts, POST and DELETE faults, POST clock and "
           "POST settings.");
  }
  return describe_status(gateway);
}

}  // namespace weir::server
