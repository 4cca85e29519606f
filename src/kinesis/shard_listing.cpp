// Pages through the shards of a stream of either service.
#include <algorithm>

#include "kinesis/calls.hpp"
#include "kinesis/shapes.hpp"
#include "kinesis/stream_name.hpp"

namespace weir::kinesis {
namespace {

class Listing : public std::enable_shared_from_this<Listing> {
 public:
  Listing(Calls calls, std::string stream, ShardQuery query, Callback<std::vector<Shard>> done)
      : calls_{std::move(calls)},
        stream_{std::move(stream)},
        query_{std::move(query)},
        done_{std::move(done)} {}

  void start() {
    shards_.clear();
    token_.clear();
    Json request = request_for(stream_);
    if (!query_.after_shard_id.empty()) {
      request.set("ExclusiveStartShardId", query_.after_shard_id);
    } else if (query_.open_only && !dynamodb()) {
      request.set("ShardFilter", Json::object({{"Type", "AT_LATEST"}}));
    }
    fetch(request);
  }

 private:
  bool dynamodb() const { return is_dynamodb(stream_); }
  const char* operation() const { return dynamodb() ? "DescribeStream" : "ListShards"; }

  void fetch(const Json& request) {
    calls_.call(stream_, operation(), request, [self = shared_from_this()](Result<Json> reply) {
      if (reply) return self->take(self->dynamodb() ? (*reply)["StreamDescription"] : *reply);
      if (reply.error().code() == ErrorCode::expired && --self->restarts_left_ >= 0) return self->start();
      self->done_(std::unexpected{reply.error()});
    });
  }

  void take(const Json& page) {
    const std::string& token = page[dynamodb() ? "LastEvaluatedShardId" : "NextToken"].text();
    auto shards = read_shards(page["Shards"]);
    if (!page["Shards"].is_array()) shards = fail(ErrorCode::bad_data, "the reply has no list of shards");
    if (!token.empty() && token == token_) shards = fail(ErrorCode::bad_data, "the listing repeats a page");
    if (!shards) return done_(std::unexpected{in_call(shards.error(), stream_, operation())});

    // Some servers ignore the filters, so they are applied here too.
    for (Shard& shard : *shards) {
      if (shard.id > query_.after_shard_id && !(query_.open_only && shard.closed()))
        shards_.push_back(std::move(shard));
    }
    if (token.empty()) return done_(std::move(shards_));
    token_ = token;
    // Kinesis refuses a token that comes with the stream's name or a filter.
    fetch(dynamodb() ? request_for(stream_).set("ExclusiveStartShardId", token)
                     : Json::object({{"NextToken", token}}));
  }

  Calls calls_;
  std::string stream_;
  ShardQuery query_;
  Callback<std::vector<Shard>> done_;
  std::vector<Shard> shards_;
  std::string token_;
  int restarts_left_ = 3;
};

}  // namespace

void Calls::list_shards(const std::string& stream, const ShardQuery& query,
                        Callback<std::vector<Shard>> done) const {
  resolve(stream, [calls = *this, query, done = std::move(done)](Result<std::string> resolved) mutable {
    if (!resolved) return done(std::unexpected{resolved.error()});
    std::make_shared<Listing>(calls, *resolved, query, std::move(done))->start();
  });
}

}  // namespace weir::kinesis
