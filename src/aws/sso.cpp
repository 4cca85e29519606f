#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "aws/credential_sources.hpp"
#include "aws/encoding.hpp"
#include "aws/endpoints.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr auto token_renew_margin = 5min;

// The AWS CLI reads this file too, so it is replaced whole, and only its owner may read it.
void replace_private_file(const std::string& path, const std::string& text) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool written = write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  if (close(file) != 0 || !written || std::rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
}

// A profile's login to IAM Identity Center, as `aws sso login` leaves it.
class SsoLogin {
 public:
  SsoLogin(const SourceContext& context, const Profiles& profiles, std::string name)
      : context_{context}, name_{std::move(name)}, profile_{profiles.profile(name_)} {
    const std::string session_name = profile_["sso_session"];
    const auto session = session_name.empty() ? profile_ : profiles.sso_session(session_name);
    region_ = session["sso_region"];
    if (!is_region(region_) || session["sso_start_url"].empty() || profile_["sso_account_id"].empty() ||
        profile_["sso_role_name"].empty()) {
      throw Error{
          ErrorCode::configuration,
          cat("profile ", name_,
              " needs sso_account_id, sso_role_name, and an sso-session with sso_start_url and sso_region")};
    }
    const std::string key = session_name.empty() ? session["sso_start_url"] : session_name;
    cache_path_ =
        context.settings.environment.expand_home(cat("~/.aws/sso/cache/", to_hex(sha1(key)), ".json"));
  }

  Keys role_credentials() const {
    const std::string query =
        encode_form({{"account_id", profile_["sso_account_id"]}, {"role_name", profile_["sso_role_name"]}});
    const auto reply = send(context_.settings.sso_endpoint, "portal.sso", "/federation/credentials?" + query,
                            {.operation = "sso:GetRoleCredentials",
                             .method = "GET",
                             .headers = {{"x-amz-sso_bearer_token", access_token()}}});
    if (!reply && reply.error().code() == ErrorCode::credentials) throw login_needed();
    const Json role = value_or_throw(reply)["roleCredentials"];
    return checked({{role["accessKeyId"].text(), role["secretAccessKey"].text(), role["sessionToken"].text()},
                    from_epoch_seconds(role["expiration"].number().value_or(0) / 1000),
                    cat("profile ", name_, " (SSO)")});
  }

 private:
  Error login_needed() const {
    return {ErrorCode::credentials,
            cat("the SSO login is missing or has expired; run `aws sso login --profile ", name_, "`")};
  }

  Result<Json> send(const std::optional<Url>& custom, std::string_view host_prefix, const std::string& path,
                    Request request) const {
    Url url = custom.value_or(regional_url(host_prefix, region_));
    url.path += path;
    const auto reply = context_.send({.request = std::move(request), .url = url});
    return reply ? Json::parse(reply->body) : std::unexpected{reply.error()};
  }

  std::string access_token() const {
    auto cached = Json::parse(read_settings_file(cache_path_).value_or(""));
    if (!cached) throw login_needed();
    std::string expiry_text = (*cached)["expiresAt"].text();
    if (expiry_text.ends_with("UTC")) expiry_text.resize(expiry_text.size() - 3);
    const Timestamp expiry = parse_iso8601(expiry_text).value_or(Timestamp{});
    if (expiry > wall_clock() + token_renew_margin) return (*cached)["accessToken"].text();
    const Result<void> renewed = renew(*cached);
    if (renewed || expiry > wall_clock()) return (*cached)["accessToken"].text();
    throw renewed.error().retryable() ? renewed.error() : login_needed();
  }

  Result<void> renew(Json& cached) const {
    if (cached["refreshToken"].text().empty()) return std::unexpected{login_needed()};
    const Json body = Json::object({{"grantType", "refresh_token"},
                                    {"clientId", cached["clientId"]},
                                    {"clientSecret", cached["clientSecret"]},
                                    {"refreshToken", cached["refreshToken"]}});
    const auto reply = send(context_.settings.sso_oidc_endpoint, "oidc", "/token",
                            {.operation = "sso-oauth:CreateToken",
                             .body = body.dump(),
                             .headers = {{"content-type", "application/json"}}});
    if (!reply) return std::unexpected{reply.error()};
    if ((*reply)["accessToken"].text().empty()) return std::unexpected{login_needed()};
    const std::chrono::seconds lifetime{
        std::clamp<std::int64_t>((*reply)["expiresIn"].integer().value_or(0), 0, INT32_MAX)};
    std::string expiry = to_iso8601(wall_clock() + lifetime);
    cached.set("expiresAt", expiry.replace(expiry.find('.'), expiry.npos, "Z"));
    cached.set("accessToken", (*reply)["accessToken"]);
    if ((*reply)["refreshToken"].is_string()) cached.set("refreshToken", (*reply)["refreshToken"]);
    replace_private_file(cache_path_, cached.dump());
    return {};
  }

  const SourceContext& context_;
  std::string name_;
  Profiles::Section profile_;
  std::string region_;
  std::string cache_path_;
};

}  // namespace

Keys sso_credentials(const SourceContext& context, const Profiles& profiles,
                     const std::string& profile_name) {
  return SsoLogin{context, profiles, profile_name}.role_credentials();
}

}  // namespace weir::aws
