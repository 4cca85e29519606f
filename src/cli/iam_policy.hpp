#pragma once

#include <string>

#include "base/json.hpp"
#include "weir/stream.hpp"

namespace weir::cli {

struct Needs {
  StreamInfo stream;  // Its ARN may have "*" for what is not known.
  bool write = false;
  bool fan_out = false;
  std::string table;  // Of leases. Empty if there is none.
};

// The least that weir needs in order to read the stream, and to do what else is named.
Json iam_policy(const Needs& needs);

}  // namespace weir::cli
