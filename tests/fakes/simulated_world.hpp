#pragma once

#include <map>
#include <memory>
#include <vector>

#include "fakes/simulated_kinesis.hpp"
#include "model/script.hpp"
#include "model/service.hpp"

// What the files of SimulatedKinesis share.
namespace weir::test {

// One client's end of the network.
struct Link : std::enable_shared_from_this<Link> {
  Link(Loop& client_loop, int number) : loop{&client_loop}, id{number} {}

  // Runs the task on the client's loop, unless the client is gone or has stopped by then.
  void deliver(const std::stop_token& stop, Task task);

  Loop* loop;  // Null once the client is gone.
  int id;
  bool reachable = true;
};

// A copy of records that has yet to pass the gate.
class PendingPage {
 public:
  PendingPage(const model::Slice& slice, std::string next, bool dynamodb);
  // Waits for room, unpacks, and hands the page over on the client's loop.
  void admit(const std::shared_ptr<Link>& link, MemoryGate* gate, const UnpackOptions& unpack,
             const std::stop_token& stop, std::move_only_function<void(Page)> receive) &&;

 private:
  struct Storage {
    std::string bytes;
    std::vector<Record> records;
    std::unique_ptr<Reservation> reservation;
  };

  std::size_t memory_bytes() const;
  Page finish(const UnpackOptions& unpack, std::unique_ptr<Reservation> reservation);

  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
  Page page_;
};

class SimulatedSubscription {
 public:
  virtual ~SimulatedSubscription() = default;
  virtual int client() const = 0;
  virtual void clock_moved() = 0;
};

struct SimulatedKinesis::World : std::enable_shared_from_this<World> {
  // Does the call's work at the service, and fills in what the log keeps of it.
  using Serve = std::function<Result<void>(const Fault*, SimulatedCall&)>;

  World(Loop& shared_loop, const SimulationOptions& settings);

  Timestamp now() const;
  Duration latency() { return loop.random_between(options.min_latency, options.max_latency); }
  bool chance(double rate);
  // These take every name that a stream answers to.
  std::shared_ptr<model::Stream> stream(std::string_view name);  // Throws.
  Result<std::shared_ptr<model::Stream>> find_usable(std::string_view name);
  static std::string name_of(std::string_view stream);

  // One request and its reply, with latency, faults and a deadline. `done` runs on the shared loop.
  void attempt(const std::shared_ptr<Link>& link, model::CallTarget target, Serve serve, Callback<void> done);
  void subscribe(const std::shared_ptr<Link>& link, SubscribeRequest request, const std::stop_token& stop,
                 std::function<void(Page)> on_page, Callback<void> ended);

  Loop& loop;
  SimulationOptions options;
  model::Service service;
  model::FaultScript script;
  FaultRates rates;
  model::CallCounter counter;
  std::vector<SimulatedCall> calls;
  Instant clock_origin;
  int clients = 0;
  std::map<std::uint64_t, std::shared_ptr<SimulatedSubscription>> subscriptions;
  std::uint64_t last_subscription = 0;
};

using World = SimulatedKinesis::World;

// The start as the service is asked for it: a position inside an aggregate starts at that aggregate.
Result<Position> position_on_wire(Position from);
Error network_error(ErrorCode code, const model::CallTarget& target);

}  // namespace weir::test
