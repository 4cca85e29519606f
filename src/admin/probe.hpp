#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "base/time.hpp"
#include "weir/client.hpp"

namespace weir::admin {

// What the stream's service reads on its clock, going by the client's calls so far.
TimeBounds stream_clock(const Client& client, const std::string& stream);
// The likeliest time within the bounds.
Timestamp best_guess(TimeBounds clock);

struct Unread {
  std::chrono::milliseconds lag{0};
  bool at_end = false;  // The shard is closed, and has no record after the position.
};

// Looks for the first record after a position, with a few small reads.
Unread find_unread(const Client& client, const std::string& stream, const std::string& shard_id,
                   const Position& position, std::stop_token stop);

}  // namespace weir::admin
