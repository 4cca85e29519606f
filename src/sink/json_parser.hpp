#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir::sink {

// Parses one document after another, reusing its memory, for the paths that every record takes. Views last
// until the next call.
class JsonParser {
 public:
  struct Member {
    enum class Kind { string, scalar, other };  // A scalar is a number or a boolean.

    std::string_view name;
    Kind kind = Kind::other;
    std::string_view text;  // Empty for `other`, and for a scalar in `members`.
  };

  JsonParser();
  ~JsonParser();

  // Returns the reason, a constant, if the text is not JSON. The other methods need a parse that succeeded.
  [[nodiscard]] std::optional<std::string_view> parse(std::string_view text);

  bool is_object() const;
  std::span<const Member> members();
  // The member of that name, or else the one that the name reaches as a path with dots.
  std::optional<Member> find(std::string_view name);
  // Drops the space between tokens, and leaves each token as it was written. The parsed text must still
  // exist.
  void append_minified(std::string& out) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::sink
