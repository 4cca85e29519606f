#include "producer/rig.hpp"

#include "base/text.hpp"
#include "codec/unpack.hpp"

namespace weir::test {

Rig::Rig(const SimulationOptions& simulation, std::uint64_t seed) : loop{seed}, kinesis{loop, simulation} {}

Rig::~Rig() { close(); }

void Rig::start(int shards, ProducerOptions options, producer::Upload upload) {
  if (shards > 0) kinesis.create_stream("s", shards);
  options.stream = "s";
  const Logger log{[this](const LogEntry& entry) {
    if (entry.level >= LogLevel::warning) warnings.emplace_back(entry.message);
  }};
  const auto deliver_soon = [this] { loop.post([this] { deliver_results(); }); };
  engine.emplace(loop, *api, std::move(options), log, producer::Ledger::Signals{deliver_soon, [] {}},
                 std::move(upload));
  ASSERT_TRUE(loop.run_until([&] { return engine->writer("s").lookup().has_value(); }));
}

bool Rig::try_put(PutRequest record, bool via_s3) {
  record.tag = results.size();
  PutCallback on_result = [this](const PutResult& result) {
    EXPECT_FALSE(results.at(result.tag)) << "a second result for record " << result.tag;
    results.at(result.tag) = result;
  };
  if (!engine->try_put({record, via_s3}, on_result)) return false;
  results.emplace_back();
  return true;
}

void Rig::put(std::string_view key, std::string_view data) { ASSERT_TRUE(try_put({key, data})); }

FlushResult Rig::flush(Duration limit) {
  const std::uint32_t round = engine->flush();
  loop.run_until([&] { return engine->ledger().flush_result(round).pending == 0; }, limit);
  return engine->flush_result(round);
}

void Rig::close() {
  if (!engine) return;
  engine->abandon();
  deliver_results();
}

void Rig::deliver_results() {
  producer::RecordList records = engine->ledger().take_results();
  PutResult result;
  for (auto* record = records.first(); record != nullptr; record = record->next) {
    describe_result(*record, result);
    record->on_result(result);
  }
  engine->ledger().release(records);
}

std::vector<Seen> Rig::read(const std::string& stream) {
  std::vector<Seen> seen;
  for (const Shard& shard : kinesis.shards(stream)) {
    const std::vector<LocalRecord> stored = kinesis.records(stream, shard.id);
    std::vector<Record> records;
    records.reserve(stored.size());
    for (const LocalRecord& record : stored) {
      records.push_back(Record{{record.data, record.partition_key, {}, record.sequence_number}});
    }
    unpack_aggregates(records, {.shard_range = shard.range, .drop_strays = true});
    for (const Record& record : records) {
      seen.push_back({std::string{record.partition_key()}, std::string{record.data()}, shard.id,
                      std::string{record.sequence_number()}, record.sub_sequence_number()});
    }
  }
  return seen;
}

std::string Rig::read_key(std::string_view key) {
  std::string joined;
  for (const Seen& record : read()) joined += record.key == key ? record.data : "";
  return joined;
}

std::string Rig::key_in(std::size_t shard, int variant) {
  const HashRange range = *kinesis.open_shards("s").at(shard).range;
  for (int candidate = 0;; ++candidate) {
    std::string key = cat("k", variant, "-", candidate);
    if (range.contains(hash_key_of(key))) return key;
  }
}

}  // namespace weir::test
