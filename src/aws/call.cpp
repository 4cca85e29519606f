#include "aws/call.hpp"

#include <algorithm>

#include "aws/encoding.hpp"
#include "aws/endpoints.hpp"
#include "aws/errors.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir::aws {
namespace {

// LimitExceeded on a write can be a hard quota, which no wait cures.
constexpr int max_limit_retries = 3;

}  // namespace

Lane::Lane(const Settings& settings, PerService<ServiceClock>& clocks, Network& network, std::size_t index,
           std::size_t max_connections)
    : settings_{settings},
      clocks_{clocks},
      network_{network},
      loop_{network.loop(index)},
      max_connections_{max_connections} {}

void Lane::send(Job job, std::stop_token stop, Callback<Response> done) {
  ++load_;
  loop_.post([call = std::make_shared<Call>(*this, std::move(job), std::move(done)),
              token = std::move(stop)]() mutable { call->start(std::move(token)); });
}

void Lane::close() {
  std::ignore = wait_for<void>([&](Callback<void> done) {
    loop_.post([this, drained = std::move(done)]() mutable {
      drain([signal = std::move(drained)]() mutable { signal({}); });
    });
  });
}

void Lane::drain(Task drained) {
  closed_ = true;
  while (!calls_.empty()) std::shared_ptr{calls_.front()}->abort(ErrorCode::closed, "the client is closed");
  pools_.clear();
  if (load_ == 0) return drained();
  // Some calls have been posted and have yet to start.
  loop_.post([this, again = std::move(drained)]() mutable { drain(std::move(again)); });
}

Result<Pool*> Lane::pool_for(const Url& url, bool http2, bool direct) {
  const std::string key = cat(url.origin(), http2 ? " h2" : "", direct ? " direct" : "");
  if (const auto found = pools_.find(key); found != pools_.end()) return &found->second;
  const auto proxy = direct ? std::nullopt : settings_.proxy_for(url);
  if (!proxy) return std::unexpected{proxy.error()};
  const PoolOptions options{.origin = url,
                            .proxy = *proxy,
                            .http2 = http2,
                            .max_connections = http2 ? SIZE_MAX : max_connections_,
                            .connect_timeout = settings_.options.connect_timeout};
  return &pools_.try_emplace(key, network_, loop_, options).first->second;
}

Call::Call(Lane& lane, Job job, Callback<Response> done)
    : lane_{lane},
      job_{std::make_shared<Job>(std::move(job))},
      request_{job_->request},
      done_{std::move(done)},
      timer_{lane.loop_},
      backoff_{lane.settings_.options.first_backoff, lane.settings_.options.max_backoff},
      throttle_backoff_{lane.settings_.options.first_throttle_backoff, lane.settings_.options.max_backoff} {}

void Call::start(std::stop_token stop) {
  place_ = lane_.calls_.insert(lane_.calls_.end(), shared_from_this());
  if (lane_.closed_) return abort(ErrorCode::closed, "the client is closed");
  if (stop.stop_requested()) return abort(ErrorCode::cancelled, "cancelled");
  if (stop.stop_possible()) {
    on_stop_.emplace(std::move(stop), [this] {
      lane_.loop_.post([weak = weak_from_this()] {
        if (const auto call = weak.lock()) call->abort(ErrorCode::cancelled, "cancelled");
      });
    });
  }
  const Duration limit = job_->call_timeout.value_or(lane_.settings_.options.call_timeout);
  deadline_ = lane_.loop_.now() + std::max(limit, request_.attempt_timeout.value_or(0s));

  auto url = job_->url ? *job_->url : endpoint_for(lane_.settings_, request_);
  if (!url) return fail_with(url.error());
  url_ = std::move(*url);
  const auto pool = lane_.pool_for(url_, request_.idle_limit.has_value(), job_->direct);
  if (!pool) return fail_with(pool.error());
  pool_ = *pool;
  body_hash_ = to_hex(sha256(request_.body));
  attempt();
}

void Call::abort(ErrorCode code, std::string_view cause) {
  if (!done_) return;
  aborted_ = true;
  if (exchange_) return std::shared_ptr{exchange_}->abort({code, cause});
  fail_with({code, cause});
}

void Call::attempt() {
  if (job_->cache != nullptr) {
    job_->keys = job_->cache->current();
    if (!job_->keys) return wait_for_keys();
  }
  transmit();
}

void Call::wait_for_keys() {
  timer_.at(deadline_, [this] { fail_with({ErrorCode::timeout, "the credentials did not come in time"}); });
  // The caches are closed before the lanes, so the loop is still there.
  job_->cache->wait([&loop = lane_.loop_, weak = weak_from_this()](Result<SharedKeys> fetched) {
    loop.post([weak, keys = std::move(fetched)] {
      const auto call = weak.lock();
      if (!call || !call->done_) return;
      call->timer_.cancel();
      // The source's own service code would read as this call's.
      if (!keys) return call->fail_with({keys.error().code(), keys.error().what()});
      call->job_->keys = *keys;
      call->transmit();
    });
  });
}

void Call::transmit() {
  attempted_at_ = lane_.loop_.now();
  const Duration left = deadline_ - attempted_at_;
  const Duration usual = std::min<Duration>(lane_.settings_.options.attempt_timeout, left);
  HttpRequest http{
      .request = {job_, &request_},
      .path = url_.path,
      .headers = [this] { return headers(); },
      .queue_limit = left,
      .timeout = request_.idle_limit.value_or(std::min(request_.attempt_timeout.value_or(usual), left)),
      .repeatable = is_read_only(request_.operation)};
  exchange_ = std::make_shared<Exchange>(*pool_, lane_.loop_, std::move(http),
                                         [this](Result<HttpReply> reply) { on_reply(std::move(reply)); });
  exchange_->submit();
}

Headers Call::headers() {
  const ServiceTraits& traits = traits_of(request_.service);
  Headers headers;
  headers.reserve(request_.headers.size() + 7);
  headers.emplace_back("host", url_.authority());
  for (const auto& [name, value] : request_.headers) headers.emplace_back(to_lower(name), value);
  if (job_->url) return headers;

  if (!traits.content_type.empty()) headers.emplace_back("content-type", traits.content_type);
  if (!traits.target_prefix.empty())
    headers.emplace_back("x-amz-target", cat(traits.target_prefix, request_.operation));
  if (request_.service == Service::s3) headers.emplace_back("x-amz-content-sha256", body_hash_);
  if (!job_->keys) return headers;
  signed_instant_ = lane_.loop_.now();
  signed_at_ = signing_time();
  lane_.signers_[request_.service].sign({.service = traits.signing_name,
                                         .region = lane_.settings_.region,
                                         .method = request_.method,
                                         .path = url_.path,
                                         .body_hash = body_hash_,
                                         .time = signed_at_},
                                        job_->keys->credentials, headers);
  return headers;
}

Timestamp Call::signing_time() const {
  return lane_.clocks_[request_.service].signing_time(lane_.loop_.now(), wall_clock());
}

void Call::on_reply(Result<HttpReply> reply) {
  exchange_.reset();
  if (!reply) return on_failure(reply.error());
  if (!job_->url) lane_.clocks_[request_.service].observe(reply->date, reply->sent, reply->answered);
  if (reply->ok()) return finish(std::move(reply->response));
  unreachable_since_.reset();
  const Error error =
      to_error(parse_fault(reply->status, reply->error_type, reply->response.body), action(), {});
  if (mend(error) && lane_.loop_.now() < deadline_) return attempt();
  if (error.code() != ErrorCode::credentials || !job_->keys) return on_failure(error);
  fail_with({error.code(), cat(error.cause(), "; source: ", job_->keys->source), error.context()});
}

// Whether the cause of a refusal has been put right, so that the same request can now pass.
bool Call::mend(const Error& error) {
  if (!job_->keys) return false;
  if (may_be_clock_skew(error)) {
    const auto passed =
        std::chrono::duration_cast<std::chrono::milliseconds>(lane_.loop_.now() - signed_instant_);
    return std::chrono::abs(signing_time() - passed - signed_at_) > 1min &&
           !std::exchange(mended_clock_, true);
  }
  if (error.code() != ErrorCode::credentials || job_->cache == nullptr) return false;
  job_->cache->discard(job_->keys);
  return is_expired_token(error) && !std::exchange(mended_token_, true);
}

void Call::on_failure(const Error& error) {
  may_have_applied_ |= error.context().may_have_applied;
  const auto delay = request_.retry && !aborted_ ? retry_delay(error) : std::nullopt;
  // An attempt with no time to finish would turn a clear refusal into an unknown outcome.
  const Duration needed = std::min<Duration>(1s, lane_.settings_.options.call_timeout / 4);
  if (!delay || lane_.loop_.now() + *delay + needed >= deadline_) return fail_with(error);
  timer_.after(*delay, [this] { attempt(); });
}

std::optional<Duration> Call::retry_delay(const Error& error) {
  const ErrorContext& context = error.context();
  // Only the caller knows where a broken subscription must resume.
  if (request_.idle_limit && context.may_have_applied && context.service_code.empty()) return std::nullopt;
  const bool quota =
      context.service_code == "LimitExceeded" && throttle_backoff_.failures() < max_limit_retries;
  if (error.code() == ErrorCode::throttled || quota) return throttle_backoff_.next(lane_.loop_.random());
  if (!error.retryable()) return std::nullopt;

  const Duration delay = backoff_.next(lane_.loop_.random());
  if (error.code() != ErrorCode::network || context.may_have_applied) {
    unreachable_since_.reset();
    return delay;
  }
  // A host that cannot be reached at all is most often a wrong address, which the user should hear of soon.
  unreachable_since_ = unreachable_since_.value_or(attempted_at_);
  const Duration left = *unreachable_since_ + lane_.settings_.options.connect_timeout - lane_.loop_.now();
  return left > 0s ? std::optional{std::min(delay, left)} : std::nullopt;
}

std::string Call::action() const {
  return job_->url ? request_.operation
                   : cat(traits_of(request_.service).signing_name, ":", request_.operation);
}

void Call::fail_with(const Error& error) {
  finish(fail(error.code(), error.cause(),
              {.resource = request_.resource,
               .action = action(),
               .service_code = error.context().service_code,
               .may_have_applied = may_have_applied_}));
}

void Call::finish(Result<Response> result) {
  const auto self = shared_from_this();
  timer_.cancel();
  on_stop_.reset();
  lane_.calls_.erase(place_);
  // Before the callback, so that a caller's next request finds this lane idle and reuses its connection.
  --lane_.load_;
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace weir::aws
