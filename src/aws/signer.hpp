#pragma once

#include <string>
#include <string_view>

#include "aws/runtime.hpp"
#include "weir/client_options.hpp"

namespace weir::aws {

struct SigningInput {
  std::string_view service;
  std::string_view region;
  std::string_view method;
  std::string_view path;       // Encoded, with any query.
  std::string_view body_hash;  // SHA-256, in hex.
  Timestamp time;
};

// Signature Version 4. It keeps the day's derived key, which is most of the work. For one thread.
class Signer {
 public:
  // Signs all of `headers`, whose names are in lower case, and adds the date, token and authorization.
  void sign(const SigningInput& input, const Credentials& credentials, Headers& headers);

 private:
  const std::string& key_for(const std::string& scope, const std::string& secret);

  std::string scope_;
  std::string secret_;
  std::string key_;
};

}  // namespace weir::aws
