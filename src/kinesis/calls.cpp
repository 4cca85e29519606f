#include "kinesis/calls.hpp"

#include "base/text.hpp"
#include "kinesis/put_wire.hpp"
#include "kinesis/shapes.hpp"
#include "kinesis/stream_name.hpp"

namespace weir::kinesis {
namespace {

constexpr int most_kinesis_records = 10'000;
constexpr int most_dynamodb_records = 1'000;

aws::Request make_request(const Calls& calls, const std::string& stream, std::string operation,
                          std::string body) {
  return {.service = service_of(stream),
          .operation = std::move(operation),
          .resource = stream,
          .body = std::move(body),
          .retry = calls.retry};
}

// Sends a request and converts its reply with `read`.
template <class T, class Read>
void send(const Calls& calls, aws::Request request, Read read, Callback<T> done) {
  auto finish = [stream = request.resource, operation = request.operation, read = std::move(read),
                 done = std::move(done)](Result<aws::Response> response) mutable {
    Result<T> result = response ? read(*response) : std::unexpected{response.error()};
    if (!result && result.error().action().empty())
      result = std::unexpected{in_call(result.error(), stream, operation)};
    done(std::move(result));
  };
  calls.runtime->send(std::move(request), calls.stop, std::move(finish));
}

template <class T>
void send_json(const Calls& calls, const std::string& stream, const std::string& operation,
               const Json& request, Result<T> (*read)(const Json&), Callback<T> done) {
  const auto parse = [read](const aws::Response& response) {
    return response.body.empty() ? read({}) : Json::parse(response.body).and_then(read);
  };
  send<T>(calls, make_request(calls, stream, operation, request.dump()), parse, std::move(done));
}

Json consumer_request(const std::string& stream_arn, const std::string& name) {
  return Json::object({{"StreamARN", stream_arn}, {"ConsumerName", name}});
}

}  // namespace

Error in_call(const Error& error, const std::string& stream, std::string_view operation) {
  ErrorContext context = error.context();
  context.resource = stream;
  context.action = cat(is_dynamodb(stream) ? "dynamodb:" : "kinesis:", operation);
  return {error.code(), error.cause(), std::move(context)};
}

void Calls::call(const std::string& stream, const std::string& operation, const Json& request,
                 Callback<Json> done) const {
  send_json<Json>(
      *this, stream, operation, request, [](const Json& reply) -> Result<Json> { return reply; },
      std::move(done));
}

void Calls::resolve(const std::string& stream, Callback<std::string> done) const {
  if (!stream.starts_with(table_prefix)) return done(stream);
  const std::string table = stream.substr(table_prefix.size());
  runtime->call(aws::Service::dynamodb, "DescribeTable", table, Json::object({{"TableName", table}}), stop,
                [stream, done = std::move(done)](Result<Json> reply) mutable {
                  if (!reply) return done(std::unexpected{reply.error()});
                  const std::string& arn = (*reply)["Table"]["LatestStreamArn"].text();
                  if (!arn.empty()) return done(arn);
                  done(fail(ErrorCode::not_found, "the table has no stream; turn DynamoDB Streams on for it",
                            {.resource = stream, .action = "dynamodb:DescribeTable"}));
                });
}

void Calls::describe(const std::string& stream, Callback<StreamInfo> done) const {
  if (!is_dynamodb(stream)) {
    const auto read = [](const Json& reply) {
      return read_stream_summary(reply["StreamDescriptionSummary"]);
    };
    return send_json<StreamInfo>(*this, stream, "DescribeStreamSummary", request_for(stream), read,
                                 std::move(done));
  }
  resolve(stream, [calls = *this, done = std::move(done)](Result<std::string> arn) mutable {
    if (!arn) return done(std::unexpected{arn.error()});
    const auto read = [](const Json& reply) { return read_dynamodb_stream(reply["StreamDescription"]); };
    send_json<StreamInfo>(calls, *arn, "DescribeStream", request_for(*arn).set("Limit", 1), read,
                          std::move(done));
  });
}

void Calls::get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                         Callback<std::string> done) const {
  Json request = request_for(stream).set("ShardId", shard_id);
  const auto written = write_position(request, from, "ShardIteratorType",
                                      is_dynamodb(stream) ? "SequenceNumber" : "StartingSequenceNumber");
  if (!written) return done(std::unexpected{in_call(written.error(), stream, "GetShardIterator")});
  const auto read = [](const Json& reply) -> Result<std::string> {
    if (reply["ShardIterator"].text().empty()) return fail(ErrorCode::bad_data, "the reply has no iterator");
    return reply["ShardIterator"].text();
  };
  send_json<std::string>(*this, stream, "GetShardIterator", request, read, std::move(done));
}

void Calls::get_records(const RecordsRequest& request, Admit admit, Callback<Page> done) const {
  const bool dynamodb = is_dynamodb(request.stream);
  std::string body =
      cat(R"({"Limit":)", std::min(request.limit, dynamodb ? most_dynamodb_records : most_kinesis_records),
          R"(,"ShardIterator":)");
  append_json_string(body, request.iterator);
  if (!dynamodb && is_arn(request.stream)) append_json_string(body += R"(,"StreamARN":)", request.stream);
  body += '}';

  aws::Request wire = make_request(*this, request.stream, "GetRecords", std::move(body));
  auto sink = std::make_shared<ReplySink>(dynamodb ? RecordFormat::dynamodb : RecordFormat::kinesis,
                                          std::move(admit));
  wire.sink = sink;
  const auto read = [sink, unpack = request.unpack](const aws::Response&) { return sink->finish(unpack); };
  send<Page>(*this, std::move(wire), read, std::move(done));
}

void Calls::subscribe(const SubscribeRequest& request, Admit admit, std::function<void(Page)> on_page,
                      Callback<void> ended) const {
  Json position;
  if (const auto written = write_position(position, request.from, "Type", "SequenceNumber"); !written) {
    return ended(std::unexpected{in_call(written.error(), request.consumer_arn, "SubscribeToShard")});
  }
  const Json body = Json::object(
      {{"ConsumerARN", request.consumer_arn}, {"ShardId", request.shard_id}, {"StartingPosition", position}});
  aws::Request wire = make_request(*this, request.consumer_arn, "SubscribeToShard", body.dump());
  auto sink = EventSink::create(request.unpack, std::move(admit), std::move(on_page));
  wire.retry = false;
  wire.idle_limit = request.idle_limit;
  wire.sink = sink;
  const auto read = [sink](const aws::Response&) -> Result<void> {
    if (sink->within_frame())
      return fail(ErrorCode::network, "the subscription ended in the middle of an event");
    return {};
  };
  send<void>(*this, std::move(wire), read, std::move(ended));
}

void Calls::put_records(const std::string& stream, std::span<const PutEntry> entries,
                        Callback<std::vector<PutOutcome>> done) const {
  auto body = write_put_request(stream, entries);
  if (!body) return done(std::unexpected{in_call(body.error(), stream, "PutRecords")});
  const auto read = [stream, count = entries.size()](aws::Response& response) {
    return read_put_outcomes(response.body, stream, count);
  };
  send<std::vector<PutOutcome>>(*this, make_request(*this, stream, "PutRecords", std::move(*body)), read,
                                std::move(done));
}

void Calls::register_consumer(const std::string& stream_arn, const std::string& name,
                              Callback<StreamConsumer> done) const {
  const auto read = [](const Json& reply) { return read_consumer(reply["Consumer"]); };
  send_json<StreamConsumer>(*this, stream_arn, "RegisterStreamConsumer", consumer_request(stream_arn, name),
                            read, std::move(done));
}

void Calls::describe_consumer(const std::string& stream_arn, const std::string& name,
                              Callback<StreamConsumer> done) const {
  const auto read = [](const Json& reply) { return read_consumer(reply["ConsumerDescription"]); };
  send_json<StreamConsumer>(*this, stream_arn, "DescribeStreamConsumer", consumer_request(stream_arn, name),
                            read, std::move(done));
}

void Calls::deregister_consumer(const std::string& consumer_arn, Callback<void> done) const {
  send_json<void>(
      *this, consumer_arn, "DeregisterStreamConsumer", Json::object({{"ConsumerARN", consumer_arn}}),
      [](const Json&) { return Result<void>{}; }, std::move(done));
}

}  // namespace weir::kinesis
