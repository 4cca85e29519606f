#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "weir/batch.hpp"

namespace weir::cli {

// Judges what the demo's workers were given. Each payload is the count of its key's earlier records. Any
// thread may call.
class Ledger {
 public:
  struct Totals {
    std::uint64_t distinct = 0;
    std::uint64_t repeated = 0;
    std::uint64_t out_of_order = 0;
    std::map<std::string, std::uint64_t> by_shard;
    std::map<std::string, std::uint64_t> by_worker;
  };

  void add(const std::string& worker, const Batch& batch) {
    const std::lock_guard lock{mutex_};
    totals_.by_shard[batch.shard_id()] += batch.size();
    totals_.by_worker[worker] += batch.size();
    for (const Record& record : batch) {
      std::vector<bool>& seen = seen_[std::string{record.partition_key()}];
      const std::size_t number = parse_number<std::uint32_t>(record.data()).value();
      if (number != seen.size()) ++totals_.out_of_order;
      seen.resize(std::max(seen.size(), number + 1));
      ++(seen[number] ? totals_.repeated : totals_.distinct);
      seen[number] = true;
    }
  }

  Totals totals() const {
    const std::lock_guard lock{mutex_};
    return totals_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<bool>> seen_;
  Totals totals_;
};

}  // namespace weir::cli
