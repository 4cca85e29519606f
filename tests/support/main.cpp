#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace {

// Replaces the user's AWS settings, so that a test that forgets its endpoint still stays on this machine.
void isolate_from_aws() {
  std::vector<std::string> inherited;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (text.starts_with("AWS_")) inherited.emplace_back(text.substr(0, text.find('=')));
  }
  inherited.insert(inherited.end(), {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"});
  for (const std::string& name : inherited) unsetenv(name.c_str());
  setenv("AWS_ACCESS_KEY_ID", "test", 1);
  setenv("AWS_SECRET_ACCESS_KEY", "test", 1);
  setenv("AWS_REGION", "us-east-1", 1);
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1", 1);
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
}

}  // namespace

// The Common Runtime joins a finished thread only when its next one ends, so one can be left at exit.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() { return "thread:aws_thread_launch"; }

int main(int argc, char** argv) {
  isolate_from_aws();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
