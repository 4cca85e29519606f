// The server of `weir serve --quotas`, started with a backlog that its write quota would take minutes to
// admit. It prints its URL, and runs until its input ends.
//
//   reader_backlog_server SHARDS DEEP_SHARDS RECORDS_IN_EACH RECORD_BYTES
#include <iostream>
#include <string>

#include "weir/local_kinesis.hpp"

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  weir::LocalKinesis server{{.streams = {{"backlog", std::stoi(argv[1])}}, .quotas = true}};
  const std::string data(std::stoul(argv[4]), 'x');
  int deep_shards = std::stoi(argv[2]);
  for (const weir::Shard& shard : server.shards("backlog")) {
    const int records = deep_shards-- > 0 ? std::stoi(argv[3]) : 1;
    for (int i = 0; i < records; ++i) server.put("backlog", "k", data, shard.range->first);
  }
  std::cout << server.endpoint() << '\n' << std::flush;
  std::cin.get();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
