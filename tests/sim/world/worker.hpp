#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fakes/simulated_kinesis.hpp"
#include "group/member.hpp"
#include "sim/world/checker.hpp"
#include "sim/world/memory_store.hpp"
#include "sim/world/worker_loop.hpp"

namespace weir::test {

// A batch in the hands of a simulated application.
struct Work {
  Delivery delivery;
  Checker::Receipt receipt;
  std::vector<Checker::RecordId> ids;
};
using WorkPtr = std::shared_ptr<Work>;

// A process with the real group and reader code in it, and an application that the test supplies.
class Worker final : private group::MemberListener {
 public:
  struct Setup {
    ConsumerOptions options;
    Duration clock_offset{};
    int drift_per_thousand = 0;
    // Puts another store between the worker and its connection.
    std::function<std::shared_ptr<LeaseStore>(std::shared_ptr<LeaseStore>)> wrap_store;
  };

  Worker(Loop& world, SimulatedKinesis& kinesis, MemoryTable& table, Checker& checker, Setup setup);
  ~Worker() override { kill(); }

  std::function<void(const WorkPtr&)> handler;  // By default it acknowledges at once.
  std::function<void(const ShardEvent&)> event_handler;

  void ack(const WorkPtr& work);
  void ack_first(const WorkPtr& work, std::size_t count);
  void defer(const WorkPtr& work);
  void reject(const WorkPtr& work);
  // Runs a task in this process, so not while it is frozen nor once it is killed.
  void after(Duration delay, Task task) { loop_->schedule(loop_->now() + delay, std::move(task)); }

  void stop(Duration timeout = 25s);
  void freeze(Duration span);
  void kill();

  group::Member& member() { return *member_; }
  MemoryStore& store() { return *store_; }
  SimulatedClient& kinesis() { return *kinesis_; }
  WorkerLoop& loop() { return *loop_; }
  const std::string& id() const { return id_; }
  std::size_t held() { return member_ ? member_->holdings().size() : 0; }
  GroupCounters counters() { return member_->counters(); }
  std::size_t count(ShardEvent::Kind kind) const;
  bool exited() const { return !member_; }
  bool running() const { return member_ && !stopping_ && !failure; }

  // What has happened to it.
  std::vector<Checker::RecordId> delivered;
  std::vector<ShardEvent> events;  // Without their holds.
  std::vector<std::string> warnings;
  std::optional<Error> failure;
  bool started = false;
  bool finished = false;
  bool stopped = false;
  bool may_be_overdue = false;  // Whether a drain of its own may miss the deadline.

 private:
  void on_started() override { started = true; }
  void on_batch_ready() override;
  void on_event(ShardEvent event) override;
  void on_finished() override { finished = true; }
  void on_failure(const Error& error) override { failure = error; }
  void on_stopped() override { stopped = true; }
  void take_batches();

  Checker& checker_;
  const std::shared_ptr<WorkerLoop> loop_;
  const std::shared_ptr<MemoryStore> store_;
  std::unique_ptr<SimulatedClient> kinesis_;
  std::optional<group::Member> member_;
  std::string id_;
  bool stopping_ = false;
};

}  // namespace weir::test
