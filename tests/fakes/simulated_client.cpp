// The calls of StreamApi, each as work for the model.
#include <algorithm>

#include "base/backoff.hpp"
#include "base/text.hpp"
#include "fakes/simulated_world.hpp"
#include "model/refusal.hpp"

namespace weir::test {
namespace {

using StreamPointer = std::shared_ptr<model::Stream>;

// A call that tries again until its deadline.
struct Retrying {
  std::shared_ptr<World> world;
  std::shared_ptr<Link> link;
  model::CallTarget target;
  std::stop_token stop;
  World::Serve serve;
  Callback<void> done;
  Instant deadline;
  Backoff backoff{50ms, 5s};
};

void attempt(const std::shared_ptr<Retrying>& call) {
  if (call->link->loop == nullptr || call->stop.stop_requested()) return;
  call->world->attempt(call->link, call->target, call->serve, [call](const Result<void>& result) {
    if (result || !result.error().retryable()) return call->done(result);
    Loop& loop = call->world->loop;
    const Instant again = loop.now() + call->backoff.next(loop.random());
    if (again >= call->deadline) return call->done(result);
    loop.schedule(again, [call] { attempt(call); });
  });
}

// The ways in which a listing can lag behind the last reshard.
std::vector<Shard> list_shards(World& world, const model::Stream& stream, const ShardQuery& query,
                               bool stale) {
  const model::ShardFilter filter{.time = query.open_only ? Timestamp::max() : Timestamp{}};
  const auto list = [&](bool before) { return stream.list(filter, query.after_shard_id, SIZE_MAX, before); };
  if (stale) return list(true);
  if (!world.chance(world.rates.stale_listing)) return list(false);

  std::vector<Shard> old = list(true), current = list(false);
  if (old.empty() || current.empty() || old.back().id == current.back().id) return current;
  switch (world.loop.random() % 3) {
    case 0:
      return old;
    case 1:
      current.pop_back();
      return current;
    default:
      const std::string last_old = old.back().id;
      std::ranges::copy_if(current, std::back_inserter(old),
                           [&](const Shard& shard) { return shard.id > last_old; });
      return old;
  }
}

struct OwnedEntry {
  std::string data;
  std::string partition_key;
  std::optional<HashKey> explicit_hash_key;
};

Result<std::vector<PutOutcome>> put(World& world, model::Stream& stream, const std::vector<OwnedEntry>& owned,
                                    const Fault* fault, SimulatedCall& call) {
  std::vector<PutEntry> entries;
  entries.reserve(owned.size());
  for (const OwnedEntry& entry : owned)
    entries.push_back({entry.data, entry.partition_key, entry.explicit_hash_key});
  const bool scripted = fault != nullptr && fault->kind == Fault::Kind::partial_put;
  const auto receipts = world.service.put(stream, entries, [&](std::size_t place, std::string_view shard) {
    return scripted ? model::fails_entry(*fault, place, shard) : world.chance(world.rates.failed_entry);
  });
  if (!receipts) return std::unexpected{receipts.error()};

  std::vector<PutOutcome> outcomes;
  for (const auto& [outcome, shard, ordinal] : *receipts) {
    if (outcome == model::Receipt::Outcome::stored) {
      ++call.records;
      call.bytes += entries[outcomes.size()].data.size() + entries[outcomes.size()].partition_key.size();
      outcomes.push_back({shard->info.id, shard->numbers.text(ordinal)});
      continue;
    }
    Error error = model::shard_rate_exceeded(stream.info.name, shard->info.id).error();
    if (outcome == model::Receipt::Outcome::injected && (scripted || world.chance(0.5))) {
      error = model::error_of(scripted ? *fault : Fault{.kind = Fault::Kind::error}, {"PutRecords"});
    }
    world.counter.of("PutRecords").throttled_records += error.code() == ErrorCode::throttled;
    outcomes.push_back({.error = std::move(error)});
  }
  return outcomes;
}

class Api final : public SimulatedClient {
 public:
  Api(std::shared_ptr<World> world, Loop& loop)
      : world_{std::move(world)}, link_{std::make_shared<Link>(loop, ++world_->clients)} {}

  ~Api() override {
    link_->loop = nullptr;
    std::erase_if(world_->subscriptions, [&](const auto& entry) { return entry.second->client() == id(); });
  }

  int id() const override { return link_->id; }
  void set_reachable(bool reachable) override { link_->reachable = reachable; }

  void describe(const std::string& stream, std::stop_token stop, Callback<StreamInfo> done) override {
    retry({"DescribeStreamSummary", World::name_of(stream)}, stop, std::move(done),
          [name = World::name_of(stream)](World& world, const Fault*, SimulatedCall&) {
            return world.service.find(name, world.now()).transform(&model::Stream::describe);
          });
  }

  void list_shards(const std::string& stream, const ShardQuery& query, std::stop_token stop,
                   Callback<std::vector<Shard>> done) override {
    retry({"ListShards", World::name_of(stream)}, stop, std::move(done),
          [stream, query](World& world, const Fault* fault, SimulatedCall&) {
            return world.find_usable(stream).transform([&](const StreamPointer& found) {
              const bool stale = fault != nullptr && fault->kind == Fault::Kind::stale_listing;
              std::vector<Shard> shards = test::list_shards(world, *found, query, stale);
              for (Shard& shard : shards) {
                if (found->info.dynamodb) shard.range.reset();
              }
              return shards;
            });
          });
  }

  void register_consumer(const std::string& stream_arn, const std::string& name, std::stop_token stop,
                         Callback<StreamConsumer> done) override {
    retry({"RegisterStreamConsumer", World::name_of(stream_arn)}, stop, std::move(done),
          [stream_arn, name](World& world, const Fault*, SimulatedCall&) -> Result<StreamConsumer> {
            const auto stream = world.find_usable(stream_arn);
            if (!stream) return std::unexpected{stream.error()};
            if ((*stream)->info.dynamodb) return model::refuse("Validation", "There is no fan-out here.");
            return world.service.register_consumer(**stream, name).transform([](const auto& registered) {
              return registered->info;
            });
          });
  }

  void describe_consumer(const std::string& stream_arn, const std::string& name, std::stop_token stop,
                         Callback<StreamConsumer> done) override {
    retry(
        {"DescribeStreamConsumer", World::name_of(stream_arn)}, stop, std::move(done),
        [stream_arn, name](World& world, const Fault*, SimulatedCall&) {
          return world.service.find_consumer(stream_arn, name, world.now()).transform([](const auto& found) {
            return found.consumer->info;
          });
        });
  }

  void deregister_consumer(const std::string& consumer_arn, std::stop_token stop,
                           Callback<void> done) override {
    const auto serve = [consumer_arn, &world = *world_](const Fault*, SimulatedCall&) {
      return world.service.find_consumer(consumer_arn, world.now()).transform([&](const auto& found) {
        world.service.deregister_consumer(found);
      });
    };
    start({"DeregisterStreamConsumer", World::name_of(consumer_arn)}, stop, world_->options.call_timeout,
          serve, [link = link_, stop, done = std::move(done)](Result<void> result) mutable {
            link->deliver(stop,
                          [done = std::move(done), result = std::move(result)]() mutable { done(result); });
          });
  }

  void get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                    std::stop_token stop, Callback<std::string> done) override {
    call({"GetShardIterator", World::name_of(stream), shard_id}, stop, 0s, std::move(done),
         [stream, shard_id, from](World& world, const Fault*, SimulatedCall&) {
           return position_on_wire(from).and_then([&](const Position& start) {
             return world.find_usable(stream).and_then([&](const StreamPointer& found) {
               return world.service.get_iterator(*found, shard_id, start);
             });
           });
         });
  }

  void get_records(RecordsRequest request, std::stop_token stop, Callback<Page> done) override {
    const auto page = std::make_shared<std::optional<PendingPage>>();
    model::CallTarget target = model::target_of_poll(request.iterator);
    const auto serve = [page, &world = *world_, name = target.stream, iterator = request.iterator,
                        limit = request.limit](const Fault* fault, SimulatedCall& logged) {
      const auto stream = world.find_usable(name);
      const bool dynamodb = stream && (*stream)->info.dynamodb;
      const bool empty = fault != nullptr && fault->kind == Fault::Kind::empty_page;
      const int count = empty ? 0 : std::clamp(limit, 1, dynamodb ? 1000 : 10'000);
      return world.service.get_records(iterator, count, world.now()).transform([&](model::Poll poll) {
        logged.records = poll.slice.records.size();
        logged.bytes = poll.slice.bytes;
        page->emplace(poll.slice, std::move(poll.next_iterator), dynamodb);
      });
    };
    start(std::move(target), stop, 0s, serve,
          [page, link = link_, request = std::move(request), stop,
           done = std::move(done)](const Result<void>& result) mutable {
            if (result)
              return std::move(**page).admit(link, request.gate.get(), request.unpack, stop, std::move(done));
            link->deliver(stop, [done = std::move(done), error = result.error()]() mutable {
              done(std::unexpected{error});
            });
          });
  }

  void subscribe(SubscribeRequest request, std::stop_token stop, std::function<void(Page)> on_page,
                 Callback<void> ended) override {
    world_->subscribe(link_, std::move(request), stop, std::move(on_page), std::move(ended));
  }

  void put_records(const std::string& stream, std::span<const PutEntry> entries, std::stop_token stop,
                   Callback<std::vector<PutOutcome>> done) override {
    const auto owned = std::make_shared<std::vector<OwnedEntry>>();
    for (const PutEntry& entry : entries) {
      owned->push_back({std::string{entry.data}, std::string{entry.partition_key}, entry.explicit_hash_key});
    }
    call({"PutRecords", World::name_of(stream)}, stop, 0s, std::move(done),
         [stream, owned](World& world, const Fault* fault, SimulatedCall& logged) {
           return world.find_usable(stream).and_then(
               [&](const StreamPointer& found) { return put(world, *found, *owned, fault, logged); });
         });
  }

  // A Date header has whole seconds.
  TimeBounds service_time(const std::string&) override {
    const Timestamp second = std::chrono::floor<std::chrono::seconds>(world_->now());
    return {second, second + 1s};
  }

 private:
  void start(model::CallTarget target, const std::stop_token& stop, Duration patience, World::Serve serve,
             Callback<void> done) {
    attempt(std::make_shared<Retrying>(world_, link_, std::move(target), stop, std::move(serve),
                                       std::move(done), world_->loop.now() + patience));
    ;
  }

  template <class T, class Work>
  void call(model::CallTarget target, const std::stop_token& stop, Duration patience, Callback<T> done,
            Work work) {
    const auto value = std::make_shared<T>();
    start(
        std::move(target), stop, patience,
        [value, &world = *world_, work = std::move(work)](const Fault* fault, SimulatedCall& logged) {
          return work(world, fault, logged).transform([&](T made) { *value = std::move(made); });
        },
        [value, link = link_, stop, done = std::move(done)](const Result<void>& result) mutable {
          link->deliver(stop, [done = std::move(done), reply = result.transform([&] {
                          return std::move(*value);
                        })]() mutable { done(std::move(reply)); });
        });
  }

  template <class T, class Work>
  void retry(model::CallTarget target, const std::stop_token& stop, Callback<T> done, Work work) {
    call(std::move(target), stop, world_->options.call_timeout, std::move(done), std::move(work));
  }

  std::shared_ptr<World> world_;
  std::shared_ptr<Link> link_;
};

}  // namespace

Result<Position> position_on_wire(Position from) {
  if (from.kind == Position::Kind::shard_end) {
    return fail(ErrorCode::invalid_argument, "there is nothing to read after the end of a shard");
  }
  if (from.kind == Position::Kind::after_sequence && from.sub_sequence_number) {
    from.kind = Position::Kind::at_sequence;
  }
  return from;
}

std::unique_ptr<SimulatedClient> SimulatedKinesis::connect() { return connect(world_->loop); }

std::unique_ptr<SimulatedClient> SimulatedKinesis::connect(Loop& client_loop) {
  return std::make_unique<Api>(world_, client_loop);
}

}  // namespace weir::test
