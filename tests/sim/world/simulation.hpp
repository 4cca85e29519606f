#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "sim/world/checker.hpp"

namespace weir::test {

// A defect put in from outside, to show that the checks can fail.
struct Sabotage {
  // Gets a worker's connection and the table behind it.
  std::function<std::shared_ptr<LeaseStore>(std::shared_ptr<LeaseStore>, MemoryTable&)> wrap_store;
  bool acknowledge_on_receipt = false;  // The engine hears of it before the application has done the work.
};

struct Outcome {
  std::vector<Violation> violations;
  std::uint64_t fingerprint = 0;
  std::map<std::string_view, std::size_t> seen;  // How often each thing worth meeting happened.
};

// Runs a group through faults that the seed chooses, heals them, and requires it to finish and settle.
// A quarter of the seeds have only planned moves, and there nothing may be repeated or lost at all.
Outcome simulate(std::uint64_t seed, const Sabotage& sabotage = {},
                 std::function<void(std::string_view)> trace = {});

}  // namespace weir::test
