#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/loop.hpp"
#include "weir/lease_store.hpp"

namespace weir::test {

// A lease table on the virtual clock, which counts what DynamoDB would charge for.
struct MemoryTable {
  // `before` is null for a new row, and `after` for a removed one.
  using Watcher = std::function<void(const std::string& writer, const Lease* before, const Lease* after)>;

  std::map<std::string, Lease> rows;
  std::optional<LeaseScan::KclLeader> kcl_leader;
  bool kcl3 = false;
  Watcher watcher;

  std::uint64_t read_units = 0;
  std::uint64_t write_units = 0;
  std::uint64_t changes = 0;

  // These return whether the condition held.
  bool write(const std::string& writer, const LeaseWrite& write);
  bool remove(const std::string& writer, const std::string& key, const LeaseCondition& condition);
};

// The size of the row as a DynamoDB item.
std::size_t item_bytes(const Lease& row);

enum class StoreFault {
  none,
  throttle,
  denied,
  lost_request,
  lost_reply,
  late_request,  // It takes effect seconds later, and gets no reply.
  late_reply,
  repeated,  // It is applied twice, and both replies come.
  silence,
};

struct StoreCall {
  enum class Kind { open, scan, get, write, remove };
  Kind kind = Kind::open;
  const LeaseWrite* write = nullptr;
};

// One worker's connection to a MemoryTable. A scan reads the rows a few at a time, so it is no snapshot.
class MemoryStore final : public LeaseStore {
 public:
  MemoryStore(Loop& world, MemoryTable& table) : world_{world}, table_{table} {}

  std::string writer;                                  // Who its changes are put down to.
  std::function<StoreFault(const StoreCall&)> faults;  // Asked for each call.
  Duration max_latency = 5ms;
  Duration lateness = 6s;
  std::size_t scan_page_rows = 1000;

  std::string name() const override { return "memory"; }
  void open(const std::string& group, bool create, std::stop_token, Done done) override;
  void scan(std::stop_token, Scanned done) override;
  void get(const std::string& key, std::stop_token, Found done) override;
  void write(LeaseWrite write, std::stop_token, Done done) override;
  void remove(const std::string& key, LeaseCondition condition, std::stop_token, Done done) override;

 private:
  using Reply = std::function<void()>;
  using Effect = std::function<void(std::function<void(Reply)> answer)>;

  void call(const StoreCall& what, Effect effect, const Done& refuse);
  Duration latency() { return world_.random_between(1ms, max_latency); }

  Loop& world_;
  MemoryTable& table_;
};

}  // namespace weir::test
