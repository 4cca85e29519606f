#include "aws/url.hpp"

#include <arpa/inet.h>
#include <aws/common/uri.h>

#include <algorithm>
#include <array>
#include <optional>

#include "aws/crt.hpp"
#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

struct Address {
  std::array<unsigned char, 16> bytes{};
  unsigned bits = 0;
};

std::optional<Address> parse_address(std::string_view text) {
  const std::string terminated{text};
  Address address;
  if (inet_pton(AF_INET, terminated.c_str(), address.bytes.data()) == 1) address.bits = 32;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) address.bits = 128;
  return address.bits > 0 ? std::optional{address} : std::nullopt;
}

bool in_range(const Address& address, std::string_view range) {
  const auto slash = range.find('/');
  const auto base = parse_address(range.substr(0, slash));
  if (!base || base->bits != address.bits) return false;
  const auto prefix = slash == range.npos ? base->bits : parse_number<unsigned>(range.substr(slash + 1));
  if (!prefix || *prefix > base->bits) return false;
  for (unsigned bit = 0; bit < *prefix; ++bit) {
    if (((address.bytes[bit / 8] ^ base->bytes[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
  }
  return true;
}

bool matches_entry(const Url& url, std::string_view entry) {
  if (entry == "*") return true;
  const auto address = parse_address(url.host);
  if (address && in_range(*address, entry)) return true;
  const std::string port = cat(":", url.port);
  if (entry.ends_with(port)) entry.remove_suffix(port.size());
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) entry.remove_prefix(1);
  return url.host == entry || (!address && url.host.ends_with(cat(".", entry)));
}

bool is_host(const std::string& host) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_";
  return !host.empty() && (host.find_first_not_of(allowed) == host.npos || parse_address(host));
}

}  // namespace

Result<Url> Url::parse(std::string_view text, std::string_view setting) {
  const auto invalid = [&] {
    return fail(ErrorCode::configuration,
                cat(setting, " is not a URL of the form http://HOST[:PORT] or https://HOST[:PORT]"));
  };
  aws_uri uri{};
  const aws_byte_cursor cursor = to_cursor(trim(text));
  if (cursor.len == 0 || aws_uri_init_parse(&uri, crt_allocator(), &cursor) != AWS_OP_SUCCESS)
    return invalid();
  const Owned<aws_uri, aws_uri_clean_up> cleanup{&uri};
  const std::string scheme = to_lower(to_view(uri.scheme));
  const auto user = percent_decode(to_view(uri.user));
  const auto password = percent_decode(to_view(uri.password));
  Url url{.tls = scheme == "https", .host = to_lower(to_view(uri.host_name))};
  if ((!url.tls && scheme != "http") || !is_host(url.host) || uri.port > 65535 || !user || !password) {
    return invalid();
  }
  url.port = static_cast<std::uint16_t>(uri.port != 0 ? uri.port : url.tls ? 443 : 80);
  url.path = to_view(uri.path_and_query);
  url.user = *user;
  url.password = *password;
  return url;
}

std::string Url::authority() const {
  std::string out = host.contains(':') ? cat("[", host, "]") : host;
  if (port != (tls ? 443 : 80)) out += cat(":", port);
  return out;
}

std::string Url::origin() const { return cat(tls ? "https://" : "http://", authority()); }

bool Url::is_loopback() const {
  if (host == "localhost" || host.ends_with(".localhost")) return true;
  const auto address = parse_address(host);
  return address && (in_range(*address, "127.0.0.0/8") || in_range(*address, "::1"));
}

bool matches_no_proxy(const Url& url, std::string_view list) {
  while (!list.empty()) {
    const auto end = std::min(list.find_first_of(", "), list.size());
    if (end > 0 && matches_entry(url, to_lower(list.substr(0, end)))) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

}  // namespace weir::aws
