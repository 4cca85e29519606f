#include "server/gateway.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/refusal.hpp"
#include "server/operations.hpp"

namespace weir::server {
namespace {

const Operation* find_operation(std::string_view name) {
  for (const auto list :
       {record_operations(), listing_operations(), stream_operations(), setting_operations()}) {
    const auto found = std::ranges::find(list, name, &Operation::name);
    if (found != list.end()) return &*found;
  }
  return nullptr;
}

const Operation& operation_of(const Request& request) {
  constexpr std::string_view prefix = "Kinesis_20131202.";
  const std::string_view target = request.amz_target;
  if (target.starts_with("DynamoDB")) {
    reject(
        "UnknownOperation",
        "This server is Kinesis only, with no DynamoDB. Keep leases in a file with --store sqlite:PATH, or "
        "give DynamoDB an endpoint of its own.");
  }
  if (request.method != "POST" || !target.starts_with(prefix) || !is_utf8(target)) {
    reject("UnknownOperation", cat("This server is Kinesis only: it takes a POST with X-Amz-Target: ", prefix,
                                   "OPERATION. GET /_weir/status describes it."));
  }
  const Operation* operation = find_operation(target.substr(prefix.size()));
  if (operation != nullptr) return *operation;
  reject("UnknownOperation", cat("The local server does not implement ", target.substr(prefix.size()), "."));
}

model::CallTarget target_of(std::string_view operation, const Json& members) {
  if (operation == "GetRecords") return model::target_of_poll(members["ShardIterator"].text());
  model::CallTarget target{operation, "", members["ShardId"].text()};
  for (const char* name : {"StreamName", "StreamARN", "ConsumerARN", "ResourceARN"}) {
    if (target.stream.empty()) target.stream = model::stream_name_of(members[name].text());
  }
  return target;
}

void write_error(const Error& error, Reply& reply) {
  reply.error_type = model::wire_type(error);
  reply.status = reply.error_type == "ServiceUnavailable" ? 503
                 : error.code() == ErrorCode::unavailable ? 500
                                                          : 400;
  reply.body.clear();
  append_value(reply.body, error_body(error), reply.encoding);
}

}  // namespace

Gateway::Gateway(Loop& loop, const LocalKinesisOptions& options)
    : service{{.quotas = options.quotas,
               .max_stored_bytes = options.max_stored_bytes,
               .transition_time = options.transition_time,
               .heartbeat = options.heartbeat}},
      reply_delay{options.reply_delay},
      loop_{loop},
      sweeper_{loop} {
  for (const auto& [name, shards] : options.streams)
    model::create_directly(service, name, {.shards = shards}, now());
}

Timestamp Gateway::now() const { return wall_clock() + clock_offset_; }

void Gateway::recycle(std::string buffer) {
  buffer.clear();
  if (buffer.capacity() > spare_buffer_.capacity()) spare_buffer_ = std::move(buffer);
}

void Gateway::sweep() {
  service.sweep(now());
  sweeper_.after(5s, [this] { sweep(); });
}

void Gateway::advance_clock(std::chrono::milliseconds by) {
  constexpr std::chrono::years furthest{100};
  if (by < 0ms || by > furthest - clock_offset_) {
    reject("InvalidArgument", "The clock moves only forward, and by at most 100 years in all.");
  }
  clock_offset_ += by;
  sweep();
  for (const auto& stream : service.streams(now())) stream->wake_watchers();
}

void Gateway::script(const Fault& fault) {
  if (!fault.operation.empty() &&
      (find_operation(fault.operation) == nullptr || !model::suits(fault.kind, fault.operation))) {
    reject("InvalidArgument",
           cat("This kind of fault cannot happen to an operation named '", fault.operation, "'."));
  }
  if (!fault.error_type.empty() && !model::is_name(fault.error_type)) {
    reject("InvalidArgument", "A fault's error type must be a name, such as KMSThrottlingException.");
  }
  faults.add(fault);
}

std::unique_ptr<Exchange> Gateway::start(const Request& request, std::function<void()> wake) {
  Reply reply{.encoding = request.content_type.contains("cbor") ? Encoding::cbor : Encoding::json};
  try {
    if (request.defect == Request::Defect::malformed)
      reject("Serialization", "The request is not valid HTTP.");
    if (request.defect == Request::Defect::too_large) {
      reject("Validation", cat("A request can have at most ", Request::max_body_bytes, " bytes."));
    }
    if (request.path.starts_with("/_weir/")) {
      control(*this, request).dump_to(reply.body);
    } else {
      call(request, reply);
    }
  } catch (const Error& error) {
    write_error(error, reply);
    if (request.defect == Request::Defect::too_large) reply.status = 413;
  }
  return make_exchange(*this, std::move(reply), std::move(wake));
}

void Gateway::call(const Request& request, Reply& reply) {
  const Operation& operation = operation_of(request);
  CallCounts& counts = counter.of(operation.name);
  ++counts.calls;
  reply.delay = reply_delay;
  try {
    run(operation, request, counts, reply);
  } catch (const Error& error) {
    counts.throttled_calls += error.code() == ErrorCode::throttled;
    throw;
  }
}

void Gateway::run(const Operation& operation, const Request& request, CallCounts& counts, Reply& reply) {
  using enum Fault::Kind;
  const auto [members, entries] = reader_.read(operation.name, request.body, reply.encoding);
  const model::CallTarget target = target_of(operation.name, members);
  reply.fault = faults.take(target);
  Call call{service, now(), Input{members}, entries, reply.encoding, reply.fault ? &*reply.fault : nullptr,
            counts};
  if (call.meets(delay)) reply.delay += reply.fault->delay;
  const bool subscribing = operation.name == "SubscribeToShard";
  if (call.meets(throttle) || (call.meets(error) && !subscribing))
    throw model::error_of(*reply.fault, target);
  if (call.meets(hang_up) || (call.meets(silence) && !subscribing)) return;

  value_or_throw(service.admit(operation.name, target.stream, call.now));
  if (operation.name == "GetRecords") call.reply = take_buffer();
  operation.run(call);
  reply.body = std::move(call.reply);
  reply.subscription = std::move(call.subscription);
}

}  // namespace weir::server
