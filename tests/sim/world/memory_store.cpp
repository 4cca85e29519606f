#include "sim/world/memory_store.hpp"

namespace weir::test {
namespace {

std::size_t units(std::size_t bytes, std::size_t unit) {
  return std::max<std::size_t>(1, (bytes + unit - 1) / unit);
}

std::optional<Error> outcome(bool held) {
  if (held) return std::nullopt;
  return Error{ErrorCode::condition_failed, "the condition does not hold"};
}

struct PagedScan {
  Loop& world;
  MemoryTable& table;
  std::size_t page_rows;
  Duration max_gap;
  std::function<void(LeaseScan)> done;
  LeaseScan result;

  void operator()() {
    auto row = result.leases.empty() ? table.rows.begin() : table.rows.upper_bound(result.leases.back().key);
    result.leases.reserve(table.rows.size());
    for (std::size_t count = 0; count < page_rows && row != table.rows.end(); ++count, ++row) {
      result.leases.push_back(row->second);
      result.billed_bytes += item_bytes(row->second);
    }
    if (row != table.rows.end()) {
      Loop& loop = world;
      const Instant next = loop.now() + loop.random_between(1ms, max_gap);
      loop.schedule(next, std::move(*this));
      return;
    }
    table.read_units += units(result.billed_bytes, 4096);
    result.kcl_leader = table.kcl_leader;
    result.kcl3 = table.kcl3;
    done(std::move(result));
  }
};

}  // namespace

// DynamoDB counts each attribute's name, the bytes of a string, and about a byte for two digits of a number.
std::size_t item_bytes(const Lease& row) {
  const auto text = [](std::string_view name, std::size_t size) {
    return size == 0 ? 0 : name.size() + size;
  };
  const auto number = [](std::string_view name, bool present) { return present ? name.size() + 8 : 0; };
  const auto set = [&](std::string_view name, const std::vector<std::string>& ids) {
    return text(name, ids.empty() ? 0 : ids.size() * (ids.front().size() + 1));
  };
  return text("leaseKey", row.key.size()) + text("leaseOwner", row.owner.size()) +
         text("checkpointOwner", row.checkpoint_owner.size()) + number("leaseCounter", true) +
         number("ownerSwitchesSinceCheckpoint", true) + text("checkpoint", row.checkpoint.size()) +
         number("checkpointSubSequenceNumber", true) + set("parentShardId", row.parents) +
         set("childShardIds", row.children) + text("startingHashKey", row.range ? 39 : 0) +
         text("endingHashKey", row.range ? 39 : 0) + text("streamName", row.stream_name.size()) +
         text("shardId", row.shard_id.size()) + text("weirGroup", row.group.size()) +
         text("weirStream", row.stream_identity.size()) + number("weirLeaseMs", row.period.has_value()) +
         number("weirStart", row.start_time.has_value()) +
         number("weirReadThrough", row.read_through.has_value()) + number("weirKcl", row.beside_kcl);
}

bool MemoryTable::write(const std::string& writer, const LeaseWrite& write) {
  const auto found = rows.find(write.lease.key);
  write_units += units(item_bytes(found == rows.end() ? write.lease : found->second), 1024);
  if (write.condition ? found == rows.end() || !write.condition->holds_for(found->second)
                      : found != rows.end()) {
    return false;
  }
  ++changes;
  if (!write.condition) {
    const Lease& created = rows.emplace(write.lease.key, write.lease).first->second;
    if (watcher) watcher(writer, nullptr, &created);
    return true;
  }
  const Lease before = found->second;
  write.apply_to(found->second);
  if (watcher) watcher(writer, &before, &found->second);
  return true;
}

bool MemoryTable::remove(const std::string& writer, const std::string& key, const LeaseCondition& condition) {
  ++write_units;
  const auto found = rows.find(key);
  if (found == rows.end() || !condition.holds_for(found->second)) return false;
  ++changes;
  const auto removed = rows.extract(found);
  if (watcher) watcher(writer, &removed.mapped(), nullptr);
  return true;
}

// Nothing that is scheduled here refers to the store, since a request outlives the worker that sent it.
void MemoryStore::call(const StoreCall& what, Effect effect, const Done& refuse) {
  const auto later = [&world = world_](Duration delay, Task task) {
    world.schedule(world.now() + delay, std::move(task));
  };
  const auto refuse_with = [&](ErrorCode code, bool may_have_applied) {
    later(latency() * 3,
          [=] { refuse(Error{code, "a simulated fault", {.may_have_applied = may_have_applied}}); });
  };
  const auto apply = [&](Duration there, std::optional<Duration> back) {
    later(there, [=] {
      effect([=](Reply reply) {
        if (back) later(*back, std::move(reply));
      });
    });
  };
  switch (faults ? faults(what) : StoreFault::none) {
    case StoreFault::none:
      return apply(latency(), latency());
    case StoreFault::throttle:
      return refuse_with(ErrorCode::throttled, false);
    case StoreFault::denied:
      return refuse_with(ErrorCode::access_denied, false);
    case StoreFault::lost_request:
      return refuse_with(ErrorCode::network, true);
    case StoreFault::lost_reply:
      apply(latency(), std::nullopt);
      return refuse_with(ErrorCode::network, true);
    case StoreFault::late_request:
      apply(world_.random_between(lateness / 10, lateness), std::nullopt);
      return refuse_with(ErrorCode::network, true);
    case StoreFault::late_reply:
      return apply(latency(), world_.random_between(lateness / 10, lateness));
    case StoreFault::repeated:
      apply(latency(), latency());
      return apply(latency(), latency());
    case StoreFault::silence:
      if (what.kind == StoreCall::Kind::open) refuse_with(ErrorCode::timeout, true);
      return;
  }
}

void MemoryStore::open(const std::string&, bool, std::stop_token, Done done) {
  call({StoreCall::Kind::open}, [done](const auto& answer) { answer([done] { done({}); }); }, done);
}

void MemoryStore::scan(std::stop_token, Scanned done) {
  const auto effect = [&world = world_, &table = table_, rows = scan_page_rows, gap = max_latency,
                       done](const auto& answer) {
    PagedScan{world, table, rows, gap, [=](LeaseScan result) {
                answer([done, result = std::move(result)]() mutable { done({}, std::move(result)); });
              }}();
  };
  call({StoreCall::Kind::scan}, effect, [done](std::optional<Error> error) { done(std::move(error), {}); });
}

void MemoryStore::get(const std::string& key, std::stop_token, Found done) {
  const auto effect = [&table = table_, key, done](const auto& answer) {
    ++table.read_units;
    const auto found = table.rows.find(key);
    answer([done, row = found == table.rows.end() ? std::nullopt : std::optional{found->second}] {
      done({}, row);
    });
  };
  call({StoreCall::Kind::get}, effect, [done](std::optional<Error> error) { done(std::move(error), {}); });
}

void MemoryStore::write(LeaseWrite write, std::stop_token, Done done) {
  const auto held = std::make_shared<const LeaseWrite>(std::move(write));
  const auto effect = [&table = table_, who = writer, held, done](const auto& answer) {
    answer([done, applied = table.write(who, *held)] { done(outcome(applied)); });
  };
  call({StoreCall::Kind::write, held.get()}, effect, done);
}

void MemoryStore::remove(const std::string& key, LeaseCondition condition, std::stop_token, Done done) {
  const auto effect = [&table = table_, who = writer, key, condition = std::move(condition),
                       done](const auto& answer) {
    answer([done, applied = table.remove(who, key, condition)] { done(outcome(applied)); });
  };
  call({StoreCall::Kind::remove}, effect, done);
}

}  // namespace weir::test
