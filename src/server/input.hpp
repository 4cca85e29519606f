#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "weir/shard.hpp"

namespace weir::server {

// Throws the service's error of this type. The gateway turns it into the reply.
[[noreturn]] void reject(std::string_view type, std::string_view message);
[[noreturn]] void reject_member(std::string_view member, std::string_view value, std::string_view constraint);

// The constraints that the service's model puts on a string.
struct Shape {
  std::size_t min = 1;
  std::size_t max = SIZE_MAX;
  bool (*matches)(std::string_view) = nullptr;
  std::string_view pattern;
};

namespace shapes {
extern const Shape name, stream_arn, consumer_arn, sequence_number, hash_key, tag_key;
}

HashKey read_hash_key(std::string_view member, std::string_view text);

// The members of a request, checked as they are read. It views a Json that must outlive it.
class Input {
 public:
  explicit Input(const Json& object) : object_{object} {}

  bool has(std::string_view member) const { return !object_[member].is_null(); }
  // Throws unless these are all present.
  const Input& require(std::initializer_list<std::string_view> members) const;

  // An absent member reads as empty or false.
  const std::string& text(std::string_view member, const Shape& shape = {}) const;
  const std::string& choice(std::string_view member, std::initializer_list<std::string_view> allowed) const;
  std::optional<std::int64_t> integer(std::string_view member, std::int64_t min = INT32_MIN,
                                      std::int64_t max = INT32_MAX) const;
  bool flag(std::string_view member) const;
  std::optional<Timestamp> time(std::string_view member) const;
  Input nested(std::string_view member) const;
  std::vector<std::string> texts(std::string_view member, std::size_t max_count, const Shape& shape) const;
  std::map<std::string, std::string> tags(std::string_view member) const;

 private:
  const Json& object_;
};

}  // namespace weir::server
