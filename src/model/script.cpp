#include "model/script.hpp"

#include <algorithm>

#include "model/refusal.hpp"
#include "model/token.hpp"

namespace weir::model {
namespace {

bool matches(const Fault& fault, const CallTarget& call) {
  const auto fits = [](std::string_view wanted, std::string_view actual) {
    return wanted.empty() || wanted == actual;
  };
  return suits(fault.kind, call.operation) && fits(fault.operation, call.operation) &&
         fits(stream_name_of(fault.stream), call.stream) &&
         (fault.kind == Fault::Kind::partial_put || fits(fault.shard, call.shard));
}

bool has_shard_rate(std::string_view operation) {
  return operation.starts_with("PutRecord") || operation == "GetRecords" || operation == "GetShardIterator";
}

LocalRecord copy_of(const StoredRecord& record, const ShardState& shard) {
  return {std::string{record.data()}, std::string{record.key()}, shard.info.id,
          shard.numbers.text(record.ordinal), record.arrival};
}

}  // namespace

bool suits(Fault::Kind kind, std::string_view operation) {
  switch (kind) {
    case Fault::Kind::partial_put:
      return operation == "PutRecords";
    case Fault::Kind::empty_page:
      return operation == "GetRecords";
    case Fault::Kind::stale_listing:
      return operation == "ListShards" || operation == "DescribeStream";
    default:
      return true;
  }
}

CallTarget target_of_poll(std::string_view iterator) {
  auto token = unseal(iterator, Token::Kind::iterator, Timestamp{});
  if (!token) return {"GetRecords"};
  return {"GetRecords", std::move(token->stream), shard_id_of(token->place)};
}

void FaultScript::add(const Fault& fault) {
  if (fault.times != 0) faults_.push_back(fault);
}

std::optional<Fault> FaultScript::take(const CallTarget& call) {
  for (auto fault = faults_.begin(); fault != faults_.end(); ++fault) {
    if (!matches(*fault, call)) continue;
    if (fault->skip > 0) {
      --fault->skip;
      continue;
    }
    Fault met = *fault;
    if (fault->times > 0) --fault->times;
    if (met.times == 1) faults_.erase(fault);
    return met;
  }
  return std::nullopt;
}

Error error_of(const Fault& fault, const CallTarget& call) {
  constexpr std::string_view message = "A scripted fault.";
  if (!fault.error_type.empty()) return refuse(fault.error_type, message).error();
  if (fault.kind == Fault::Kind::error) return refuse("InternalFailure", message).error();
  return refuse(has_shard_rate(call.operation) ? "ProvisionedThroughputExceeded" : "LimitExceeded",
                "Rate exceeded, by a scripted fault.")
      .error();
}

bool fails_entry(const Fault& fault, std::size_t place, std::string_view shard) {
  if (!fault.shard.empty() && fault.shard != shard) return false;
  if (fault.entries.empty()) return !fault.shard.empty() || place % 2 == 0;
  return std::ranges::contains(fault.entries, static_cast<int>(place));
}

CallCounts& CallCounter::of(std::string_view operation) {
  const auto found = counts_.find(operation);
  return found != counts_.end() ? found->second : counts_[std::string{operation}];
}

CallCounts CallCounter::total(std::string_view operation) const {
  CallCounts sum;
  for (const auto& [name, counts] : counts_) {
    if (!operation.empty() && name != operation) continue;
    sum.calls += counts.calls;
    sum.throttled_calls += counts.throttled_calls;
    sum.records += counts.records;
    sum.bytes += counts.bytes;
    sum.throttled_records += counts.throttled_records;
  }
  return sum;
}

std::shared_ptr<Stream> create_directly(Service& service, const std::string& name,
                                        const StreamSettings& settings, Timestamp now) {
  auto stream = value_or_throw(service.create_stream(name, settings, now));
  stream->info.status = StreamStatus::active;
  return stream;
}

LocalRecord put_directly(Service& service, Stream& stream, const PutEntry& entry) {
  value_or_throw(service.check_put(stream, {&entry, 1}));
  ShardState& shard = stream.place(entry);
  return copy_of(shard.log.from(stream.append(shard, entry)).front(), shard);
}

std::vector<LocalRecord> read_directly(Stream& stream, const std::string& shard_id) {
  std::vector<LocalRecord> records;
  for (const Shard& listed : shard_id.empty() ? stream.list() : std::vector{Shard{.id = shard_id}}) {
    const ShardState& shard = *value_or_throw(stream.shard(listed.id));
    for (const StoredRecord& record : shard.log.from(Ordinal{0})) records.push_back(copy_of(record, shard));
  }
  return records;
}

}  // namespace weir::model
