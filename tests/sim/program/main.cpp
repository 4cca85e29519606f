#include <cstdio>

#include "base/text.hpp"
#include "sim/world/simulation.hpp"

namespace {

void print(std::string_view line) { std::puts(std::string{line}.c_str()); }

int run(std::uint64_t first, std::uint64_t count) {
  using namespace weir;
  std::map<std::string_view, std::size_t> seen;
  std::uint64_t failures = 0;
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    const test::Outcome outcome =
        test::simulate(seed, {}, count == 1 ? print : std::function<void(std::string_view)>{});
    for (const auto& [what, times] : outcome.seen) seen[what] += times;
    if (outcome.violations.empty()) continue;
    ++failures;
    const test::Violation& violation = outcome.violations.front();
    print(cat("seed ", seed, " breaks \"", to_string(violation.promise), "\": ", violation.what));
  }
  std::string summary = cat(count - failures, " of ", count, " seeds passed");
  for (const auto& [what, times] : seen) summary += cat("; ", times, " ", what);
  print(summary);
  return failures == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto first = argc == 3 ? weir::parse_number<std::uint64_t>(argv[1]) : std::nullopt;
  const auto count = argc == 3 ? weir::parse_number<std::uint64_t>(argv[2]) : std::nullopt;
  if (first && count) return run(*first, *count);
  std::fputs("usage: weir_simulate FIRST_SEED COUNT\nWith a count of 1 it prints every step.\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weir_simulate: %s\n", error.what());
  return 1;
}
