#include "base/text.hpp"
#include "codec/unpack.hpp"
#include "target.hpp"
#include "weir/aggregation.hpp"

namespace weir::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> aggregates;
  Aggregator aggregator{[&](const Aggregate& aggregate) { aggregates.emplace_back(aggregate.data); },
                        {.max_bytes = 600, .shard_ranges = {HashRange{}}}};
  for (std::uint64_t i = 0; i < 40; ++i) {
    aggregator.add({std::string(i * 7, 'x'), cat("key", i % 5),
                    i % 3 == 0 ? std::optional{HashKey{i, i}} : std::nullopt});
  }
  aggregator.flush();
  return aggregates;
}

// The digest is checked on only some inputs, or hardly any would reach the members.
void check(std::string_view input) {
  const Record stored{{.data = input, .partition_key = "k", .sequence_number = "1"}};
  const bool check_digest = input.size() % 8 == 0;
  std::vector<Record> records{stored};
  unpack_aggregates(records, {.shard_range = HashRange{{}, {1ULL << 63, 0}}}, check_digest);
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    require(record.sub_sequence_number() == i && is_utf8(record.partition_key()));
    require(record.aggregated() ? input.contains(record.data())
                                : record.data() == input && records.size() == 1);
  }
  deaggregate({&stored, 1}, {.check_digest = check_digest});
}

}  // namespace weir::fuzz
