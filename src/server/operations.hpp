#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "model/script.hpp"
#include "model/subscription.hpp"
#include "server/input.hpp"
#include "server/wire.hpp"

namespace weir::server {

// One request at the service. An operation fills in `reply` or `subscription`, or throws the service's error.
struct Call {
  model::Service& service;
  Timestamp now;
  Input input;
  std::span<const PutEntry> entries;
  Encoding encoding;
  const Fault* fault;
  CallCounts& counts;

  std::string reply;
  std::unique_ptr<model::Subscription> subscription;

  void answer(std::initializer_list<Json::Member> members) {
    append_value(reply, Json::object(members), encoding);
  }
  bool meets(Fault::Kind kind) const { return fault != nullptr && fault->kind == kind; }
  // From StreamName, StreamARN or both.
  std::string_view stream_name() const;
  std::shared_ptr<model::Stream> stream() const { return value_or_throw(service.find(stream_name(), now)); }
};

struct Operation {
  std::string_view name;
  void (*run)(Call&);
};

// Each of these lists has a file of its own.
std::span<const Operation> record_operations();
std::span<const Operation> stream_operations();
std::span<const Operation> listing_operations();
std::span<const Operation> setting_operations();

Json describe_consumer(const model::Registration& consumer);
Json describe_warm_throughput(const model::Stream& stream);
// Adds tags within the limit of 50.
void add_tags(model::Tags& tags, const model::Tags& more);

}  // namespace weir::server
