#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include "aws/credential_cache.hpp"
#include "aws/exchange.hpp"
#include "aws/service_clock.hpp"
#include "aws/settings.hpp"
#include "aws/signer.hpp"
#include "base/backoff.hpp"

namespace weir::aws {

// A request, and how to send it.
struct Job {
  Request request;
  // What signs it: the cache if there is one, else the keys, else nothing.
  CredentialCache* cache = nullptr;
  SharedKeys keys;
  // For a source of credentials that is none of the services. `request.operation` is then the whole action.
  std::optional<Url> url;
  bool direct = false;  // Never through a proxy.
  std::optional<Duration> call_timeout;
};

class Call;

// One I/O thread with its own connections and calls, so that none of them needs a lock.
class Lane {
 public:
  Lane(const Settings& settings, PerService<ServiceClock>& clocks, Network& network, std::size_t index,
       std::size_t max_connections);

  // Any thread may call these three.
  void send(Job job, std::stop_token stop, Callback<Response> done);
  std::size_t load() const { return load_.load(std::memory_order_relaxed); }
  // Fails all calls and closes all connections. Blocks until every callback has returned.
  void close();

 private:
  friend Call;

  Result<Pool*> pool_for(const Url& url, bool http2, bool direct);
  void drain(Task drained);

  const Settings& settings_;
  PerService<ServiceClock>& clocks_;
  Network& network_;
  IoLoop loop_;
  std::size_t max_connections_;
  std::atomic<std::size_t> load_ = 0;
  std::map<std::string, Pool> pools_;
  PerService<Signer> signers_;
  std::list<std::shared_ptr<Call>> calls_;
  bool closed_ = false;
};

// One job through all its attempts. On its lane only.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Lane& lane, Job job, Callback<Response> done);

  void start(std::stop_token stop);
  void abort(ErrorCode code, std::string_view cause);

 private:
  void attempt();
  void wait_for_keys();
  void transmit();
  Headers headers();
  void on_reply(Result<HttpReply> reply);
  void on_failure(const Error& error);
  bool mend(const Error& error);
  std::optional<Duration> retry_delay(const Error& error);
  std::string action() const;
  Timestamp signing_time() const;
  void fail_with(const Error& error);
  void finish(Result<Response> result);

  Lane& lane_;  // Not to be used once `done_` is empty.
  // Apart from the call, so that a cancelled exchange can keep the body until the CRT lets go of it.
  std::shared_ptr<Job> job_;
  const Request& request_;
  Callback<Response> done_;
  std::list<std::shared_ptr<Call>>::iterator place_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  Timer timer_;
  Instant deadline_;

  Url url_;
  Pool* pool_ = nullptr;
  std::string body_hash_;
  std::shared_ptr<Exchange> exchange_;
  Instant attempted_at_;
  Timestamp signed_at_;
  Instant signed_instant_;

  Backoff backoff_;
  Backoff throttle_backoff_;
  std::optional<Instant> unreachable_since_;
  bool mended_clock_ = false;
  bool mended_token_ = false;
  bool aborted_ = false;
  bool may_have_applied_ = false;  // By any attempt so far.
};

}  // namespace weir::aws
