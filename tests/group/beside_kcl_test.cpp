#include "group/fixture.hpp"

namespace weir::test {
namespace {

// The lease side of a KCL worker, by its documented rules. It reads no records.
class KclWorker {
 public:
  KclWorker(World& world, int version) : world_{world}, version_{version} {
    world_.table.kcl3 = version == 3;
    renew();
    look_for_leases();
  }

  std::size_t held() const { return mine_.size(); }
  void kill() { renewal_.cancel(), taker_.cancel(); }

  int steals = 0;
  int expiries = 0;  // Rows of others that it found unrenewed.
  int losses = 0;
  int handovers = 0;

 private:
  void renew() {
    renewal_.after(3308ms, [this] { renew(); });
    if (version_ == 3) world_.table.kcl_leader = {id_, cat(world_.loop.now().time_since_epoch() / 30s)};
    for (const auto& [key, counter] : std::exchange(mine_, {})) {
      Lease& row = world_.table.rows.at(key);
      if (row.counter != counter) {
        ++losses;
      } else if (version_ == 3 && row.checkpoint_owner == id_) {
        ++handovers;
        row.checkpoint_owner.clear();
        ++row.counter;
      } else {
        EXPECT_EQ(row.checkpoint_owner, "");
        mine_[key] = ++row.counter;
      }
    }
  }

  void look_for_leases() {
    taker_.after(20050ms, [this] { look_for_leases(); });
    std::map<std::string, std::vector<Lease*>> by_owner{{id_, {}}};
    std::vector<Lease*> free;
    for (auto& [key, row] : world_.table.rows) {
      const bool unrenewed = std::exchange(seen_[key], row.counter) == row.counter && !row.owner.empty();
      expiries += unrenewed ? 1 : 0;
      (unrenewed || row.owner.empty() ? free : by_owner[row.owner]).push_back(&row);
    }
    const std::size_t target = (world_.table.rows.size() + by_owner.size() - 1) / by_owner.size();
    for (Lease* row : free) {
      if (version_ == 3 || held() < target) take(*row);
    }
    const auto fullest =
        std::ranges::max_element(by_owner, {}, [](const auto& owner) { return owner.second.size(); });
    if (version_ == 3 || !free.empty() || held() >= target) return;
    if (fullest->second.size() > target || (fullest->second.size() == target && held() + 1 < target)) {
      ++steals;
      take(*fullest->second.back());
    }
  }

  void take(Lease& row) {
    row.owner = id_;
    mine_[row.key] = ++row.counter;
  }

  World& world_;
  const int version_;
  const std::string id_ = "10.0.0.7:kcl";
  std::map<std::string, std::int64_t> mine_;
  std::map<std::string, std::int64_t> seen_;
  Timer renewal_{world_.loop};
  Timer taker_{world_.loop};
};

class BesideKcl : public GroupTest {
 protected:
  void SetUp() override {
    create(8);
    options.reading.poll.idle_interval = 10s;
  }

  void make_kcl_table() {
    for (const Shard& listed : world.kinesis.shards("orders")) {
      world.table.rows[listed.id] = {.key = listed.id, .checkpoint = "TRIM_HORIZON", .range = listed.range};
    }
  }
};

TEST_F(BesideKcl, TakesAnEvenShareFromVersion2AndThenNothingMoves) {
  make_kcl_table();
  KclWorker kcl{world, 2};
  Worker& worker = join();
  world.run_for(5min);
  EXPECT_EQ(worker.held(), 4U);
  EXPECT_EQ(worker.events.size(), 4U);
  EXPECT_EQ(kcl.losses, 4);
  EXPECT_EQ(kcl.steals + kcl.expiries, 0);
}

TEST_F(BesideKcl, YieldsToAVersion2WorkerThatComesLater) {
  Worker& worker = join_and_start();
  EXPECT_FALSE(worker.member().statistics().group.beside_kcl);
  KclWorker kcl{world, 2};
  world.run_for(5min);
  EXPECT_EQ(worker.held(), 4U);
  EXPECT_EQ(kcl.steals, 4);
  EXPECT_EQ(kcl.losses + kcl.expiries, 0);
}

TEST_F(BesideKcl, WaitsForItsFailoverTimeBeforeTakingOver) {
  make_kcl_table();
  options.leases.kcl_failover = 30s;
  KclWorker kcl{world, 2};
  Worker& worker = join();
  world.run_for(20s);
  kcl.kill();
  world.run_for(26s);
  EXPECT_EQ(worker.held(), 4U);
  world.run_for(7s);
  EXPECT_EQ(worker.held(), 8U);
}

TEST_F(BesideKcl, AsksVersion3ForAHandover) {
  make_kcl_table();
  KclWorker kcl{world, 3};
  Worker& worker = join();
  world.run_for(5min);
  EXPECT_EQ(worker.held(), 4U);
  EXPECT_EQ(kcl.handovers, 4);
  EXPECT_EQ(kcl.losses + kcl.expiries, 0);
}

TEST_F(BesideKcl, FreesAShareForAVersion3LeaderThatHasNone) {
  Worker& worker = join_and_start();
  KclWorker kcl{world, 3};
  world.run_for(5min);
  EXPECT_EQ(worker.held(), 4U);
  EXPECT_EQ(kcl.held(), 4U);
  EXPECT_EQ(worker.count(Event::released), 4U);
  EXPECT_EQ(worker.count(Event::lost), 0U);
}

TEST_F(BesideKcl, IgnoresTheRowOfALeaderThatIsDead) {
  make_kcl_table();
  world.table.kcl_leader = {"10.0.0.7:kcl", "unchanging"};
  Worker& worker = join_and_start();
  EXPECT_EQ(worker.held(), 8U);
}

TEST_F(BesideKcl, KeepsItsPaceAcrossRestartsUntilToldThatItIsGone) {
  make_kcl_table();
  const auto writes_in_a_minute = [&] {
    Worker& worker = join_and_start();
    world.run_for(60s);
    stop(worker);
    return worker.counters().store_writes;
  };
  EXPECT_GE(writes_in_a_minute(), 8U * 18);
  EXPECT_GE(writes_in_a_minute(), 8U * 18);
  options.leases.kcl = KclPresence::gone;
  EXPECT_LE(writes_in_a_minute(), 65U);
  options.leases.kcl = KclPresence::detect;
  EXPECT_LE(writes_in_a_minute(), 65U);
}

}  // namespace
}  // namespace weir::test
