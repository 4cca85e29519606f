// Prints what a group has not yet seen of a stream, and exits. Run several to share the shards.
//   consume STREAM GROUP
#include <iostream>
#include <weir/consumer.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument{"usage: consume STREAM GROUP"};
  const weir::Client client;
  weir::Consumer consumer{client, {.streams = {argv[1]}, .group = argv[2], .reading = {.until_now = true}}};
  while (auto batch = consumer.next()) {
    for (const weir::Record& record : *batch) std::cout << record.data() << '\n';
    if (!std::cout.flush()) return 1;  // Not acknowledged, so the batch comes again.
    batch->ack();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
