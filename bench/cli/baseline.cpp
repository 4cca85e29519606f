// The library doing a command's job with no input or output: what the command is measured against.
// Usage: cli_baseline read STREAM COUNT | consume STREAM COUNT DATABASE | put STREAM COUNT PAYLOAD
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "weir/consumer.hpp"
#include "weir/producer.hpp"
#include "weir/reader.hpp"

namespace {

// Returns the size of the payloads that end as the benchmark's do, so that each is touched.
std::size_t drain(auto source) {
  std::size_t bytes = 0;
  while (auto batch = source.next()) {
    for (const weir::Record& record : *batch)
      bytes += record.data().ends_with('}') ? record.data().size() : 0;
    batch->ack();
  }
  return bytes;
}

std::size_t run(const std::vector<std::string>& words) {
  const weir::Client client;
  const std::string& stream = words.at(1);
  const std::uint64_t count = std::stoull(words.at(2));
  if (words[0] == "read")
    return drain(weir::Reader{client, {.streams = {stream}, .reading = {.count = count}}});
  if (words[0] == "consume") {
    return drain(weir::Consumer{client,
                                {.streams = {stream},
                                 .group = "bench",
                                 .store = weir::sqlite_store(words.at(3)),
                                 .reading = {.count = count}}});
  }
  weir::Producer producer{client, {.stream = stream}};
  for (std::uint64_t sent = 0; sent < count; ++sent) producer.put("", words.at(3));
  return producer.close(std::chrono::minutes{1}).stored * words[3].size();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::printf("%zu\n", run({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
