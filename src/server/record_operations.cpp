// Putting, polling and fan-out.
#include "base/text.hpp"
#include "model/refusal.hpp"
#include "model/token.hpp"
#include "server/operations.hpp"

namespace weir::server {
namespace {

using Outcome = model::Receipt::Outcome;

[[noreturn]] void pass_dry_run(const Call& call, const model::Stream& stream) {
  value_or_throw(call.service.admit("DryRun", stream.info.name, call.now));
  reject("DryRunOperation", "The request would have succeeded, but DryRun is set.");
}

std::shared_ptr<model::Stream> usable_stream(const Call& call) {
  return value_or_throw(call.service.find_usable(call.stream_name(), call.now));
}

std::vector<model::Receipt> store(Call& call, model::Stream& stream) {
  if (call.input.flag("DryRun")) {
    value_or_throw(call.service.check_put(stream, call.entries));
    pass_dry_run(call, stream);
  }
  model::FailEntry fail_entry;
  if (call.meets(Fault::Kind::partial_put)) {
    fail_entry = [&](std::size_t place, std::string_view shard) {
      return model::fails_entry(*call.fault, place, shard);
    };
  }
  auto receipts = value_or_throw(call.service.put(stream, call.entries, fail_entry));
  for (std::size_t i = 0; i < receipts.size(); ++i) {
    if (receipts[i].outcome != Outcome::stored) continue;
    ++call.counts.records;
    call.counts.bytes += call.entries[i].data.size() + call.entries[i].partition_key.size();
  }
  return receipts;
}

void put_record(Call& call) {
  const bool ordered = !call.input.text("SequenceNumberForOrdering", shapes::sequence_number).empty();
  const auto stream = usable_stream(call);
  if (ordered && stream->info.service_placement) {
    reject("InvalidArgument",
           "SequenceNumberForOrdering cannot be used with the distribution strategy AUTO.");
  }
  const auto [outcome, shard, ordinal] = store(call, *stream).front();
  if (outcome != Outcome::stored)
    throw Error{model::shard_rate_exceeded(stream->info.name, shard->info.id).error()};
  Json reply = stream->info.kms_key.empty() ? Json::object() : Json::object({{"EncryptionType", "KMS"}});
  reply.set("SequenceNumber", shard->numbers.text(ordinal)).set("ShardId", shard->info.id);
  append_value(call.reply, reply, call.encoding);
}

void put_records(Call& call) {
  const auto stream = usable_stream(call);
  const auto failure = [&](const model::Receipt& receipt) {
    Error error = receipt.outcome == Outcome::injected
                      ? model::error_of(*call.fault, {"PutRecords"})
                      : model::shard_rate_exceeded(stream->info.name, receipt.shard->info.id).error();
    call.counts.throttled_records += error.code() == ErrorCode::throttled;
    return error;
  };
  append_receipts(call.reply, store(call, *stream), !stream->info.kms_key.empty(), failure, call.encoding);
}

Position read_position(const Input& input, std::string_view type_member, std::string_view sequence_member) {
  const std::string& type = input.require({type_member})
                                .choice(type_member, {"AFTER_SEQUENCE_NUMBER", "LATEST", "AT_TIMESTAMP",
                                                      "AT_SEQUENCE_NUMBER", "TRIM_HORIZON"});
  const std::string& sequence = input.text(sequence_member, shapes::sequence_number);
  const auto time = input.time("Timestamp");
  if (type.ends_with("SEQUENCE_NUMBER") == sequence.empty()) {
    reject("InvalidArgument",
           cat(sequence_member, " goes with AT_SEQUENCE_NUMBER and AFTER_SEQUENCE_NUMBER, ",
               "and only with them. The request has ", type, "."));
  }
  if (type == "TRIM_HORIZON") return Position::oldest();
  if (type == "LATEST") return Position::latest();
  if (type != "AT_TIMESTAMP")
    return type.starts_with("AT_") ? Position::at(sequence) : Position::after(sequence);
  if (!time) reject("InvalidArgument", "AT_TIMESTAMP needs a Timestamp.");
  return Position::at(*time);
}

void dry_run_seek(const Call& call, model::Stream& stream, std::string_view shard_id, const Position& from) {
  value_or_throw(stream.seek(*value_or_throw(stream.shard(shard_id)), from));
  pass_dry_run(call, stream);
}

void get_shard_iterator(Call& call) {
  const std::string& shard_id = call.input.require({"ShardId"}).text("ShardId", shapes::name);
  const Position from = read_position(call.input, "ShardIteratorType", "StartingSequenceNumber");
  const auto stream = usable_stream(call);
  if (call.input.flag("DryRun")) dry_run_seek(call, *stream, shard_id, from);
  call.answer({{"ShardIterator", value_or_throw(call.service.get_iterator(*stream, shard_id, from))}});
}

void get_records(Call& call) {
  const std::string& iterator = call.input.require({"ShardIterator"}).text("ShardIterator", {1, 512});
  const std::int64_t limit = call.input.integer("Limit", 1, 10'000).value_or(10'000);
  const auto token = value_or_throw(model::unseal(iterator, model::Token::Kind::iterator, call.now));
  if (call.input.has("StreamARN") && call.stream_name() != token.stream) {
    reject("InvalidArgument", "The ShardIterator is not for the stream that StreamARN names.");
  }
  if (call.input.flag("DryRun")) {
    pass_dry_run(call, *value_or_throw(call.service.find(token.stream, token.stream_id, call.now)));
  }
  const model::Poll poll = value_or_throw(
      call.service.get_records(iterator, call.meets(Fault::Kind::empty_page) ? 0 : limit, call.now));
  call.counts.records += poll.slice.records.size();
  call.counts.bytes += poll.slice.bytes;
  append_page(call.reply, poll, call.encoding);
}

void subscribe_to_shard(Call& call) {
  call.input.require({"ConsumerARN", "ShardId", "StartingPosition"});
  const std::string& consumer = call.input.text("ConsumerARN", shapes::consumer_arn);
  const std::string& shard_id = call.input.text("ShardId", shapes::name);
  const Position from = read_position(call.input.nested("StartingPosition"), "Type", "SequenceNumber");
  if (call.input.flag("DryRun")) {
    dry_run_seek(call, *value_or_throw(call.service.find_consumer(consumer, call.now)).stream, shard_id,
                 from);
  }
  call.subscription =
      value_or_throw(model::Subscription::open(call.service, consumer, shard_id, from, call.now));
}

constexpr Operation record_table[] = {
    {"GetRecords", get_records},
    {"PutRecords", put_records},
    {"PutRecord", put_record},
    {"GetShardIterator", get_shard_iterator},
    {"SubscribeToShard", subscribe_to_shard},
};

}  // namespace

std::span<const Operation> record_operations() { return record_table; }

std::string_view Call::stream_name() const {
  const std::string& name = input.text("StreamName", shapes::name);
  const std::string_view in_arn = model::stream_name_of(input.text("StreamARN", shapes::stream_arn));
  if (name.empty() && in_arn.empty())
    reject("InvalidArgument", "Either StreamName or StreamARN must be given.");
  if (!name.empty() && !in_arn.empty() && name != in_arn) {
    reject("InvalidArgument", "StreamName and StreamARN name different streams.");
  }
  return name.empty() ? in_arn : name;
}

}  // namespace weir::server
