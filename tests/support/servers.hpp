#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "support/paths.hpp"
#include "support/process.hpp"

namespace weir::test {

// "kinesalite", "kinesis-local", "dynalite" or "moto", on a free port of 127.0.0.1.
class ThirdPartyServer {
 public:
  explicit ThirdPartyServer(const std::string& name, const std::vector<std::string>& environment = {});
  const std::string& url() const { return url_; }

 private:
  Process process_;
  std::string url_;
};

// A new self-signed certificate for 127.0.0.1 and localhost. It is also the CA bundle that trusts it.
class Certificate {
 public:
  Certificate();
  std::string certificate_file() const { return directory_.path() / "certificate.pem"; }
  std::string key_file() const { return directory_.path() / "key.pem"; }

 private:
  TempDirectory directory_;
};

// Polls in real time. The limit only ends a test that has failed, so it allows for a very busy machine.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds limit = std::chrono::seconds{60});

}  // namespace weir::test
