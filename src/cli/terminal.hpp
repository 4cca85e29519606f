#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

// Writing to stdout, and the look of text on a terminal.
namespace weir::cli {

// Nobody reads stdout any more.
struct BrokenPipe : std::exception {
  const char* what() const noexcept override { return "the reader of stdout has gone"; }
};

// Writes all of it to stdout, unbuffered. Throws BrokenPipe, or Error for any other failure.
void print(std::string_view bytes);

// A terminal that understands cursor movement.
bool is_terminal(std::FILE* file);
std::size_t terminal_width(std::FILE* file);

enum class Style { bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

// The text alone, unless the file is a terminal and NO_COLOR is not set.
std::string styled(Style style, std::string_view text, std::FILE* file = stdout);

// Columns as wide as their widest cell.
class Table {
 public:
  using Row = std::vector<std::string>;

  // An empty heading makes a table with none.
  explicit Table(Row heading = {});
  void add(Row row);
  std::string text(std::FILE* file = stdout) const;

 private:
  bool has_heading_;
  std::vector<Row> rows_;
};

// Text on stdout that a terminal shows in place of its previous version. Elsewhere each version is appended.
class LiveText {
 public:
  void show(const std::string& text);

 private:
  std::size_t rows_ = 0;
};

}  // namespace weir::cli
