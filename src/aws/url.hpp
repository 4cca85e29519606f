#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::aws {

struct Url {
  bool tls = true;
  std::string host;  // In lower case; an IPv6 address has no brackets.
  std::uint16_t port = 443;
  std::string path;  // Encoded, with any query.
  std::string user;
  std::string password;

  // `setting` names the source for the error, which never repeats the text: it can hold a password.
  static Result<Url> parse(std::string_view text, std::string_view setting);

  std::string authority() const;  // The value of a Host header.
  std::string origin() const;     // "https://host:port"
  bool is_loopback() const;
};

// Whether a NO_PROXY list names this URL: by "*", a domain, a host and port, an address or a CIDR range.
bool matches_no_proxy(const Url& url, std::string_view list);

}  // namespace weir::aws
