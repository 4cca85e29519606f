#include "support/servers.hpp"

#include <stdexcept>
#include <thread>

namespace weir::test {

ThirdPartyServer::ThirdPartyServer(const std::string& name, const std::vector<std::string>& environment)
    : process_{{"python", source_path("tests/support/third_party.py"), name}, environment},
      url_{process_.read_line().value_or("")} {
  if (!url_.starts_with("http://127.0.0.1:")) {
    throw std::runtime_error{name + " did not start; `make test` installs it and puts it on the path"};
  }
}

Certificate::Certificate() { output_of({source_path("tests/support/make-certificate"), directory_.path()}); }

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto end = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  return true;
}

}  // namespace weir::test
