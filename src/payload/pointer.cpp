#include "payload/pointer.hpp"

#include <algorithm>

#include "base/json.hpp"

namespace weir {
namespace {

constexpr std::string_view marker = "@S3Item";

}  // namespace

std::optional<S3Location> read_pointer(std::string_view payload) {
  // The marker need not come first: JavaScript puts kept keys that look like numbers before it.
  if (!payload.starts_with('{') || !payload.contains(marker)) return std::nullopt;
  const Result<Json> json = Json::parse(payload);
  if (!json) return std::nullopt;
  S3Location object{(*json)[marker]["bucket"].text(), (*json)[marker]["key"].text()};
  if (object.bucket.empty() || object.key.empty()) return std::nullopt;
  return object;
}

std::string write_pointer(const S3Location& object, std::string_view etag, std::string_view payload,
                          std::span<const std::string> kept_keys) {
  std::string bare_etag{etag};
  std::erase(bare_etag, '"');
  Json pointer;
  pointer.set(marker, Json::object({{"bucket", object.bucket}, {"eTag", bare_etag}, {"key", object.key}}));
  const Json original = kept_keys.empty() ? Json{} : Json::parse(payload).value_or(Json{});
  for (const auto& [name, value] : original.members()) {
    if (name != marker && std::ranges::contains(kept_keys, name)) pointer.set(name, value);
  }
  return pointer.dump();
}

}  // namespace weir
