#include "base/json.hpp"

#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"

namespace weir {
namespace {

template <class T>
const T& or_empty(const Json::Value& value) {
  static const T empty;
  const T* held = std::get_if<T>(&value);
  return held != nullptr ? *held : empty;
}

template <class T>
std::optional<T> if_held(const Json::Value& value) {
  const T* held = std::get_if<T>(&value);
  return held != nullptr ? std::optional{*held} : std::nullopt;
}

struct Writer {
  std::string& out;

  void operator()(std::monostate) const { out += "null"; }
  void operator()(bool value) const { out += value ? "true" : "false"; }
  void operator()(std::int64_t value) const { append(out, value); }
  void operator()(double value) const {
    if (!std::isfinite(value)) return (*this)(std::monostate{});
    char digits[32];
    out.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  }
  void operator()(const std::string& text) const { append_json_string(out, text); }
  void operator()(const Json::Blob& blob) const {
    out += '"';
    append_base64(out, blob.bytes);
    out += '"';
  }
  void operator()(Timestamp time) const {
    char digits[32];
    const double seconds = std::chrono::duration<double>{time.time_since_epoch()}.count();
    out.append(digits,
               std::to_chars(digits, digits + sizeof digits, seconds, std::chars_format::fixed, 3).ptr);
  }
  void operator()(const Json::Array& items) const {
    out += '[';
    for (const Json& item : items) {
      if (&item != items.data()) out += ',';
      item.dump_to(out);
    }
    out += ']';
  }
  void operator()(const Json::Object& members) const {
    out += '{';
    for (const Json::Member& member : members) {
      if (&member != members.data()) out += ',';
      append_json_string(out, member.first);
      out += ':';
      member.second.dump_to(out);
    }
    out += '}';
  }
};

}  // namespace

Json::Json() = default;
Json::Json(bool value) : value_{value} {}
Json::Json(std::int64_t value) : value_{value} {}
Json::Json(double value) : value_{value} {}
Json::Json(const char* text) : value_{std::string{text}} {}
Json::Json(std::string_view text) : value_{std::string{text}} {}
Json::Json(std::string text) : value_{std::move(text)} {}
Json::Json(Blob blob) : value_{std::move(blob)} {}
Json::Json(Timestamp time) : value_{time} {}
Json::Json(Array items) : value_{std::move(items)} {}
Json::Json(Object members) : value_{std::move(members)} {}
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(const Json&) = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::object(std::initializer_list<Member> members) { return Object(members); }
Json Json::array(std::initializer_list<Json> items) { return Array(items); }

bool Json::is_null() const { return std::holds_alternative<std::monostate>(value_); }
bool Json::is_string() const { return std::holds_alternative<std::string>(value_); }
bool Json::is_array() const { return std::holds_alternative<Array>(value_); }
bool Json::is_object() const { return std::holds_alternative<Object>(value_); }

const Json& Json::operator[](std::string_view name) const {
  static const Json null;
  for (const auto& [key, member] : members()) {
    if (key == name) return member;
  }
  return null;
}

const std::string& Json::text() const { return or_empty<std::string>(value_); }
const Json::Array& Json::items() const { return or_empty<Array>(value_); }
const Json::Object& Json::members() const { return or_empty<Object>(value_); }
std::optional<bool> Json::boolean() const { return if_held<bool>(value_); }
std::optional<std::int64_t> Json::integer() const { return if_held<std::int64_t>(value_); }

std::optional<double> Json::number() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return if_held<double>(value_);
}

std::optional<std::string> Json::bytes() const {
  if (const auto* blob = std::get_if<Blob>(&value_)) return blob->bytes;
  return is_string() ? from_base64(text()) : std::nullopt;
}

std::optional<Timestamp> Json::time() const {
  if (const auto seconds = number()) return from_epoch_seconds(*seconds);
  return if_held<Timestamp>(value_);
}

Json& Json::set(std::string_view name, Json member) {
  if (is_null()) value_ = Object{};
  auto& object = std::get<Object>(value_);
  for (auto& [key, held] : object) {
    if (key != name) continue;
    held = std::move(member);
    return *this;
  }
  object.emplace_back(name, std::move(member));
  return *this;
}

Json& Json::push(Json item) {
  if (is_null()) value_ = Array{};
  std::get<Array>(value_).push_back(std::move(item));
  return *this;
}

std::string Json::dump() const {
  std::string out;
  dump_to(out);
  return out;
}

void Json::dump_to(std::string& out) const { std::visit(Writer{out}, value_); }

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

}  // namespace weir
