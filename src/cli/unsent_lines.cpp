#include "cli/unsent_lines.hpp"

#include "base/text.hpp"
#include "cli/line_reader.hpp"

namespace weir::cli {
namespace {

constexpr std::uint64_t causes_shown = 10;

void insert(std::map<std::uint64_t, std::uint64_t>& ranges, std::uint64_t tag) {
  const auto following = ranges.extract(tag + 1);
  const std::uint64_t last = following ? following.mapped() : tag;
  const auto after = ranges.upper_bound(tag);
  if (after != ranges.begin() && std::prev(after)->second + 1 == tag) {
    std::prev(after)->second = last;
  } else {
    ranges.emplace(tag, last);
  }
}

std::string_view verdict_of(bool may_be_stored) {
  return may_be_stored ? "perhaps not stored" : "not stored";
}

}  // namespace

void UnsentLines::add(std::uint64_t tag, bool may_be_stored, std::string_view cause) {
  const std::lock_guard lock{mutex_};
  insert(may_be_stored ? maybe_stored_ : not_stored_, tag);
  if (++count_ > causes_shown) return;
  session_.error(cat(file_of(tag), ":", tag % (std::uint64_t{1} << line_bits), ": ",
                     verdict_of(may_be_stored), ": ", cause));
}

std::uint64_t UnsentLines::count() const {
  const std::lock_guard lock{mutex_};
  return count_;
}

void UnsentLines::list() const {
  const std::lock_guard lock{mutex_};
  if (count_ <= causes_shown) return;
  list(not_stored_, verdict_of(false));
  list(maybe_stored_, verdict_of(true));
}

std::string UnsentLines::file_of(std::uint64_t tag) const { return input_name(files_[tag >> line_bits]); }

void UnsentLines::list(const Ranges& ranges, std::string_view verdict) const {
  for (auto range = ranges.begin(); range != ranges.end();) {
    const std::uint64_t base = tag(range->first >> line_bits, 0);
    std::string lines;
    for (; range != ranges.end() && range->first >> line_bits == base >> line_bits; ++range) {
      lines += cat(lines.empty() ? "" : ", ", range->first - base);
      if (range->second != range->first) lines += cat("-", range->second - base);
    }
    session_.error(cat(file_of(base), ": ", verdict, ": lines ", lines));
  }
}

}  // namespace weir::cli
