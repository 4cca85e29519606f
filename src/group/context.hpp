#pragma once

#include <memory>
#include <string>

#include "base/logger.hpp"
#include "base/loop.hpp"
#include "group/lease_table.hpp"
#include "group/rows.hpp"
#include "kinesis/stream_api.hpp"
#include "reader/engine.hpp"
#include "weir/group.hpp"

namespace weir::group {

// What the parts of one worker share. It outlives them.
struct Context {
  std::shared_ptr<Loop> loop;
  StreamApi& api;
  ReadEngine& engine;
  LeaseTable& table;
  GroupCounters& counters;
  Logger log;
  LeaseOptions options;
  std::string worker;
  bool beside_kcl = false;  // Once set, it stays.

  Instant now() const { return loop->now(); }
};

struct GroupStream {
  std::string name;  // As the application gave it.
  StreamInfo info;
  StreamKeys keys;
  Position start;  // The oldest record or a time. It applies only where the table holds no position.

  const std::string& service_name() const { return info.dynamodb ? info.arn : name; }
};

inline bool lost_condition(const Error& error) { return error.code() == ErrorCode::condition_failed; }

}  // namespace weir::group
