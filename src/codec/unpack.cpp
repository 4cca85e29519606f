#include "codec/unpack.hpp"

#include "codec/aggregate_format.hpp"
#include "codec/aggregate_parser.hpp"
#include "codec/md5.hpp"

namespace weir {

namespace format = aggregate_format;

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

}  // namespace weir
