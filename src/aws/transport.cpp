#include "aws/transport.hpp"

#include <algorithm>
#include <thread>

#include "aws/credential_sources.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t usual_max_threads = 4;
// Each thread has its own share of the connections, and a smaller share would queue while others are free.
constexpr std::size_t min_connections_per_thread = 4;

std::size_t data_threads(const ClientOptions& options) {
  const std::size_t cores =
      std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, usual_max_threads);
  const std::size_t wanted = options.io_threads > 0 ? options.io_threads : cores;
  return std::clamp<std::size_t>(options.max_connections / min_connections_per_thread, 1, wanted);
}

// Shutdown waits for the runtime's own threads, so when one of those asks for it, another thread does it.
void destroy(Transport* transport) {
  if (!on_runtime_thread()) return delete transport;
  std::thread{[transport, delay = std::make_unique<ExitDelay>()] { delete transport; }}.detach();
}

}  // namespace

std::shared_ptr<Runtime> Runtime::create(const ClientOptions& options) {
  return Transport::create(options, Environment::of_process());
}

void Runtime::call(Service service, std::string operation, std::string resource, const Json& body,
                   std::stop_token stop, Callback<Json> done) {
  ErrorContext context{.resource = resource,
                       .action = cat(traits_of(service).signing_name, ":", operation),
                       .may_have_applied = true};
  Request request{.service = service,
                  .operation = std::move(operation),
                  .resource = std::move(resource),
                  .body = body.is_null() ? "{}" : body.dump()};
  send(std::move(request), std::move(stop),
       [about = std::move(context), deliver = std::move(done)](Result<Response> reply) mutable {
         if (!reply) return deliver(std::unexpected{reply.error()});
         auto json = reply->body.empty() ? Json{} : Json::parse(reply->body);
         if (!json)
           return deliver(
               fail(ErrorCode::bad_data, "the reply is not JSON; check the endpoint", std::move(about)));
         deliver(std::move(json));
       });
}

std::shared_ptr<Transport> Transport::create(const ClientOptions& options, Environment environment) {
  return {new Transport{value_or_throw(Settings::resolve(options, std::move(environment)))}, destroy};
}

Transport::Transport(Settings settings)
    : settings_{std::move(settings)},
      log_{settings_.options.log},
      network_{1 + data_threads(settings_.options), settings_.ca_bundle} {
  const std::size_t threads = data_threads(settings_.options);
  const std::size_t connections = settings_.options.max_connections;
  lanes_.emplace_back(settings_, clocks_, network_, 0, connections);
  for (std::size_t i = 0; i < threads; ++i)
    lanes_.emplace_back(settings_, clocks_, network_, 1 + i, (connections + i) / threads);
  for (const Service service : all_services) {
    credentials_[service] =
        &cache_for(settings_.services[service].role_arn, settings_.services[service].local);
  }
}

Transport::~Transport() {
  for (auto& [key, cache] : caches_) cache.close();
  // Twice, because a last callback on one lane can start a call on another.
  for (int round = 0; round < 2; ++round) std::ranges::for_each(lanes_, &Lane::close);
}

CredentialCache& Transport::cache_for(const std::string& role_arn, bool local) {
  CredentialCache* base = role_arn.empty() ? nullptr : &cache_for("", local);
  const Role role{role_arn, settings_.options.role_session_name, settings_.options.role_external_id};
  auto fetch = [this, base, role, local](std::stop_token stop, bool renewing) -> Result<Keys> {
    const SourceContext context{settings_, [&](Job job) { return run(std::move(job), stop); }, stop};
    try {
      return base != nullptr ? assume_role(context, role, {.cache = base})
                             : find_credentials(context, local, renewing);
    } catch (const Error& error) {
      // Callers would read these as news about their own stream or table.
      const bool misleading =
          error.code() == ErrorCode::not_found || error.code() == ErrorCode::invalid_argument;
      return fail(misleading ? ErrorCode::credentials : error.code(), error.what());
    }
  };
  return caches_.try_emplace({role_arn, local}, std::move(fetch), log_).first->second;
}

Lane& Transport::lane_for(Service service) {
  if (service == Service::dynamodb || service == Service::sts) return lanes_.front();
  return *std::ranges::min_element(lanes_.begin() + 1, lanes_.end(), {}, &Lane::load);
}

void Transport::send(Request request, std::stop_token stop, Callback<Response> done) {
  const Service service = request.service;
  lane_for(service).send({.request = std::move(request), .cache = credentials_[service]}, std::move(stop),
                         std::move(done));
}

Result<Response> Transport::run(Job job, std::stop_token stop) {
  return wait_for<Response>(
      [&](Callback<Response> done) { lanes_.front().send(std::move(job), stop, std::move(done)); });
}

TimeBounds Transport::service_time(Service service) const {
  return clocks_[service].read(std::chrono::steady_clock::now(), wall_clock(),
                               settings_.services[service].local);
}

}  // namespace weir::aws
