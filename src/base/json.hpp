#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/result.hpp"
#include "weir/time.hpp"

namespace weir {

// A JSON value, for messages that are not on the path of every record.
//
// Reading is lenient, as AWS asks of clients: a missing member is null, and a value of another type reads as
// empty. Blobs and timestamps are written in AWS's JSON forms: base64, and epoch seconds with a fraction.
class Json {
 public:
  struct Blob {
    std::string bytes;
    bool operator==(const Blob&) const = default;
  };
  using Array = std::vector<Json>;
  using Member = std::pair<std::string, Json>;
  using Object = std::vector<Member>;  // In the order written.
  using Value =
      std::variant<std::monostate, bool, std::int64_t, double, std::string, Blob, Timestamp, Array, Object>;

  static constexpr std::size_t max_depth = 128;

  Json();
  Json(bool value);
  template <std::integral Number>
  Json(Number value) : Json{static_cast<std::int64_t>(value)} {}
  Json(std::int64_t value);
  Json(double value);
  Json(const char* text);
  Json(std::string_view text);
  Json(std::string text);
  Json(Blob blob);
  Json(Timestamp time);
  Json(Array items);
  Json(Object members);
  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json object(std::initializer_list<Member> members = {});
  static Json array(std::initializer_list<Json> items = {});
  static Result<Json> parse(std::string_view text);

  const Value& value() const { return value_; }
  bool is_null() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  const Json& operator[](std::string_view name) const;
  const std::string& text() const;
  const Array& items() const;
  const Object& members() const;
  std::optional<bool> boolean() const;
  std::optional<std::int64_t> integer() const;
  std::optional<double> number() const;
  std::optional<std::string> bytes() const;  // From a blob or from base64 text.
  std::optional<Timestamp> time() const;     // From a timestamp or from epoch seconds.

  // Adds or replaces a member, or adds an item. A null value first becomes an object or an array.
  Json& set(std::string_view name, Json member);
  Json& push(Json item);

  std::string dump() const;
  void dump_to(std::string& out) const;

  bool operator==(const Json& other) const;

 private:
  Value value_;
};

}  // namespace weir
