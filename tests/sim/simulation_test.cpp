#include "sim/world/simulation.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"

namespace weir::test {
namespace {

constexpr std::uint64_t seeds_per_test = 50;

class Seeds : public testing::TestWithParam<std::uint64_t> {};

TEST_P(Seeds, KeepEveryPromiseAndMeetEveryKindOfTrouble) {
  std::map<std::string_view, std::size_t> seen;
  for (std::uint64_t seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    const Outcome outcome = simulate(seed);
    for (const Violation& violation : outcome.violations) {
      ADD_FAILURE() << "`weir_simulate " << seed << " 1` replays: " << violation.what;
    }
    for (const auto& [what, times] : outcome.seen) seen[what] += times;
  }
  for (const char* what : {"crashes", "pauses", "stops", "handovers", "lapses", "leases lost", "splits",
                           "merges", "repeats", "rows removed", "stalls checked"}) {
    EXPECT_GT(seen[what], 0U) << what;
  }
}

INSTANTIATE_TEST_SUITE_P(Simulation, Seeds, testing::Range<std::uint64_t>(0, 200, seeds_per_test));

TEST(Simulation, ASeedReplaysExactly) {
  const auto transcript = [](std::uint64_t seed) {
    std::string text;
    const Outcome traced = simulate(seed, {}, [&](std::string_view line) { text += cat(line, "\n"); });
    EXPECT_EQ(traced.fingerprint, simulate(seed).fingerprint);
    return text;
  };
  const std::string first = transcript(7);
  EXPECT_GT(first.size(), 10'000U);
  EXPECT_TRUE(first == transcript(7));
  EXPECT_FALSE(first == transcript(9));
}

class ForwardingStore : public LeaseStore {
 public:
  ForwardingStore(std::shared_ptr<LeaseStore> inner, MemoryTable& table)
      : inner_{std::move(inner)}, table_{table} {}

  std::string name() const override { return inner_->name(); }
  void open(const std::string& group, bool create, std::stop_token stop, Done done) override {
    inner_->open(group, create, stop, std::move(done));
  }
  void scan(std::stop_token stop, Scanned done) override { inner_->scan(stop, std::move(done)); }
  void get(const std::string& key, std::stop_token stop, Found done) override {
    inner_->get(key, stop, std::move(done));
  }
  void write(LeaseWrite write, std::stop_token stop, Done done) override {
    inner_->write(std::move(write), stop, std::move(done));
  }
  void remove(const std::string& key, LeaseCondition condition, std::stop_token stop, Done done) override {
    inner_->remove(key, std::move(condition), stop, std::move(done));
  }

 protected:
  std::shared_ptr<LeaseStore> inner_;
  MemoryTable& table_;
};

// A checkpoint is stored whoever holds the row.
struct UnfencedStore : ForwardingStore {
  using ForwardingStore::ForwardingStore;
  void write(LeaseWrite write, std::stop_token stop, Done done) override {
    const auto row = table_.rows.find(write.lease.key);
    if (write.fields.has(LeaseField::checkpoint) && row != table_.rows.end()) {
      write.condition = {row->second.owner, row->second.checkpoint_owner};
    }
    inner_->write(std::move(write), stop, std::move(done));
  }
};

// A merged shard seems to have one parent.
struct OneParentStore : ForwardingStore {
  using ForwardingStore::ForwardingStore;
  void scan(std::stop_token stop, Scanned done) override {
    inner_->scan(stop, [done = std::move(done)](std::optional<Error> error, LeaseScan scan) {
      for (Lease& row : scan.leases) row.parents.resize(std::min<std::size_t>(row.parents.size(), 1));
      done(std::move(error), std::move(scan));
    });
  }
};

template <class Store>
Sabotage behind() {
  return {.wrap_store = [](std::shared_ptr<LeaseStore> inner, MemoryTable& table) {
    return std::make_shared<Store>(std::move(inner), table);
  }};
}

void expect_caught(const Sabotage& sabotage, Promise promise) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Outcome outcome = simulate(seed, sabotage);
    if (!std::ranges::contains(outcome.violations, promise, &Violation::promise)) continue;
    EXPECT_EQ(simulate(seed, sabotage).violations.front().what, outcome.violations.front().what);
    return;
  }
  FAIL() << "no seed broke: " << to_string(promise);
}

TEST(Simulation, CatchesCheckpointsThatAreNotFenced) {
  expect_caught(behind<UnfencedStore>(), Promise::fencing);
}

TEST(Simulation, CatchesACheckpointBeforeTheAcknowledgement) {
  expect_caught({.acknowledge_on_receipt = true}, Promise::no_loss);
}

TEST(Simulation, CatchesAChildThatWaitsForOneParentOnly) {
  expect_caught(behind<OneParentStore>(), Promise::key_order);
}

}  // namespace
}  // namespace weir::test
