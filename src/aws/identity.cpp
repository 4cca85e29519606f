#include "weir/identity.hpp"

#include <condition_variable>

#include "aws/encoding.hpp"
#include "aws/endpoints.hpp"
#include "aws/transport.hpp"

namespace weir {
namespace {

using aws::Service;

aws::Transport& transport_of(const Client& client) {
  return dynamic_cast<aws::Transport&>(*client.runtime());
}

aws::SharedKeys await_keys(aws::CredentialCache& cache, std::stop_token stop) {
  // Shared, because the fetch goes on after a stop request.
  struct Answer {
    std::mutex mutex;
    std::condition_variable_any given;
    std::optional<Result<aws::SharedKeys>> keys;
  };
  const auto answer = std::make_shared<Answer>();
  cache.wait([answer](Result<aws::SharedKeys> keys) {
    const std::lock_guard lock{answer->mutex};
    answer->keys = std::move(keys);
    answer->given.notify_all();
  });
  std::unique_lock lock{answer->mutex};
  if (!answer->given.wait(lock, stop, [&] { return answer->keys.has_value(); }))
    throw Error{ErrorCode::cancelled, "cancelled"};
  return value_or_throw(*answer->keys);
}

}  // namespace

ClientSetup describe_setup(const Client& client, std::stop_token stop) {
  aws::Transport& transport = transport_of(client);
  const aws::Settings& settings = transport.settings();
  return {.region = settings.region,
          .kinesis_endpoint = value_or_throw(aws::endpoint_for(settings, {})).origin(),
          .credential_source = await_keys(transport.credentials(Service::kinesis), std::move(stop))->source,
          .local = settings.services[Service::kinesis].local};
}

CallerIdentity caller_identity(const Client& client, std::stop_token stop) {
  aws::Transport& transport = transport_of(client);
  aws::Job job{.request = {.service = Service::sts,
                           .operation = "GetCallerIdentity",
                           .body = "Action=GetCallerIdentity&Version=2011-06-15"},
               .cache = &transport.credentials(Service::kinesis)};
  const std::string reply = value_or_throw(transport.run(std::move(job), std::move(stop))).body;
  return {.account = aws::xml_text(reply, "Account"), .arn = aws::xml_text(reply, "Arn")};
}

}  // namespace weir
