#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/logger.hpp"
#include "base/result.hpp"
#include "base/time.hpp"
#include "weir/client_options.hpp"

namespace weir::aws {

struct Keys {
  Credentials credentials;
  std::optional<Timestamp> expiry;
  std::string source;  // For people: "environment variables".
};

using SharedKeys = std::shared_ptr<const Keys>;

// Keeps one set of credentials fresh. They are renewed in the background before they expire, so calls wait
// only for the first. Any thread may call.
class CredentialCache {
 public:
  // Blocks, on a thread that lasts for one fetch. `renewing` says that an earlier fetch succeeded.
  using Fetch = std::function<Result<Keys>(std::stop_token stop, bool renewing)>;

  CredentialCache(Fetch fetch, Logger log) : fetch_{std::move(fetch)}, log_{std::move(log)} {}

  // Null if the caller must wait.
  SharedKeys current();
  // `done` runs inside this call or on the fetching thread.
  void wait(Callback<SharedKeys> done);
  // The service refused these.
  void discard(const SharedKeys& keys);
  // Ends any fetch and its thread. Later waits fail.
  void close();

 private:
  SharedKeys usable_keys(Instant now);
  void start_fetch();
  void finish_fetch(Result<Keys> fetched);
  void store(Keys keys, Instant now);

  const Fetch fetch_;
  const Logger log_;

  std::mutex mutex_;
  SharedKeys keys_;
  Instant renew_at_;
  Instant usable_until_;
  std::optional<Error> failure_;  // Stands in for a new fetch until `renew_at_`.
  std::vector<Callback<SharedKeys>> waiting_;
  bool fetching_ = false;
  bool renewing_ = false;
  bool closed_ = false;
  std::jthread thread_;
};

}  // namespace weir::aws
