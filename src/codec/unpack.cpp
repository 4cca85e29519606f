#include "codec/unpack.hpp"

#include "base/text.hpp"
#include "codec/aggregate_format.hpp"
#include "codec/aggregate_parser.hpp"
#include "codec/md5.hpp"
#include "weir/aggregation.hpp"

namespace weir {
namespace {

namespace format = aggregate_format;

Error describe_damage(const Record& record) {
  std::string cause = "its MD5 digest does not match its content";
  if (record.fault() == RecordFault::bad_aggregate) {
    const auto defect = AggregateParser{}.parse(format::message_of(record.data()));
    if (defect)
      cause = defect->member ? cat("member ", *defect->member, ": ", defect->cause) : cat(defect->cause);
  }
  const std::string number = record.sequence_number().empty() ? "" : cat(" ", record.sequence_number());
  return {ErrorCode::bad_data, cat("aggregate", number, " with partition key \"", record.partition_key(),
                                   "\" is damaged: ", cause)};
}

}  // namespace

Record with_fault(const Record& record, RecordFault fault) {
  Record::Fields fields = record.fields();
  fields.fault = fault;
  return Record{fields};
}

UnpackCounts unpack_aggregates(std::vector<Record>& records, const UnpackOptions& options,
                               bool check_digests) {
  if (!options.enabled) return {};
  std::vector<std::string_view> messages;
  for (const Record& record : records) {
    if (format::is_framed(record.data())) messages.push_back(format::message_of(record.data()));
  }
  if (messages.empty()) return {};
  std::vector<Md5> digests(messages.size());
  if (check_digests) md5_each(messages, digests);

  // Copied, not moved, so that a pooled vector keeps the capacity that the members need.
  const std::vector<Record> stored = records;
  records.clear();
  UnpackCounts counts;
  AggregateParser parser;
  auto digest = digests.begin();
  for (const Record& record : stored) {
    if (!format::is_framed(record.data())) {
      records.push_back(record);
    } else if (check_digests && (digest++)->view() != format::digest_of(record.data())) {
      records.push_back(with_fault(record, RecordFault::bad_digest));
    } else if (parser.parse(format::message_of(record.data()))) {
      records.push_back(with_fault(record, RecordFault::bad_aggregate));
    } else if (const std::size_t strays = parser.count_strays(options.shard_range.value_or(HashRange{}));
               strays > 0 && (options.drop_strays || parser.writer_resends_strays())) {
      counts.dropped_records += parser.size();
    } else {
      counts.stray_records += strays;
      parser.append_members(record, records);
    }
  }
  return counts;
}

std::vector<Record> deaggregate(std::span<const Record> stored, const DeaggregateOptions& options) {
  std::vector<Record> records{stored.begin(), stored.end()};
  unpack_aggregates(records, {}, options.check_digest);
  if (options.keep_invalid) return records;
  for (const Record& record : records) {
    const bool damaged =
        record.fault() == RecordFault::bad_digest || record.fault() == RecordFault::bad_aggregate;
    if (damaged && format::is_framed(record.data())) throw describe_damage(record);
  }
  return records;
}

void deaggregate(const Record& stored, const std::function<void(const Record&)>& on_record,
                 const DeaggregateOptions& options) {
  for (const Record& record : deaggregate({&stored, 1}, options)) on_record(record);
}

}  // namespace weir
