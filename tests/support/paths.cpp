#include "support/paths.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weir::test {

std::filesystem::path source_path(const std::filesystem::path& relative) {
  return WEIR_SOURCE_DIR / relative;
}

TempDirectory::TempDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "weir-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error{"cannot create " + pattern};
  path_ = pattern;
}

TempDirectory::~TempDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDirectory::write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream{path_ / name, std::ios::binary} << content;
  return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw std::runtime_error{"cannot open " + path.string()};
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace weir::test
