#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/text.hpp"
#include "sink/files.hpp"
#include "weir/error.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Counts the characters, but not the colour codes.
std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  bool in_code = false;
  for (const char c : text) {
    if (c == '\x1b') in_code = true;
    if (!in_code && (c & 0xc0) != 0x80) ++width;
    if (c == 'm') in_code = false;
  }
  return width;
}

}  // namespace

void print(std::string_view bytes) {
  const std::error_code error = sink::write_all(STDOUT_FILENO, bytes);
  if (error == std::errc::broken_pipe) throw BrokenPipe{};
  if (error) throw Error{ErrorCode::io, error.message(), {.resource = "stdout", .action = "write"}};
}

bool is_terminal(std::FILE* file) { return isatty(fileno(file)) == 1 && variable("TERM") != "dumb"; }

std::size_t terminal_width(std::FILE* file) {
  winsize size{};
  return ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string styled(Style style, std::string_view text, std::FILE* file) {
  if (!variable("NO_COLOR").empty() || !is_terminal(file)) return std::string{text};
  return cat("\x1b[", static_cast<int>(style), "m", text, "\x1b[0m");
}

Table::Table(Row heading) : has_heading_{!heading.empty()} {
  if (has_heading_) add(std::move(heading));
}

void Table::add(Row row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::text(std::FILE* file) const {
  std::vector<std::size_t> widths;
  for (const Row& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line.append(row[i]).append(widths[i] - width_of(row[i]) + 2, ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    text += cat(has_heading_ && text.empty() ? styled(Style::bold, line, file) : line, "\n");
  }
  return text;
}

void LiveText::show(const std::string& text) {
  if (!is_terminal(stdout)) return print(text);
  print(rows_ == 0 ? text : cat("\r\x1b[", rows_, "A\x1b[J", text));
  const std::size_t columns = terminal_width(stdout);
  rows_ = static_cast<std::size_t>(std::ranges::count(text, '\n'));
  for (const auto line : std::views::split(text, '\n'))
    rows_ += (std::max<std::size_t>(width_of(std::string_view{line}), 1) - 1) / columns;
}

}  // namespace weir::cli
