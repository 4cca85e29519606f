#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::aws {

// A copy of the environment variables, so that other threads need not read the process's own.
class Environment {
 public:
  using Variables = std::map<std::string, std::string, std::less<>>;

  explicit Environment(Variables variables = {}) : variables_{std::move(variables)} {}
  static Environment of_process();

  // Without surrounding space. An unset variable reads as "".
  std::string operator[](std::string_view name) const;
  // Replaces a leading "~/" with the home directory.
  std::string expand_home(const std::string& path) const;

 private:
  Variables variables_;
};

// A small text file, without any byte-order mark. A missing one gives ErrorCode::not_found.
Result<std::string> read_settings_file(const std::string& path);

// The shared config and credentials files, merged.
//
// The CRT's parser is not used: it refuses indented keys, which the AWS CLI accepts, and it skips other
// mistakes silently.
class Profiles {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  // Valid while the Profiles last. A missing section has no values.
  class Section {
   public:
    explicit Section(const Values* values) : values_{values} {}
    bool exists() const { return values_ != nullptr; }
    // A key that is indented below another is "outer.inner".
    std::string operator[](std::string_view key) const;

   private:
    const Values* values_;
  };

  // Missing files count as empty.
  static Result<Profiles> load(const Environment& environment);

  Section profile(std::string_view name) const { return find("profile", name); }
  Section sso_session(std::string_view name) const { return find("sso-session", name); }
  Section services(std::string_view name) const { return find("services", name); }
  // For errors: "/home/a/.aws/config or /home/a/.aws/credentials".
  const std::string& paths() const { return paths_; }

 private:
  Result<void> read(const std::string& path, bool is_config);
  Section find(std::string_view kind, std::string_view name) const;

  std::map<std::string, Values> sections_;  // By kind, a space, and name.
  std::string paths_;
};

}  // namespace weir::aws
