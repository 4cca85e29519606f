// The test's own view of the simulated service.
#include "fakes/simulated_kinesis.hpp"

#include "base/text.hpp"
#include "fakes/simulated_world.hpp"
#include "model/refusal.hpp"

namespace weir::test {

using std::chrono::floor;
using std::chrono::milliseconds;

World::World(Loop& shared_loop, const SimulationOptions& settings)
    : loop{shared_loop},
      options{settings},
      service{{.quotas = settings.quotas,
               .transition_time = floor<milliseconds>(settings.transition_time),
               .heartbeat = floor<milliseconds>(settings.heartbeat),
               .max_page_records = static_cast<std::size_t>(settings.max_page_records)}},
      clock_origin{shared_loop.now()} {}

Timestamp World::now() const {
  constexpr Timestamp start{1'800'000'000s};
  return start + floor<milliseconds>(loop.now() - clock_origin);
}

std::string World::name_of(std::string_view stream) {
  for (const std::string_view marker : {":table/", "dynamodb:"}) {
    const std::size_t found = stream.find(marker);
    if (found == std::string_view::npos) continue;
    stream.remove_prefix(found + marker.size());
    return std::string{stream.substr(0, stream.find('/'))};
  }
  return std::string{model::stream_name_of(stream)};
}

std::shared_ptr<model::Stream> World::stream(std::string_view name) {
  return value_or_throw(service.find(name_of(name), now()));
}

Result<std::shared_ptr<model::Stream>> World::find_usable(std::string_view name) {
  return service.find_usable(name_of(name), now());
}

SimulatedKinesis::SimulatedKinesis(Loop& loop, const SimulationOptions& options)
    : world_{std::make_shared<World>(loop, options)} {}

SimulatedKinesis::~SimulatedKinesis() { world_->subscriptions.clear(); }

void SimulatedKinesis::script(const Fault& fault) {
  Fault named = fault;
  named.stream = World::name_of(fault.stream);
  world_->script.add(named);
}

void SimulatedKinesis::clear_faults() {
  world_->script.clear();
  world_->rates = {};
}

void SimulatedKinesis::set_fault_rates(const FaultRates& rates) { world_->rates = rates; }

Timestamp SimulatedKinesis::now() const { return world_->now(); }

void SimulatedKinesis::advance_clock(Duration by) {
  world_->clock_origin -= by;
  for (const auto& [serial, subscription] : world_->subscriptions) subscription->clock_moved();
}

std::string SimulatedKinesis::create_stream(const std::string& name, int shards) {
  return create_stream(name, StreamSettings{.shards = shards});
}

std::string SimulatedKinesis::create_stream(const std::string& name, const StreamSettings& settings) {
  return model::create_directly(world_->service, name, settings, now())->info.arn;
}

std::string SimulatedKinesis::create_dynamodb_stream(const std::string& table, int shards) {
  const auto stream = model::create_directly(world_->service, table, {.shards = shards}, now());
  stream->info.dynamodb = true;
  stream->info.arn = cat("arn:aws:dynamodb:us-east-1:", model::account_id, ":table/", table, "/stream/",
                         to_iso8601(stream->info.created));
  return stream->info.arn;
}

void SimulatedKinesis::delete_stream(const std::string& stream) {
  world_->service.erase(*world_->stream(stream));
}

void SimulatedKinesis::disable_stream(const std::string& stream) { world_->stream(stream)->disable(); }

void SimulatedKinesis::set_service_placement(const std::string& stream, bool enabled) {
  world_->stream(stream)->info.service_placement = enabled;
}

std::vector<std::string> SimulatedKinesis::split(const std::string& stream, const std::string& shard_id,
                                                 std::optional<HashKey> at) {
  return value_or_throw(world_->stream(stream)->split(shard_id, at));
}

std::string SimulatedKinesis::merge(const std::string& stream, const std::string& shard_id,
                                    const std::string& adjacent_id) {
  return value_or_throw(world_->stream(stream)->merge(shard_id, adjacent_id));
}

std::string SimulatedKinesis::roll_over(const std::string& stream, const std::string& shard_id) {
  return value_or_throw(world_->stream(stream)->roll_over(shard_id));
}

std::vector<std::string> SimulatedKinesis::scale(const std::string& stream, int shards) {
  world_->stream(stream)->scale(shards);
  std::vector<std::string> ids;
  for (Shard& shard : open_shards(stream)) ids.push_back(std::move(shard.id));
  return ids;
}

std::vector<Shard> SimulatedKinesis::shards(const std::string& stream) const {
  return world_->stream(stream)->list();
}

std::vector<Shard> SimulatedKinesis::open_shards(const std::string& stream) const {
  return world_->stream(stream)->open_shards();
}

std::vector<StreamConsumer> SimulatedKinesis::consumers(const std::string& stream) const {
  std::vector<StreamConsumer> all;
  const auto found = world_->stream(stream);
  for (const auto& consumer : found->consumers) all.push_back(consumer->info);
  return all;
}

std::size_t SimulatedKinesis::open_subscriptions() const { return world_->subscriptions.size(); }

LocalRecord SimulatedKinesis::put(const std::string& stream, std::string_view partition_key,
                                  std::string_view data, std::optional<HashKey> explicit_hash_key) {
  return model::put_directly(world_->service, *world_->stream(stream),
                             {data, partition_key, explicit_hash_key});
}

std::vector<LocalRecord> SimulatedKinesis::records(const std::string& stream,
                                                   const std::string& shard_id) const {
  return model::read_directly(*world_->stream(stream), shard_id);
}

const std::vector<SimulatedCall>& SimulatedKinesis::calls() const { return world_->calls; }

CallCounts SimulatedKinesis::counts(const std::string& operation) const {
  return world_->counter.total(operation);
}

}  // namespace weir::test
