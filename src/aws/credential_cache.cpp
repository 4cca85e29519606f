#include "aws/credential_cache.hpp"

#include <algorithm>

#include "aws/network.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr Duration renew_margin = 5min;
constexpr Duration expiry_margin = 10s;
constexpr Duration retry_while_valid = 5s;
constexpr Duration retry_without_keys = 500ms;
// Keys that look expired on arrival are tried anyway, since the local clock may be what is wrong.
constexpr Duration doubtful_lifetime = 20s;

}  // namespace

SharedKeys CredentialCache::current() {
  const std::lock_guard lock{mutex_};
  return usable_keys(std::chrono::steady_clock::now());
}

SharedKeys CredentialCache::usable_keys(Instant now) {
  if (now >= renew_at_) start_fetch();
  return now < usable_until_ ? keys_ : nullptr;
}

void CredentialCache::wait(Callback<SharedKeys> done) {
  std::unique_lock lock{mutex_};
  Result<SharedKeys> result = usable_keys(std::chrono::steady_clock::now());
  if (!*result) {
    if (fetching_) return waiting_.push_back(std::move(done));
    result = std::unexpected{failure_.value_or(Error{ErrorCode::closed, "the client is closed"})};
  }
  lock.unlock();
  done(std::move(result));
}

void CredentialCache::discard(const SharedKeys& keys) {
  const std::lock_guard lock{mutex_};
  if (keys != keys_) return;
  keys_.reset();
  renew_at_ = {};
}

void CredentialCache::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  const std::jthread stopped_and_joined = std::move(thread_);
  lock.unlock();
}

void CredentialCache::start_fetch() {
  if (fetching_ || closed_) return;
  fetching_ = true;
  // The last thread may still be answering its waiters, so the new one joins it, outside the lock.
  thread_ =
      std::jthread{[this, renewing = renewing_, last = std::move(thread_)](std::stop_token stop) mutable {
        mark_runtime_thread();
        last = {};
        finish_fetch(fetch_(std::move(stop), renewing));
      }};
}

void CredentialCache::finish_fetch(Result<Keys> fetched) {
  std::unique_lock lock{mutex_};
  const Instant now = std::chrono::steady_clock::now();
  const bool still_valid = keys_ && now < usable_until_;
  const bool warn = !fetched && still_valid && !closed_;
  fetching_ = false;
  if (fetched) {
    store(std::move(*fetched), now);
  } else {
    failure_ = fetched.error();
    renew_at_ = still_valid ? std::min(now + retry_while_valid, usable_until_) : now + retry_without_keys;
  }
  const auto result = fetched ? Result<SharedKeys>{keys_} : std::unexpected{fetched.error()};
  auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  if (warn)
    log_.warning(cat("cannot renew the credentials, which are still valid: ", fetched.error().what()));
  for (auto& done : waiting) done(result);
}

void CredentialCache::store(Keys keys, Instant now) {
  renew_at_ = usable_until_ = Instant::max();
  if (keys.expiry) {
    Duration lifetime = std::clamp<std::chrono::milliseconds>(*keys.expiry - wall_clock(), 0h, 48h);
    if (lifetime == 0s) lifetime = doubtful_lifetime;
    renew_at_ = now + lifetime - std::min(renew_margin, lifetime / 2);
    usable_until_ = now + lifetime - std::min(expiry_margin, lifetime / 10);
  }
  keys_ = std::make_shared<const Keys>(std::move(keys));
  failure_.reset();
  renewing_ = true;
}

}  // namespace weir::aws
