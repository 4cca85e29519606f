#include "base/text.hpp"
#include "target.hpp"
#include "weir/payload.hpp"

namespace weir::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> inputs{"héhéhéhé 世界世界世界", "WXYZ" + std::string(130, '.') + "WXYZ",
                                  R"({"id":1,"v":{"id":1}})"};
  for (const std::string& text : std::vector{inputs}) inputs.push_back(compress(Compression::lz_utf8, text));
  return inputs;
}

void check(std::string_view input) {
  if (is_utf8(input))
    require(decompress(Compression::lz_utf8, compress(Compression::lz_utf8, input)) == input);
  constexpr std::size_t limit = 2000;
  require(decompress(Compression::lz_utf8, input, limit).size() <= limit);
}

}  // namespace weir::fuzz
