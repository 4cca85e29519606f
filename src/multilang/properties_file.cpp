#include "multilang/properties_file.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/json.hpp"
#include "base/text.hpp"

namespace weir::multilang {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{1} << 20;
constexpr std::string_view blanks = " \t\f";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

std::string read_text(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string text(max_file_bytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  const auto refuse = [&](std::string_view cause) {
    throw Error{ErrorCode::configuration, cause, {.resource = path}};
  };
  if (!file.is_open() || file.bad())
    refuse(cat("cannot read the file: ", std::generic_category().message(errno)));
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > max_file_bytes) refuse("a properties file can have at most 1 MiB");
  if (text.contains('\0')) refuse("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return skip_blanks(line);
}

bool is_continued(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// JSON writes \uXXXX in the same way, and its parser joins surrogate pairs.
std::optional<std::string> take_code_units(std::string_view& text) {
  constexpr std::size_t escape_size = 6;
  std::string quoted = "\"";
  for (; text.starts_with("\\u"); text.remove_prefix(std::min(escape_size, text.size()))) {
    quoted += text.substr(0, escape_size);
  }
  const auto decoded = Json::parse(quoted + '"');
  return decoded ? std::optional{decoded->text()} : std::nullopt;
}

// Unescapes up to the first of `stops` that is not escaped.
std::optional<std::string> take_text(std::string_view& text, std::string_view stops) {
  std::string out;
  while (!text.empty() && !stops.contains(text.front())) {
    if (text.starts_with("\\u")) {
      const auto decoded = take_code_units(text);
      if (!decoded) return std::nullopt;
      out += *decoded;
    } else if (text.front() == '\\' && text.size() > 1) {
      const std::size_t control = std::string_view{"tnrf"}.find(text[1]);
      out += control == std::string_view::npos ? text[1] : "\t\n\r\f"[control];
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

Property parse_entry(std::string_view entry, const std::string& path, std::size_t line) {
  const auto key = take_text(entry, "=: \t\f");
  entry = skip_blanks(entry);
  if (entry.starts_with('=') || entry.starts_with(':')) entry.remove_prefix(1);
  const auto value = take_text(entry, "");
  if (!key || !value) reject_line(path, line, R"(\u needs four hexadecimal digits; write a backslash as \\)");
  return {*key, std::string{trim(*value)}, line};
}

}  // namespace

std::vector<Property> read_properties_file(const std::string& path) {
  const std::string content = read_text(path);
  std::vector<Property> properties;
  std::size_t number = 0;
  for (std::string_view rest = content; !rest.empty();) {
    std::string_view line = take_line(rest);
    const std::size_t first = ++number;
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    std::string entry;
    for (; is_continued(line); line = take_line(rest), ++number) entry += line.substr(0, line.size() - 1);
    entry += line;
    if (!is_utf8(entry))
      reject_line(path, first, R"(this is not UTF-8; save the file as UTF-8, or use \uXXXX)");
    properties.push_back(parse_entry(entry, path, first));
  }
  return properties;
}

void reject_line(const std::string& path, std::size_t line, std::string_view cause) {
  throw Error{ErrorCode::configuration, cause, {.resource = cat(path, ":", line)}};
}

std::string_view trim(std::string_view text) {
  text = skip_blanks(text);
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace weir::multilang
