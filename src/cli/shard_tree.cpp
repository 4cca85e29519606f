#include "cli/shard_tree.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/hash_math.hpp"
#include "base/text.hpp"

namespace weir::cli {

double share_of(const HashRange& range) {
  return (static_cast<double>(to_number(range.last) - to_number(range.first)) + 1) / 0x1p128;
}

std::string parse_shard_id(const std::string& text) {
  constexpr std::size_t digits = 12;
  if (!is_decimal(text) || text.size() > digits) return text;
  return cat("shardId-", std::string(digits - text.size(), '0'), text);
}

std::vector<TreeLine> draw_lineage(std::span<const Shard> shards) {
  std::map<std::string, std::vector<const Shard*>> children;  // The roots are under "".
  for (const Shard& shard : shards) children[shard.id];
  for (const Shard& shard : shards) {
    const auto parent =
        std::ranges::find_if(shard.parents, [&](const auto& id) { return children.contains(id); });
    children[parent == shard.parents.end() ? "" : *parent].push_back(&shard);
  }

  struct Pending {
    const Shard* shard;
    std::string branch;  // Drawn before the shard.
    std::string indent;  // Drawn before its descendants.
  };
  // Deeper generations are not indented further, so a long chain keeps its lines short.
  constexpr std::size_t max_indent_bytes = 60;
  std::vector<Pending> stack;
  for (const Shard* root : std::views::reverse(children[""])) stack.push_back({root});
  std::vector<TreeLine> lines;
  while (!stack.empty()) {
    const Pending next = std::move(stack.back());
    stack.pop_back();
    lines.push_back({cat(next.branch, next.shard->id), next.shard});
    const auto& below = children[next.shard->id];
    for (const Shard* child : std::views::reverse(below)) {
      const bool last = child == below.back();
      const std::string_view step = next.indent.size() > max_indent_bytes ? "" : last ? "   " : "│  ";
      stack.push_back({child, cat(next.indent, last ? "└─ " : "├─ "), cat(next.indent, step)});
    }
  }
  return lines;
}

}  // namespace weir::cli
