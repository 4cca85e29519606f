#pragma once

#include <filesystem>

namespace weir::test {

// A path within the checkout.
std::filesystem::path source_path(const std::filesystem::path& relative);

// A new directory, removed with all that it holds.
class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  const std::filesystem::path& path() const { return path_; }
  // Writes a file in the directory and returns its path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

}  // namespace weir::test
