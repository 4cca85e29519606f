#include "sim/world/simulation.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "sim/world/world.hpp"

namespace weir::test {
namespace {

// Short periods fit many failovers into a run, and a short life for finished rows lets late writes recreate
// them.
constexpr LeaseOptions short_leases{.period = 2s,
                                    .scan_interval = 800ms,
                                    .checkpoint_interval = 1500ms,
                                    .drain_timeout = 5s,
                                    .audit_interval = 8s,
                                    .keep_finished = 3s};
constexpr Duration troubled_time = 20s;
constexpr Duration outage_time = 9s;
constexpr Duration recovery_limit = 120s;
constexpr std::size_t memory_limit = 256 << 10;
constexpr std::size_t max_workers = 4;
constexpr std::size_t max_open_shards = 5;

SimulationOptions service_options(std::uint64_t seed) {
  return {.max_latency = seed % 3 == 0 ? 80ms : 8ms,
          .attempt_timeout = 2s,
          .call_timeout = 20s,
          .heartbeat = 1s,
          .max_page_records = seed % 5 == 0 ? 2 : 100,
          .log_calls = false};
}

class Simulation {
 public:
  Simulation(std::uint64_t seed, const Sabotage& sabotage, std::function<void(std::string_view)> trace)
      : sabotage_{sabotage}, planned_only_{seed % 4 == 0}, world_{seed, service_options(seed)} {
    world_.checker.trace = std::move(trace);
    choose_streams();
    store_fault_percent_ = planned_only_ ? 0 : std::array{0, 3, 10, 25}[below(4)];
    if (!planned_only_ && chance(60))
      world_.kinesis.set_fault_rates(FaultRates::all(chance(50) ? 0.01 : 0.04));
  }

  Outcome run() {
    for (std::size_t count = 1 + below(3); count > 0; --count) join();
    for (const Instant end = now() + troubled_time; now() < end && violations().empty();) {
      write_records();
      if (chance(35)) planned_only_ || chance(55) ? make_planned_move() : inject_fault();
      world_.run_for(between(100ms, 700ms));
      tend_workers();
    }
    if (violations().empty()) heal_and_finish();
    tally();
    return {violations(), world_.checker.fingerprint(), std::move(seen_)};
  }

 private:
  Instant now() const { return world_.loop.now(); }
  std::size_t below(std::size_t bound) { return world_.loop.random() % bound; }
  bool chance(int percent) { return static_cast<int>(below(100)) < percent; }
  Duration between(Duration low, Duration high) { return world_.loop.random_between(low, high); }
  const std::vector<Violation>& violations() const { return world_.checker.violations(); }
  const std::string& any_stream() { return streams_[below(streams_.size())]; }
  static bool is_dynamodb(const std::string& stream) { return stream.starts_with("dynamodb:"); }

  void choose_streams() {
    fan_out_ = chance(30);
    if (!fan_out_ && chance(15)) {
      world_.kinesis.create_dynamodb_stream("items", 2);
      streams_.emplace_back("dynamodb:items");
    }
    for (const char* name : {"orders", "refunds"}) {
      if (!streams_.empty() && !chance(15)) break;
      world_.kinesis.create_stream(name, 1 + static_cast<int>(below(4)));
      streams_.emplace_back(name);
    }
  }

  void write_records() {
    for (std::size_t count = below(5); count > 0; --count) {
      const std::string& stream = any_stream();
      world_.put(stream, cat("key-", below(12)), is_dynamodb(stream) || chance(75) ? 1 : 2 + below(3));
    }
  }

  void join() {
    Worker::Setup setup{.options = {.streams = streams_, .group = "billing", .leases = short_leases},
                        .clock_offset = between(-300s, 300s),
                        .drift_per_thousand = static_cast<int>(below(41)) - 20};
    ReadOptions& reading = setup.options.reading;
    reading.max_buffer_bytes = memory_limit;
    reading.batch.max_records = 1 + below(6);
    reading.poll.idle_interval = 700ms;
    reading.fan_out = {.enabled = fan_out_, .idle_limit = 3s};
    reading.retry.max = reading.redelivery.max = 2s;
    reading.stall_after = 3s;
    if (chance(25)) setup.options.leases.period = 3s;
    if (sabotage_.wrap_store) {
      setup.wrap_store = [this](auto store) { return sabotage_.wrap_store(std::move(store), world_.table); };
    }
    Worker& worker = world_.join(std::move(setup));
    worker.store().max_latency = chance(25) ? 120ms : 10ms;
    worker.store().scan_page_rows = 1 + below(6);
    worker.store().faults = [this, &worker](const StoreCall&) { return store_fault(worker); };
    worker.handler = [this, &worker](const WorkPtr& work) { handle(worker, work); };
    worker.event_handler = [this, &worker](const ShardEvent& event) {
      if (chance(20)) worker.after(between(0s, 600ms), [hold = event.hold] {});
    };
  }

  StoreFault store_fault(const Worker& worker) {
    using enum StoreFault;
    if (outage_ && outage_->worker == &worker && outage_->kind == Outage::store)
      return chance(50) ? throttle : silence;
    if (!chance(store_fault_percent_)) return none;
    return std::array{
        throttle, lost_request, lost_reply, late_request, late_reply, repeated, silence}[below(7)];
  }

  void handle(Worker& worker, const WorkPtr& work) {
    if (sabotage_.acknowledge_on_receipt) worker.member().engine().acknowledge(work->delivery.ticket);
    if (outage_ && outage_->worker == &worker && outage_->kind == Outage::handler) {
      outage_->felt_since = std::min(outage_->felt_since, now());
      return worker.after(outage_->end - now() + 1s, [&worker, work] { worker.ack(work); });
    }
    const bool deferred = chance(25);
    if (deferred) worker.defer(work);
    worker.after(chance(50) ? 0s : between(0s, deferred ? 1500ms : 500ms), [this, &worker, work, deferred] {
      if (!planned_only_ && !healed_ && chance(8)) {
        if (!deferred && work->ids.size() > 1 && chance(50)) worker.ack_first(work, 1);
        return worker.reject(work);
      }
      worker.ack(work);
      if (chance(10)) checkpoint(worker, *work->receipt.tenure, work->delivery.ticket.tenure);
    });
  }

  void checkpoint(Worker& worker, const Checker::TenureLog& log, Tenure tenure) {
    worker.member().holdings().store(
        tenure, {}, [this, &worker, &log, due = log.acknowledged](const Result<void>& stored) {
          if (!stored || worker.may_be_overdue || log.shard->checkpointed >= due) return;
          world_.checker.violate(Promise::no_repeats, "an explicit checkpoint returned before it was stored");
        });
  }

  void make_planned_move() {
    const auto running = world_.running_workers();
    if (chance(50)) return reshard(any_stream());
    if (running.size() < max_workers && (running.size() < 2 || chance(55))) return join();
    ++seen_["stops"];
    running[below(running.size())]->stop(short_leases.drain_timeout);
  }

  void reshard(const std::string& stream) {
    const auto open = world_.kinesis.open_shards(stream);
    const std::size_t index = below(open.size());
    world_.checker.note(cat("resharding ", stream, " at ", open[index].id));
    if (is_dynamodb(stream) && (open.size() >= max_open_shards || chance(70))) {
      ++seen_["roll-overs"];
      world_.kinesis.roll_over(stream, open[index].id);
    } else if (!is_dynamodb(stream) && index + 1 < open.size() && chance(65)) {
      ++seen_["merges"];
      world_.kinesis.merge(stream, open[index].id, open[index + 1].id);
    } else if (open.size() < max_open_shards) {
      ++seen_["splits"];
      world_.kinesis.split(stream, open[index].id);
    }
  }

  void inject_fault() {
    const auto running = world_.running_workers();
    if (running.empty()) return join();
    Worker& victim = *running[below(running.size())];
    if (outage_ && outage_->worker == &victim) return;
    if (chance(30)) {
      ++seen_["crashes"];
      retire(victim);
      if (chance(70)) join();
    } else if (chance(55) || outage_ || victim.loop().frozen() || !victim.started) {
      ++seen_["pauses"];
      victim.freeze(between(200ms, 8s));
    } else {
      begin_outage(victim);
    }
  }

  void begin_outage(Worker& victim) {
    outage_ = {&victim, std::array{Outage::store, Outage::kinesis, Outage::handler}[below(3)],
               now() + outage_time};
    world_.checker.note(cat(victim.id(), " has outage ", static_cast<int>(outage_->kind)));
    victim.may_be_overdue = true;
    outage_->events = victim.events.size();
    if (outage_->kind == Outage::kinesis) victim.kinesis().set_reachable(false);
    if (outage_->kind == Outage::store || (outage_->kind == Outage::kinesis && victim.held() > 0))
      outage_->felt_since = now();
  }

  void end_outage() {
    const Outage outage = *std::exchange(outage_, std::nullopt);
    Worker& victim = *outage.worker;
    victim.kinesis().set_reachable(true);
    const bool kept_its_shards = victim.events.size() == outage.events || outage.kind == Outage::store;
    if (!victim.running() || !kept_its_shards || outage.felt_since > now() - outage_time + 1s) return;
    if (outage.kind == Outage::kinesis && victim.counters().lapses > 0) return;
    ++seen_["stalls checked"];
    if (victim.member().health().healthy()) {
      world_.checker.violate(Promise::no_silent_stall,
                             cat(victim.id(), " calls itself healthy in an outage"));
    }
  }

  void tend_workers() {
    if (outage_ && now() >= outage_->end) end_outage();
    for (Worker& worker : world_.workers) {
      if (worker.exited() || (outage_ && outage_->worker == &worker)) continue;
      // One that cannot reach its services as it starts is meant to give up.
      if (worker.failure && (worker.started || planned_only_ || !worker.failure->retryable())) {
        world_.checker.violate(Promise::progress, cat(worker.id(), " failed: ", worker.failure->what()));
      }
      if (worker.stopped) {
        check_stop(worker);
        retire(worker);
      } else if (chance(15) && worker.member().engine().statistics().memory_bytes > 2 * memory_limit) {
        world_.checker.violate(Promise::bounded_memory, cat(worker.id(), " is past its memory budget"));
      }
    }
  }

  void check_stop(Worker& worker) {
    if (planned_only_ && !worker.member().stop_report().clean()) {
      world_.checker.violate(Promise::no_repeats, cat(worker.id(), " did not stop cleanly"));
    }
  }

  void retire(Worker& worker) {
    const GroupCounters counters = worker.counters();
    seen_["leases taken"] += counters.leases_taken;
    seen_["leases lost"] += counters.leases_lost;
    seen_["lapses"] += counters.lapses;
    seen_["handovers"] += worker.count(ShardEvent::Kind::revoked);
    worker.kill();
  }

  // Every open shard is held by a running worker, the rest are finished, and the counts are even.
  bool is_settled() {
    std::map<std::string, std::size_t> counts;
    for (Worker* worker : world_.running_workers()) counts[worker->id()] = 0;
    std::size_t open = 0;
    for (const std::string& stream : streams_) open += world_.kinesis.open_shards(stream).size();
    for (const auto& [key, row] : world_.table.rows) {
      if (row.checkpoint == "SHARD_END") continue;
      if (!row.checkpoint_owner.empty() || !counts.contains(row.owner) || open-- == 0) return false;
      ++counts[row.owner];
    }
    const auto [least, most] = std::ranges::minmax(counts | std::views::values);
    return open == 0 && most - least <= 1 &&
           std::ranges::all_of(world_.running_workers(), [&](Worker* worker) {
             return worker->started && worker->held() == counts[worker->id()] && worker->member().ready();
           });
  }

  // Returns whether the condition came to hold.
  bool require(std::string_view what, const std::function<bool()>& condition) {
    for (const Instant end = now() + recovery_limit; now() < end && violations().empty();
         world_.run_for(500ms)) {
      tend_workers();
      if (condition()) return true;
    }
    if (violations().empty()) world_.checker.violate(Promise::progress, cat("the group never ", what));
    return false;
  }

  void heal_and_finish() {
    world_.checker.note("the faults stop");
    healed_ = true;
    store_fault_percent_ = 0;
    world_.kinesis.clear_faults();
    const auto recovered = [this] {
      if (world_.running_workers().empty()) join();
      return !outage_ && world_.checker.all_checkpointed() && is_settled();
    };
    if (!require("finished its work and settled", recovered)) return;

    // Calls that were late may still land, so the quiet spell is allowed to start again.
    Instant quiet_since = now();
    std::size_t events = 0;
    const auto quiet = [&] {
      std::size_t total = 0;
      for (const Worker& worker : world_.workers) total += worker.events.size();
      if (std::exchange(events, total) != total || !recovered()) quiet_since = now();
      return now() - quiet_since >= 2s;
    };
    if (!require("stopped moving shards", quiet)) return;
    for (Worker* worker : world_.running_workers()) worker->stop(short_leases.drain_timeout);
    require("stopped", [this] { return std::ranges::all_of(world_.workers, &Worker::exited); });
  }

  void tally() {
    const Checker& checker = world_.checker;
    seen_["records"] = checker.acknowledged();
    seen_["repeats"] = checker.repeats();
    seen_["rows removed"] = checker.removed_rows();
    seen_["rows recreated"] = checker.recreated_rows();
    if (!planned_only_ || !violations().empty()) return;
    if (checker.repeats() > 0 || seen_["leases lost"] > 0) {
      world_.checker.violate(Promise::no_repeats, "planned moves repeated a record or lost a lease");
    }
    for (const auto& [key, row] : world_.table.rows) {
      if (!row.holder().empty())
        world_.checker.violate(Promise::progress, cat(key, " is held after every stop"));
    }
  }

  // One worker's long trouble, which its health must show by the end.
  struct Outage {
    enum Kind { store, kinesis, handler };
    Worker* worker = nullptr;
    Kind kind = store;
    Instant end;
    Instant felt_since = Instant::max();
    std::size_t events = 0;
  };

  const Sabotage& sabotage_;
  const bool planned_only_;
  std::vector<std::string> streams_;
  bool fan_out_ = false;
  bool healed_ = false;
  int store_fault_percent_ = 0;
  std::optional<Outage> outage_;
  std::map<std::string_view, std::size_t> seen_;
  World world_;
};

}  // namespace

Outcome simulate(std::uint64_t seed, const Sabotage& sabotage, std::function<void(std::string_view)> trace) {
  return Simulation{seed, sabotage, std::move(trace)}.run();
}

}  // namespace weir::test
