// What every LeaseStore must do.
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/text.hpp"
#include "store/blocking_store.hpp"
#include "store/fixtures.hpp"
#include "support/servers.hpp"

namespace weir::test {
namespace {

using store::BlockingStore;

class StoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "dynamodb") dynalite_.emplace();
  }

  std::shared_ptr<LeaseStore> make() const {
    return dynalite_ ? dynamodb_store(dynalite_->client) : sqlite_store(directory_.path() / "leases.db");
  }

  BlockingStore opened(const std::string& group = "billing") const {
    BlockingStore store{make()};
    store.open(group, true);
    return store;
  }

 private:
  TempDirectory directory_;
  std::optional<Dynalite> dynalite_;
};

TEST_P(StoreContract, AMissingGroupIsNotFoundAndNotCreatedUnlessAsked) {
  const BlockingStore store{make()};
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(error_of([&] { store.open("billing", false); }).code(), ErrorCode::not_found);
  store.open("billing", true);
  store.open("billing", false);
  EXPECT_TRUE(store.scan().leases.empty());
  EXPECT_EQ(store.get("shardId-000000000000"), std::nullopt);

  store.destroy();
  EXPECT_EQ(error_of([&] { store.open("billing", false); }).code(), ErrorCode::not_found);
}

TEST_P(StoreContract, EveryMemberSurvivesAndEveryFieldCanBeSetAndCleared) {
  const auto store = opened();
  const Lease full = full_lease();
  ASSERT_TRUE(store.write(LeaseWrite::create(full)));
  EXPECT_EQ(store.get(full.key), full);
  EXPECT_EQ(opened().scan().leases, std::vector{full});

  const Lease bare{.key = full.key,
                   .checkpoint = "TRIM_HORIZON",
                   .parents = full.parents,
                   .stream_name = full.stream_name,
                   .shard_id = full.shard_id};
  ASSERT_TRUE(store.write(LeaseWrite::change(full, bare)));
  EXPECT_EQ(store.get(full.key), bare);
  ASSERT_TRUE(store.write(LeaseWrite::change(bare, full)));
  EXPECT_EQ(store.get(full.key), full);
}

TEST_P(StoreContract, PositionsOfAnyLengthComeBackUnchanged) {
  const auto store = opened();
  for (const std::string& sequence :
       {std::string(21, '9'), "0" + std::string(21, '7'), std::string(56, '4')}) {
    for (const std::int64_t sub_sequence : {2, 10}) {
      const Lease row{
          .key = cat(sequence, sub_sequence), .checkpoint = sequence, .sub_sequence = sub_sequence};
      ASSERT_TRUE(store.write(LeaseWrite::create(row)));
      EXPECT_EQ(store.get(row.key), row);
    }
  }
}

TEST_P(StoreContract, AWriteOrRemovalWhoseConditionFailsChangesNothing) {
  const auto store = opened();
  const Lease row{.key = "a", .owner = "next", .checkpoint_owner = "old", .counter = 4, .checkpoint = "1"};
  Lease changed = row;
  changed.checkpoint = "2";
  EXPECT_FALSE(store.write({changed, LeaseCondition{}, {LeaseField::checkpoint}})) << "no such row";
  EXPECT_FALSE(store.remove("a", {}));
  EXPECT_TRUE(store.scan().leases.empty());

  ASSERT_TRUE(store.write(LeaseWrite::create(row)));
  EXPECT_FALSE(store.write(LeaseWrite::create(changed)));
  for (const LeaseCondition& wrong : std::vector<LeaseCondition>{
           {"next", "old", 3}, {"other", "old", 4}, {"", "old", 4}, {"next", "", 4}, {"next", "other", {}}}) {
    EXPECT_FALSE(store.write({changed, wrong, {LeaseField::checkpoint}}));
    EXPECT_FALSE(store.remove("a", wrong));
  }
  EXPECT_EQ(store.get("a"), row);
  EXPECT_TRUE(store.remove("a", LeaseCondition::unchanged(row)));
  EXPECT_EQ(store.get("a"), std::nullopt);
}

TEST_P(StoreContract, AWriteChangesOnlyItsFields) {
  const auto store = opened();
  Lease row = full_lease();
  ASSERT_TRUE(store.write(LeaseWrite::create(row)));
  const LeaseCondition any_counter{row.owner, row.checkpoint_owner, {}};
  ASSERT_TRUE(store.write({{.key = row.key}, any_counter, {}}));
  ASSERT_TRUE(store.write({{.key = row.key, .owner = "asker"}, any_counter, {LeaseField::owner}}));
  row.owner = "asker";
  EXPECT_EQ(store.get(row.key), row);
}

TEST_P(StoreContract, GroupsDoNotSeeEachOther) {
  const auto billing = opened("billing");
  const auto audit = opened("audit");
  ASSERT_TRUE(billing.write(LeaseWrite::create({.key = "a", .checkpoint = "1"})));
  EXPECT_TRUE(audit.scan().leases.empty());
  ASSERT_TRUE(audit.write(LeaseWrite::create({.key = "a", .checkpoint = "2"})));
  audit.destroy();
  EXPECT_EQ(billing.get("a").value().checkpoint, "1");
}

TEST_P(StoreContract, WorkersThatStartTogetherAndRaceHaveOneWinnerEachTime) {
  constexpr int rounds = 15;
  std::atomic<int> wins = 0;
  std::vector<std::future<void>> workers(4);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      const auto store = opened();
      wins += store.write(LeaseWrite::create({.key = "a", .checkpoint = "1"})) ? 1 : 0;
      for (int counter = 0; counter < rounds; ++counter) {
        const Lease next{.key = "a", .counter = counter + 1};
        wins += store.write({next, LeaseCondition{.counter = counter}, {LeaseField::counter}}) ? 1 : 0;
      }
    });
  }
  for (auto& worker : workers) worker.get();
  EXPECT_EQ(wins, 1 + rounds);
}

TEST_P(StoreContract, AScanOfSeveralPagesHasEveryRow) {
  const auto store = opened();
  for (int i = 0; i < 12; ++i) {
    const Lease::Pending large{"2", 0, std::string(200'000, 'x')};
    ASSERT_TRUE(store.write(LeaseWrite::create({.key = cat(i), .checkpoint = "1", .pending = large})));
  }
  EXPECT_EQ(store.scan().leases.size(), 12U);
}

TEST_P(StoreContract, EachCallEndsOnceThoughStoppedOrOutlivingTheStore) {
  auto store = make();
  BlockingStore{store}.open("billing", true);
  std::stop_source stopped;
  stopped.request_stop();
  const auto ended = std::make_shared<std::atomic<int>>();
  for (int i = 0; i < 10; ++i) {
    store->write(LeaseWrite::create({.key = cat(i), .checkpoint = "1"}),
                 i % 2 == 0 ? stopped.get_token() : std::stop_token{},
                 [ended, store](const auto&) { ++*ended; });
  }
  store.reset();
  EXPECT_TRUE(eventually([&] { return ended.use_count() == 1; }));
  EXPECT_EQ(*ended, 10);
}

INSTANTIATE_TEST_SUITE_P(Stores, StoreContract, testing::Values("sqlite", "dynamodb"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace weir::test
