// Usage: aggregation_bench RECORD_BYTES RECORDS
// Packs the records into aggregates of 1 MiB, unpacks them with the digest check, and prints the CPU time.
#include "weir/aggregation.hpp"

#include <iostream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "support/usage.hpp"

namespace weir::bench {
namespace {

constexpr int passes = 5;  // As in aggregation.js: the first warms up, and the rest are timed.

template <class Pass>
double seconds_per_pass(Pass pass) {
  pass();
  const double start = cpu_seconds();
  for (int i = 1; i < passes; ++i) pass();
  return (cpu_seconds() - start) / (passes - 1);
}

Json measure(std::size_t size, std::size_t count) {
  std::vector<std::string> texts;
  texts.reserve(2 * count);
  std::vector<PutEntry> records;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string& data = texts.emplace_back(size, static_cast<char>('a' + i % 26));
    records.push_back({data, texts.emplace_back(cat("key-", i % 1000))});
  }

  std::vector<std::string> aggregates;
  bool warming_up = true;  // Only that pass keeps its output, for unpacking.
  const auto keep = [&](const Aggregate& aggregate) {
    if (warming_up) aggregates.emplace_back(aggregate.data);
  };
  Aggregator aggregator{keep, {.shard_ranges = {HashRange{}}}};
  const double packing = seconds_per_pass([&] {
    aggregator.add(records);
    aggregator.flush();
    warming_up = false;
  });

  // Ten at a time, which is what one GetRecords reply holds.
  constexpr std::size_t page_size = 10;
  std::size_t bytes = 0;
  const double unpacking = seconds_per_pass([&] {
    bytes = 0;
    std::vector<Record> page;
    for (const std::string& aggregate : aggregates) {
      page.push_back(Record{{.data = aggregate}});
      if (page.size() < page_size && &aggregate != &aggregates.back()) continue;
      for (const Record& record : deaggregate(page)) bytes += record.data().size();
      page.clear();
    }
  });
  return Json::object({{"aggregate", packing}, {"unpack", unpacking}, {"bytes", bytes}});
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument{"usage: aggregation_bench RECORD_BYTES RECORDS"};
  std::cout << weir::bench::measure(std::stoul(argv[1]), std::stoul(argv[2])).dump() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
