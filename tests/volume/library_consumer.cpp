// Usage: library_consumer KINESIS_URL DYNAMODB_URL STREAM GROUP
// Prints each record written so far, after its shard and a tab, using only the public API.
#include <cstdio>
#include <string>

#include "weir/consumer.hpp"

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  const weir::Client client{{.endpoint = argv[1], .dynamodb = {.endpoint = argv[2]}}};
  weir::Consumer consumer{client, {.streams = {argv[3]}, .group = argv[4], .reading = {.until_now = true}}};
  while (auto batch = consumer.next()) {
    std::string lines;
    for (const weir::Record& record : *batch) {
      lines.append(batch->shard_id()).append("\t").append(record.data()).append("\n");
    }
    if (std::fwrite(lines.data(), 1, lines.size(), stdout) != lines.size() || std::fflush(stdout) != 0)
      return 1;
    batch->ack();
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
