#include "target.hpp"

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "weir/error.hpp"

// Writes the seeds into the corpus directory, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : weir::fuzz::seeds())
    std::ofstream{corpus / weir::cat("seed-", ++number)} << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  weir::fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const weir::Error&) {
  return 0;
}
