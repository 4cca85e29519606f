#include "sink/files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/random.hpp"
#include "base/text.hpp"
#include "support/paths.hpp"

namespace weir::sink {
namespace {

TEST(WholeFile, HoldsItsPiecesWhateverTheirSizes) {
  const test::TempDirectory directory;
  std::uint64_t state = 1;
  for (const std::size_t size : {0, 1, (512 << 10) - 1, 512 << 10, (1 << 20) + 1, 3'000'000}) {
    std::string whole;
    std::vector<std::string> pieces;
    while (whole.size() < size) {
      const std::size_t length = std::min<std::size_t>(next_random(state) % 700'000, size - whole.size());
      whole += pieces.emplace_back(length, static_cast<char>(next_random(state)));
    }
    const std::string path = directory.path() / cat(size);
    write_whole_file(open_file(path, O_WRONLY | O_CREAT), pieces, path);
    EXPECT_TRUE(test::read_file(path) == whole) << size;
  }
}

}  // namespace
}  // namespace weir::sink
