#include "reader/rig.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "weir/aggregation.hpp"

namespace weir::test {

Texts numbered(int first, int last) {
  Texts texts;
  for (int number = first; number <= last; ++number) texts.push_back(cat("r", number));
  return texts;
}

Texts texts_of(std::span<const Record> records) {
  Texts texts;
  for (const Record& record : records) texts.emplace_back(record.data().substr(0, 40));
  return texts;
}

std::string aggregate_of(const Texts& members, const Texts& keys) {
  std::string packed;
  Aggregator aggregator{[&](const Aggregate& aggregate) { packed = aggregate.data; },
                        {.shard_ranges = {HashRange{}}}};
  for (std::size_t i = 0; i < members.size(); ++i)
    aggregator.add(PutEntry{members[i], keys[i % keys.size()]});
  aggregator.flush();
  return packed;
}

VirtualReader::VirtualReader(VirtualLoop& loop, SimulatedKinesis& service, const ReaderOptions& options)
    : loop_{loop},
      client_{service.connect()},
      planner_{loop,
               *client_,
               options,
               Logger{[this](const LogEntry& entry) {
                 if (entry.level >= LogLevel::warning)
                   warnings.push_back(cat(entry.shard, ": ", entry.message));
               }},
               {[] {}, [] {}}} {
  for (const std::string& stream : options.streams) add_stream(stream, options.start);
}

void VirtualReader::add_stream(const std::string& stream, const Position& start) {
  std::optional<Result<void>> opened;
  planner_.add_stream(stream, start, [&](Result<void> result) { opened = std::move(result); });
  loop_.run_until([&] { return opened.has_value(); });
  value_or_throw(opened.value());
}

std::optional<Delivery> VirtualReader::next(Duration limit) {
  std::optional<Delivery> delivery;
  loop_.run_until([&] { return delivery || (delivery = engine().take()); }, limit);
  return delivery;
}

Delivery VirtualReader::take() { return next().value(); }

Texts VirtualReader::read_until(const std::function<bool(const Texts&)>& done, Duration limit) {
  Texts texts;
  loop_.run_until(
      [&] {
        while (!done(texts)) {
          const auto delivery = engine().take();
          if (!delivery) return false;
          std::ranges::move(texts_of(delivery->records), std::back_inserter(texts));
          engine().acknowledge(delivery->ticket);
        }
        return true;
      },
      limit);
  return texts;
}

Texts VirtualReader::read(std::size_t records, Duration limit) {
  return read_until([&](const Texts& texts) { return texts.size() >= records; }, limit);
}

Texts VirtualReader::read_to_end(Duration limit) {
  Texts texts = read_until([this](const Texts&) { return planner_.finished(); }, limit);
  EXPECT_TRUE(planner_.finished());
  return texts;
}

Error VirtualReader::failure() {
  loop_.run_until([this] { return planner_.failure().has_value(); });
  return planner_.failure().value();
}

Error Simulated::refusal() {
  try {
    open();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error{"the reader opened"};
}

std::vector<LocalRecord> Simulated::put(const Texts& texts, const std::string& shard_id) {
  std::optional<HashKey> place;
  for (const Shard& shard : shard_id.empty() ? std::vector<Shard>{} : service->shards(stream)) {
    if (shard.id == shard_id) place = shard.range.value().first;
  }
  std::vector<LocalRecord> stored;
  stored.reserve(texts.size());
  for (const std::string& text : texts) stored.push_back(service->put(stream, "key", text, place));
  return stored;
}

void Simulated::fill(std::size_t records, std::size_t bytes, const std::string& shard_id) {
  put(Texts(records, std::string(bytes, 'x')), shard_id);
}

void Simulated::use_dynamodb(int shards) {
  service->create_dynamodb_stream("table", shards);
  stream = "dynamodb:table";
  options.streams = {stream};
}

}  // namespace weir::test
