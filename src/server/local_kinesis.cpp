#include "weir/local_kinesis.hpp"

#include "base/text.hpp"
#include "base/thread_loop.hpp"
#include "server/gateway.hpp"
#include "server/layers.hpp"
#include "server/listener.hpp"

namespace weir {
namespace {

LocalKinesisOptions checked(const LocalKinesisOptions& options) {
  const auto require = [](bool condition, std::string_view rule) {
    if (!condition) throw Error{ErrorCode::invalid_argument, rule};
  };
  require(!options.host.empty(), "the server needs a host to bind");
  require(options.heartbeat > 0ms, "the heartbeat interval must be positive");
  require(options.max_http2_streams > 0, "a connection needs at least one HTTP/2 stream");
  return options;
}

}  // namespace

class LocalKinesis::Impl {
 public:
  explicit Impl(const LocalKinesisOptions& options)
      : gateway{loop, options}, layers{gateway, options}, listener{loop, layers, options.host, options.port} {
    loop.post([this] { gateway.sweep(); });
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { loop.stop(); }

  // On the loop.
  std::shared_ptr<model::Stream> stream(const std::string& name) {
    return value_or_throw(gateway.service.find(name, gateway.now()));
  }

  ThreadLoop loop;
  server::Gateway gateway;
  server::Layers layers;
  server::Listener listener;
};

LocalKinesis::LocalKinesis(const LocalKinesisOptions& options)
    : impl_{std::make_unique<Impl>(checked(options))} {}

LocalKinesis::~LocalKinesis() = default;

std::string LocalKinesis::endpoint() const {
  return cat(impl_->layers.has_tls() ? "https://" : "http://", impl_->listener.host(), ":", port());
}

std::uint16_t LocalKinesis::port() const { return impl_->listener.port(); }

void LocalKinesis::script(const Fault& fault) {
  const auto turn = impl_->loop.lock();
  impl_->gateway.script(fault);
}

void LocalKinesis::clear_faults() {
  const auto turn = impl_->loop.lock();
  impl_->gateway.faults.clear();
}

void LocalKinesis::drop_connections() {
  const auto turn = impl_->loop.lock();
  impl_->listener.drop_connections();
}

void LocalKinesis::advance_clock(std::chrono::milliseconds by) {
  const auto turn = impl_->loop.lock();
  impl_->gateway.advance_clock(by);
}

Timestamp LocalKinesis::now() const {
  const auto turn = impl_->loop.lock();
  return impl_->gateway.now();
}

void LocalKinesis::create_stream(const std::string& name, int shards) {
  const auto turn = impl_->loop.lock();
  model::create_directly(impl_->gateway.service, name, {.shards = shards}, impl_->gateway.now());
}

void LocalKinesis::delete_stream(const std::string& name) {
  const auto turn = impl_->loop.lock();
  impl_->gateway.service.erase(*impl_->stream(name));
}

std::string LocalKinesis::stream_arn(const std::string& name) const {
  const auto turn = impl_->loop.lock();
  return impl_->stream(name)->info.arn;
}

std::vector<Shard> LocalKinesis::shards(const std::string& stream) const {
  const auto turn = impl_->loop.lock();
  return impl_->stream(stream)->list();
}

std::vector<std::string> LocalKinesis::split(const std::string& stream, const std::string& shard_id,
                                             std::optional<HashKey> at) {
  const auto turn = impl_->loop.lock();
  return value_or_throw(impl_->stream(stream)->split(shard_id, at));
}

std::string LocalKinesis::merge(const std::string& stream, const std::string& shard_id,
                                const std::string& adjacent_id) {
  const auto turn = impl_->loop.lock();
  return value_or_throw(impl_->stream(stream)->merge(shard_id, adjacent_id));
}

LocalRecord LocalKinesis::put(const std::string& stream, std::string_view partition_key,
                              std::string_view data, std::optional<HashKey> explicit_hash_key) {
  if (!is_utf8(partition_key)) throw Error{ErrorCode::invalid_argument, "a partition key must be UTF-8"};
  const auto turn = impl_->loop.lock();
  return model::put_directly(impl_->gateway.service, *impl_->stream(stream),
                             {data, partition_key, explicit_hash_key});
}

std::vector<LocalRecord> LocalKinesis::records(const std::string& stream, const std::string& shard_id) const {
  const auto turn = impl_->loop.lock();
  return model::read_directly(*impl_->stream(stream), shard_id);
}

CallCounts LocalKinesis::counts(const std::string& operation) const {
  const auto turn = impl_->loop.lock();
  return impl_->gateway.counter.total(operation);
}

}  // namespace weir
