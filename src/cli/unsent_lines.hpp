#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cli/session.hpp"

namespace weir::cli {

// Tells which lines of the input were not stored: the first few with their causes, and then all as ranges.
// Any thread may call.
class UnsentLines {
 public:
  UnsentLines(Session& session, std::vector<std::string> files)
      : session_{session}, files_{std::move(files)} {}

  static std::uint64_t tag(std::size_t file, std::uint64_t line) { return file << line_bits | line; }

  void add(std::uint64_t tag, bool may_be_stored, std::string_view cause);
  std::uint64_t count() const;
  void list() const;

 private:
  static constexpr int line_bits = 44;
  using Ranges = std::map<std::uint64_t, std::uint64_t>;  // From the first tag to the last.

  std::string file_of(std::uint64_t tag) const;
  void list(const Ranges& ranges, std::string_view verdict) const;

  Session& session_;
  std::vector<std::string> files_;
  mutable std::mutex mutex_;
  Ranges not_stored_;
  Ranges maybe_stored_;
  std::uint64_t count_ = 0;
};

}  // namespace weir::cli
