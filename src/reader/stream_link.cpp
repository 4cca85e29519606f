#include "reader/stream_link.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir {
namespace {

constexpr Duration creation_limit = 2min;

}  // namespace

StreamLink::StreamLink(ReadContext& context, std::string name)
    : context_{context},
      name_{std::move(name)},
      until_{context.options.until},
      consumer_name_{context.options.fan_out.consumer_name},
      consumer_arn_{context.options.fan_out.consumer_arn} {}

void StreamLink::open(Callback<StreamInfo> done) {
  give_up_at_ = context_.loop.now() + creation_limit;
  describe([this, opened = std::move(done)](const Result<void>& result) mutable {
    opened(result.transform([this] { return info_; }));
  });
}

void StreamLink::describe(Callback<void> done) {
  context_.api.describe(
      address(), epoch_.token(), [this, next = std::move(done)](Result<StreamInfo> info) mutable {
        if (info && info->status == StreamStatus::creating) {
          return look_again(&StreamLink::describe, "the stream", std::move(next));
        }
        const auto accepted =
            std::move(info).and_then([this](StreamInfo found) { return accept(std::move(found)); });
        if (accepted && !consumer_name_.empty()) return find_consumer(std::move(next));
        next(accepted);
      });
}

Result<void> StreamLink::accept(StreamInfo info) {
  const FanOutOptions& fan_out = context_.options.fan_out;
  const auto refuse = [&](ErrorCode code, std::string_view cause) {
    return fail(code, cause, {.resource = name_});
  };
  if (info.status == StreamStatus::deleting)
    return refuse(ErrorCode::not_found, "the stream is being deleted");
  if (!info_.arn.empty() && info.created != info_.created) {
    return refuse(ErrorCode::not_found, "the stream was deleted, and a new one has its name");
  }
  if (fan_out.wanted() && info.dynamodb) {
    return refuse(ErrorCode::invalid_argument, "DynamoDB Streams has no fan-out; read it by polling");
  }
  if (!fan_out.consumer_arn.empty() && !fan_out.consumer_arn.starts_with(info.arn + "/consumer/")) {
    return refuse(ErrorCode::invalid_argument,
                  cat(fan_out.consumer_arn, " is not a consumer of this stream"));
  }
  info_ = std::move(info);
  if (!found_at_) found_at_ = service_time();
  if (context_.options.until_now && !until_) until_ = context_.api.service_time(address()).latest + 1ms;
  if (fan_out.wanted() && consumer_name_.empty() && consumer_arn_.empty()) {
    consumer_name_ = cat("weir-", context_.loop.random());
    owns_consumer_ = true;
  }
  return {};
}

void StreamLink::find_consumer(Callback<void> done) {
  context_.api.describe_consumer(info_.arn, consumer_name_, epoch_.token(),
                                 [this, next = std::move(done)](Result<StreamConsumer> found) mutable {
                                   if (found || found.error().code() != ErrorCode::not_found)
                                     return on_consumer(std::move(found), std::move(next));
                                   context_.api.register_consumer(
                                       info_.arn, consumer_name_, epoch_.token(),
                                       [this, last = std::move(next)](Result<StreamConsumer> made) mutable {
                                         on_consumer(std::move(made), std::move(last));
                                       });
                                 });
}

void StreamLink::on_consumer(Result<StreamConsumer> consumer, Callback<void> done) {
  // A conflict means that another worker registered the name first.
  if (!consumer && consumer.error().code() != ErrorCode::conflict)
    return done(std::unexpected{consumer.error()});
  if (!consumer || consumer->status != StreamConsumer::Status::active) {
    return look_again(&StreamLink::find_consumer, cat("the fan-out consumer ", consumer_name_),
                      std::move(done));
  }
  consumer_arn_ = consumer->arn;
  done({});
}

void StreamLink::look_again(void (StreamLink::*step)(Callback<void>), std::string_view subject,
                            Callback<void> done) {
  if (context_.loop.now() >= give_up_at_) {
    return done(fail(ErrorCode::timeout, cat(subject, " is not active after ", to_text(creation_limit)),
                     {.resource = name_}));
  }
  timer_.after(context_.loop.random_between(200ms, 600ms),
               [this, step, next = std::move(done)]() mutable { (this->*step)(std::move(next)); });
}

void StreamLink::close(Task done) {
  epoch_.advance();
  timer_.cancel();
  if (!owns_consumer_) return timer_.after(0s, std::move(done));

  auto finish = [this, closed = std::move(done)](const Result<void>& result) mutable {
    if (!result && result.error().code() != ErrorCode::not_found) {
      context_.logger.about(name_).warning(
          cat("the fan-out consumer ", consumer_name_, " is still registered: ", result.error().what()));
    }
    closed();
  };
  if (!consumer_arn_.empty())
    return context_.api.deregister_consumer(consumer_arn_, epoch_.token(), std::move(finish));
  // Opening was cut short, perhaps after the registration took effect.
  context_.api.describe_consumer(info_.arn, consumer_name_, epoch_.token(),
                                 [this, last = std::move(finish)](Result<StreamConsumer> found) mutable {
                                   if (!found) return last(std::unexpected{found.error()});
                                   context_.api.deregister_consumer(found->arn, epoch_.token(),
                                                                    std::move(last));
                                 });
}

void StreamLink::check(const std::string& shard_id, std::stop_token stop, Callback<bool> has_expired) {
  inquiries_.push_back({shard_id, std::move(stop), std::move(has_expired)});
  if (inquiries_.size() == 1) timer_.at(std::max(next_check_, context_.loop.now()), [this] { run_check(); });
}

void StreamLink::run_check() {
  give_up_at_ = context_.loop.now() + creation_limit;
  describe([this](const Result<void>& described) {
    if (!described) return answer(std::unexpected{described.error()});
    context_.api.list_shards(address(), {}, epoch_.token(),
                             [this](Result<std::vector<Shard>> listing) { answer(std::move(listing)); });
  });
}

void StreamLink::answer(Result<std::vector<Shard>> listing) {
  next_check_ = context_.loop.now() + 500ms;
  if (listing) std::ranges::sort(*listing, {}, &Shard::id);
  for (Inquiry& inquiry : std::exchange(inquiries_, {})) {
    if (inquiry.stop.stop_requested()) continue;
    inquiry.has_expired(listing.transform([&](const std::vector<Shard>& shards) {
      // Ids rise with time, so a shard past the end of the listing is too new for it.
      const auto place = std::ranges::lower_bound(shards, inquiry.shard_id, {}, &Shard::id);
      return shards.empty() || (place != shards.end() && place->id != inquiry.shard_id);
    }));
  }
}

}  // namespace weir
