#pragma once

#include <deque>
#include <map>
#include <memory>

#include "aws/call.hpp"
#include "aws/runtime.hpp"

namespace weir::aws {

// The Runtime that talks to real servers.
class Transport final : public Runtime {
 public:
  // Throws Error for settings that cannot work.
  static std::shared_ptr<Transport> create(const ClientOptions& options, Environment environment);

  explicit Transport(Settings settings);
  ~Transport() override;

  void send(Request request, std::stop_token stop, Callback<Response> done) override;
  TimeBounds service_time(Service service) const override;
  const std::string& region() const override { return settings_.region; }
  const Logger& log() const override { return log_; }

  const Settings& settings() const { return settings_; }
  CredentialCache& credentials(Service service) { return *credentials_[service]; }
  // Blocks. Not on an I/O thread.
  Result<Response> run(Job job, std::stop_token stop);

 private:
  CredentialCache& cache_for(const std::string& role_arn, bool local);
  Lane& lane_for(Service service);

  const Settings settings_;
  const Logger log_;
  PerService<ServiceClock> clocks_;
  Network network_;
  // The first is for leases and credentials, which must never wait behind records.
  std::deque<Lane> lanes_;
  std::map<std::pair<std::string, bool>, CredentialCache> caches_;
  PerService<CredentialCache*> credentials_;
};

}  // namespace weir::aws
