#include <tuple>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "kinesis/page_decoder.hpp"
#include "kinesis/put_wire.hpp"
#include "kinesis/shapes.hpp"
#include "target.hpp"
#include "weir/aggregation.hpp"

namespace weir::fuzz {
namespace {

using kinesis::RecordFormat;

Result<Page> decode(std::string_view json, RecordFormat format, std::size_t chunk) {
  kinesis::PageDecoder decoder{format, json.size()};
  for (; !json.empty(); json.remove_prefix(std::min(chunk, json.size())))
    value_or_throw(decoder.write(json.substr(0, chunk)));
  return std::move(decoder).finish({});
}

std::string content(const Page& page) {
  std::string all = page.next;
  for (const Record& record : page.records)
    all += cat(record.sequence_number(), record.partition_key(), record.data());
  return all;
}

}  // namespace

std::vector<std::string> seeds() {
  const Json record = Json::object({{"SequenceNumber", "49"},
                                    {"Data", Json::Blob{"hello?>"}},
                                    {"PartitionKey", "k\"é"},
                                    {"ApproximateArrivalTimestamp", wall_clock()},
                                    {"EncryptionType", "KMS"}});
  const Json change = Json::object(
      {{"dynamodb", Json::object({{"SequenceNumber", "1"}, {"ApproximateCreationDateTime", 17}})}});
  const Json shard =
      Json::object({{"ShardId", "c"},
                    {"ParentShards", Json::array({"a"})},
                    {"HashKeyRange", Json::object({{"StartingHashKey", "0"}, {"EndingHashKey", "9"}})}});
  const Json stored = Json::object({{"ShardId", "a"}, {"SequenceNumber", "1"}});
  const Json refused = Json::object({{"ErrorCode", "InternalFailure"}, {"ErrorMessage", "x"}});
  return {
      Json::object(
          {{"MillisBehindLatest", 5}, {"NextShardIterator", "n"}, {"Records", Json::array({record, record})}})
          .dump(),
      Json::object({{"Records", Json::array({record})}, {"ChildShards", Json::array({shard, shard})}}).dump(),
      Json::object({{"Records", Json::array({change})}}).dump(),
      Json::object({{"Records", Json::array({stored, refused})}}).dump()};
}

void check(std::string_view input) {
  const auto whole = decode(input, RecordFormat::kinesis, SIZE_MAX);
  if (const auto changes = decode(input, RecordFormat::dynamodb, SIZE_MAX)) content(*changes);
  std::string reply{input};
  std::ignore = kinesis::read_put_outcomes(reply, "s", 2);

  // Leading space makes the reply long enough to be cut, and cutting must not change a valid one.
  const auto cut = decode(std::string(48 << 10, ' ').append(input), RecordFormat::kinesis, 4096);
  if (const auto json = Json::parse(input)) {
    require(whole.transform(content).value_or("refused") == cut.transform(content).value_or("refused"));
    std::ignore = kinesis::read_stream_summary(*json);
  }
  read_event(input);
}

}  // namespace weir::fuzz
