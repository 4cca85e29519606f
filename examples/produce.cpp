// Writes a thousand orders, in order for each customer:  produce_example STREAM
#include <chrono>
#include <iostream>
#include <string>

#include "weir/producer.hpp"

int main(int argc, char** argv) try {
  const weir::Client client;  // Region, credentials and endpoint as every AWS tool finds them.
  weir::Producer producer{client, {.stream = argc > 1 ? argv[1] : "orders", .aggregate = true}};

  for (int order = 0; order < 1000; ++order) {
    producer.put("customer-" + std::to_string(order % 17), "order " + std::to_string(order),
                 [order](const weir::PutResult& result) {
                   if (!result.ok()) std::cerr << "order " << order << ": " << result.error->what() << '\n';
                 });
  }
  const weir::FlushResult outcome = producer.close(std::chrono::seconds{30});
  std::cout << outcome.stored << " orders stored\n";
  return outcome.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
