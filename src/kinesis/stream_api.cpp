#include "kinesis/stream_api.hpp"

#include "kinesis/calls.hpp"
#include "kinesis/inbox.hpp"
#include "kinesis/stream_name.hpp"
#include "weir/client.hpp"

namespace weir {
namespace {

using kinesis::Calls;
using kinesis::Inbox;

class HttpStreamApi final : public StreamApi {
 public:
  HttpStreamApi(std::shared_ptr<aws::Runtime> runtime, std::shared_ptr<Loop> loop)
      : runtime_{std::move(runtime)}, loop_{std::move(loop)} {}

  void describe(const std::string& stream, std::stop_token stop, Callback<StreamInfo> done) override {
    retrying(stop).describe(stream, on_loop(stop, std::move(done)));
  }

  void list_shards(const std::string& stream, const ShardQuery& query, std::stop_token stop,
                   Callback<std::vector<Shard>> done) override {
    retrying(stop).list_shards(stream, query, on_loop(stop, std::move(done)));
  }

  void register_consumer(const std::string& stream_arn, const std::string& name, std::stop_token stop,
                         Callback<StreamConsumer> done) override {
    retrying(stop).register_consumer(stream_arn, name, on_loop(stop, std::move(done)));
  }

  void describe_consumer(const std::string& stream_arn, const std::string& name, std::stop_token stop,
                         Callback<StreamConsumer> done) override {
    retrying(stop).describe_consumer(stream_arn, name, on_loop(stop, std::move(done)));
  }

  void deregister_consumer(const std::string& consumer_arn, std::stop_token stop,
                           Callback<void> done) override {
    retrying(stop).deregister_consumer(consumer_arn, on_loop(stop, std::move(done)));
  }

  void get_iterator(const std::string& stream, const std::string& shard_id, const Position& from,
                    std::stop_token stop, Callback<std::string> done) override {
    once(stop).get_iterator(stream, shard_id, from, on_loop(stop, std::move(done)));
  }

  void get_records(RecordsRequest request, std::stop_token stop, Callback<Page> done) override {
    auto inbox = std::make_shared<Inbox>(loop_, stop);
    once(stop).get_records(
        request, admit(inbox, request.gate), [inbox, done = std::move(done)](Result<Page> page) mutable {
          if (page) return inbox->deliver(std::move(*page), std::move(done));
          inbox->finish(
              [done = std::move(done), error = page.error()]() mutable { done(std::unexpected{error}); });
        });
  }

  void subscribe(SubscribeRequest request, std::stop_token stop, std::function<void(Page)> on_page,
                 Callback<void> ended) override {
    auto inbox = std::make_shared<Inbox>(loop_, stop);
    auto deliver = [inbox, receive = std::make_shared<decltype(on_page)>(std::move(on_page))](Page page) {
      inbox->deliver(std::move(page), [receive](Page admitted) { (*receive)(std::move(admitted)); });
    };
    // The end takes the same path as the pages, so that it cannot overtake them.
    auto finish = [inbox, ended = std::move(ended)](Result<void> result) mutable {
      inbox->finish([ended = std::move(ended), result = std::move(result)]() mutable { ended(result); });
    };
    once(stop).subscribe(request, admit(inbox, request.gate), std::move(deliver), std::move(finish));
  }

  void put_records(const std::string& stream, std::span<const PutEntry> entries, std::stop_token stop,
                   Callback<std::vector<PutOutcome>> done) override {
    once(stop).put_records(stream, entries, on_loop(stop, std::move(done)));
  }

  TimeBounds service_time(const std::string& stream) override {
    return runtime_->service_time(kinesis::service_of(stream));
  }

 private:
  Calls retrying(const std::stop_token& stop) const { return {runtime_, stop, true}; }
  Calls once(const std::stop_token& stop) const { return {runtime_, stop, false}; }

  static kinesis::Admit admit(std::shared_ptr<Inbox> inbox, std::shared_ptr<MemoryGate> gate) {
    return [inbox = std::move(inbox), gate = std::move(gate)](std::size_t bytes, const auto& window) {
      inbox->admit(gate.get(), bytes, window);
    };
  }

  template <class T>
  Callback<T> on_loop(const std::stop_token& stop, Callback<T> done) const {
    return [loop = loop_, stop, done = std::move(done)](Result<T> result) mutable {
      loop->post([stop, done = std::move(done), result = std::move(result)]() mutable {
        if (!stop.stop_requested()) done(std::move(result));
      });
    };
  }

  std::shared_ptr<aws::Runtime> runtime_;
  std::shared_ptr<Loop> loop_;
};

}  // namespace

std::unique_ptr<StreamApi> make_stream_api(const Client& client, std::shared_ptr<Loop> loop) {
  return std::make_unique<HttpStreamApi>(client.runtime(), std::move(loop));
}

Logger logger_of(const Client& client) { return client.runtime()->log(); }

}  // namespace weir
