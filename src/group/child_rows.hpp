#pragma once

#include <vector>

#include "base/backoff.hpp"
#include "group/context.hpp"

namespace weir::group {

// Creates the rows of a shard's children, which must come before its own end is stored. It retries until it
// is done or destroyed.
class ChildRows {
 public:
  // `done` runs in a task of its own.
  ChildRows(Context& context, const StreamKeys& keys, const Lease& parent, const std::vector<Shard>& children,
            Task done);

 private:
  struct Child {
    Lease row;
    std::string other_parent_key;  // Until that row is known to exist.
  };

  void step();
  void check_other_parent();
  void create();
  void retry();

  Context& context_;
  std::vector<Child> remaining_;
  Task done_;
  Backoff backoff_;
  Timer timer_;
  Epoch epoch_;
};

}  // namespace weir::group
