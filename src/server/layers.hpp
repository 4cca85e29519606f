#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/http.hpp"
#include "weir/local_kinesis.hpp"

struct ssl_ctx_st;

namespace weir::server {

// Picks each connection's layers from its first bytes: TLS or cleartext, then HTTP/1.1 or HTTP/2.
class Layers {
 public:
  // Throws if the certificate or its key cannot be used.
  Layers(Handler& handler, const LocalKinesisOptions& options);

  bool has_tls() const { return tls_ != nullptr; }
  std::unique_ptr<Protocol> open(std::function<void()> wake) const;

 private:
  Handler& handler_;
  int max_streams_;
  std::shared_ptr<ssl_ctx_st> tls_;
};

}  // namespace weir::server
