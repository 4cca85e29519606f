#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"

struct aws_profile;
struct aws_profile_collection;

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
class Profiles {
 public:
  // Valid while the Profiles last. A missing section has no values.
  class Section {
   public:
    explicit Section(const aws_profile* section) : section_{section} {}
    bool exists() const { return section_ != nullptr; }
    std::string operator[](std::string_view key) const;
    // The indented `key` below `group`.
    std::string nested(std::string_view group, std::string_view key) const;

   private:
    const aws_profile* section_;
  };

  // Missing files count as empty.
  static Result<Profiles> load(const Environment& environment);

  Section profile(std::string_view name) const;
  Section sso_session(std::string_view name) const;
  Section services(std::string_view name) const;
  // For errors: "/home/a/.aws/config or /home/a/.aws/credentials".
  const std::string& paths() const { return paths_; }

 private:
  Section find(int type, std::string_view name) const;

  std::shared_ptr<aws_profile_collection> collection_;
  std::string paths_;
};

}  // namespace weir::aws
