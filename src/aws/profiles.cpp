#include "aws/profiles.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{16} << 20;

std::string home_of_user() {
  passwd entry{};
  passwd* found = nullptr;
  char storage[4096];
  getpwuid_r(getuid(), &entry, storage, sizeof storage, &found);
  return found != nullptr ? found->pw_dir : "";
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

std::string_view without_comment(std::string_view value) {
  for (const std::string_view mark : {" #", " ;", "\t#", "\t;"}) value = value.substr(0, value.find(mark));
  return trim(value);
}

std::string section_key(std::string_view header, bool is_config) {
  if (!is_config || header == "default") return cat("profile ", header);
  const std::string_view kind = header.substr(0, header.find_first_of(" \t"));
  std::string_view name = trim(header.substr(kind.size()));
  if (name.size() > 1 && (name[0] == '"' || name[0] == '\'') && name.back() == name[0])
    name = name.substr(1, name.size() - 2);
  return cat(kind, " ", name);
}

// Takes the lines of one section.
class SectionReader {
 public:
  explicit SectionReader(Profiles::Values& values) : values_{&values} {}

  bool read(std::string_view line) {
    const std::size_t indent = line.find_first_not_of(" \t");
    const bool below = !outer_.empty() && indent > outer_indent_;
    const auto delimiter = line.find_first_of("=:");
    const std::string key = to_lower(trim(line.substr(0, delimiter)));
    // A command can go on over several lines, and can hold any character.
    if (below && outer_ == command_key && (delimiter == line.npos || key.find_first_of(" -/") != key.npos)) {
      (*values_)[outer_] += cat(" ", trim(line));
      return true;
    }
    if (delimiter == line.npos || key.empty()) return false;
    const std::string_view rest = line.substr(delimiter + 1);
    const std::string_view value = key == command_key ? trim(rest) : without_comment(rest);
    if (below && (*values_)[outer_].empty()) {
      (*values_)[cat(outer_, ".", key)] = value;
    } else {
      (*values_)[key] = value;
      outer_ = key;
      outer_indent_ = indent;
    }
    return true;
  }

 private:
  static constexpr std::string_view command_key = "credential_process";
  Profiles::Values* values_;
  std::string outer_;
  std::size_t outer_indent_ = 0;
};

}  // namespace

Environment Environment::of_process() {
  Variables variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text{*entry};
    const auto equals = text.find('=');
    if (equals != text.npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return Environment{std::move(variables)};
}

std::string Environment::operator[](std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? "" : std::string{trim(found->second)};
}

std::string Environment::expand_home(const std::string& path) const {
  if (!path.starts_with("~/")) return path;
  const std::string home = (*this)["HOME"];
  return (home.empty() ? home_of_user() : home) + path.substr(1);
}

Result<std::string> read_settings_file(const std::string& path) {
  const auto system_failure = [&] {
    const int cause = errno;
    return fail(cause == ENOENT || cause == ENOTDIR ? ErrorCode::not_found : ErrorCode::configuration,
                std::generic_category().message(cause), {.resource = path});
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "re")};
  if (!file) return system_failure();
  std::string text;
  char block[4096];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) {
    text.append(block, count);
    if (text.size() > max_file_bytes) {
      return fail(ErrorCode::configuration, "the file is larger than 16 MiB", {.resource = path});
    }
  }
  if (std::ferror(file.get()) != 0) return system_failure();
  if (text.contains('\0')) {
    return fail(ErrorCode::configuration, "the file is not plain text; save it as UTF-8", {.resource = path});
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string Profiles::Section::operator[](std::string_view key) const {
  if (!exists()) return {};
  const auto found = values_->find(key);
  return found == values_->end() ? "" : found->second;
}

Result<Profiles> Profiles::load(const Environment& environment) {
  const auto path_of = [&](std::string_view variable, const char* usual) {
    const std::string path = environment[variable];
    return environment.expand_home(path.empty() ? usual : path);
  };
  const std::string config = path_of("AWS_CONFIG_FILE", "~/.aws/config");
  const std::string credentials = path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  Profiles profiles;
  profiles.paths_ = cat(config, " or ", credentials);
  return profiles.read(config, true)
      .and_then([&] { return profiles.read(credentials, false); })
      .transform([&] { return std::move(profiles); });
}

Result<void> Profiles::read(const std::string& path, bool is_config) {
  const auto text = read_settings_file(path);
  if (!text)
    return text.error().code() == ErrorCode::not_found ? Result<void>{} : std::unexpected{text.error()};
  std::optional<SectionReader> section;
  std::string_view rest = *text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    const std::string_view content = trim(line);
    if (content.empty() || content[0] == '#' || content[0] == ';') continue;
    if (content[0] == '[' && content.contains(']')) {
      section.emplace(sections_[section_key(trim(content.substr(1, content.find(']') - 1)), is_config)]);
    } else if (!section || !section->read(line)) {
      // The line is not quoted, because it can hold a secret.
      return fail(ErrorCode::configuration,
                  cat("line ", number, " is not a [section], a comment, or a `key = value` below a section"),
                  {.resource = path});
    }
  }
  return {};
}

Profiles::Section Profiles::find(std::string_view kind, std::string_view name) const {
  const auto found = sections_.find(cat(kind, " ", name));
  return Section{found == sections_.end() || name.empty() ? nullptr : &found->second};
}

}  // namespace weir::aws
