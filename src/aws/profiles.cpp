#include "aws/profiles.hpp"

#include <aws/common/string.h>
#include <aws/sdkutils/aws_profile.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "aws/crt.hpp"
#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{16} << 20;

using Collection = Owned<aws_profile_collection, aws_profile_collection_release>;

Owned<aws_string, aws_string_destroy> to_crt(std::string_view text) {
  const aws_byte_cursor cursor = to_cursor(text);
  return Owned<aws_string, aws_string_destroy>{aws_string_new_from_cursor(crt_allocator(), &cursor)};
}

std::string from_crt(const aws_string* text) {
  return text != nullptr ? std::string{to_view(aws_byte_cursor_from_string(text))} : "";
}

std::string home_of_user() {
  passwd entry{};
  passwd* found = nullptr;
  char storage[4096];
  getpwuid_r(getuid(), &entry, storage, sizeof storage, &found);
  return found != nullptr ? found->pw_dir : "";
}

Result<Collection> load_collection(const std::string& path, aws_profile_source_type type) {
  auto text = read_settings_file(path);
  if (!text && text.error().code() == ErrorCode::not_found) return Collection{};
  if (!text) return std::unexpected{text.error()};
  const aws_byte_buf buffer = aws_byte_buf_from_array(text->data(), text->size());
  Collection collection{aws_profile_collection_new_from_buffer(crt_allocator(), &buffer, type)};
  if (collection) return collection;
  return fail(ErrorCode::configuration,
              "each line must be a [section], a comment, or a `key = value` below a section",
              {.resource = path});
}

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
  const auto* property = exists() ? aws_profile_get_property(section_, to_crt(key).get()) : nullptr;
  return property != nullptr ? from_crt(aws_profile_property_get_value(property)) : "";
}

std::string Profiles::Section::nested(std::string_view group, std::string_view key) const {
  const auto* property = exists() ? aws_profile_get_property(section_, to_crt(group).get()) : nullptr;
  return property != nullptr ? from_crt(aws_profile_property_get_sub_property(property, to_crt(key).get()))
                             : "";
}

Result<Profiles> Profiles::load(const Environment& environment) {
  const auto path_of = [&](std::string_view variable, const char* usual) {
    const std::string path = environment[variable];
    return environment.expand_home(path.empty() ? usual : path);
  };
  const std::string config_path = path_of("AWS_CONFIG_FILE", "~/.aws/config");
  const std::string credentials_path = path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  const auto config = load_collection(config_path, AWS_PST_CONFIG);
  if (!config) return std::unexpected{config.error()};
  const auto credentials = load_collection(credentials_path, AWS_PST_CREDENTIALS);
  if (!credentials) return std::unexpected{credentials.error()};

  Profiles profiles;
  profiles.collection_ =
      Collection{aws_profile_collection_new_from_merge(crt_allocator(), config->get(), credentials->get())};
  profiles.paths_ = cat(config_path, " or ", credentials_path);
  return profiles;
}

Profiles::Section Profiles::profile(std::string_view name) const {
  return find(AWS_PROFILE_SECTION_TYPE_PROFILE, name);
}

Profiles::Section Profiles::sso_session(std::string_view name) const {
  return find(AWS_PROFILE_SECTION_TYPE_SSO_SESSION, name);
}

Profiles::Section Profiles::services(std::string_view name) const {
  return find(AWS_PROFILE_SECTION_TYPE_SERVICES, name);
}

Profiles::Section Profiles::find(int type, std::string_view name) const {
  if (!collection_ || name.empty()) return Section{nullptr};
  return Section{aws_profile_collection_get_section(
      collection_.get(), static_cast<aws_profile_section_type>(type), to_crt(name).get())};
}

}  // namespace weir::aws
