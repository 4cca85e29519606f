#include "server/input.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/refusal.hpp"
#include "model/service.hpp"

namespace weir::server {
namespace {

bool is_number(std::string_view text) { return is_decimal(text) && (text[0] != '0' || text.size() == 1); }

bool is_stream_arn(std::string_view text) {
  constexpr std::size_t account_digits = 12;
  const std::size_t resource = text.find(":stream/");
  return text.starts_with("arn:aws") && text.contains(":kinesis:") && resource != std::string_view::npos &&
         resource > account_digits && is_decimal(text.substr(resource - account_digits, account_digits));
}

bool is_consumer_arn(std::string_view text) {
  return is_stream_arn(text) && text.contains("/consumer/") && is_decimal(text.substr(text.rfind(':') + 1));
}

void require_type(bool right, std::string_view member, std::string_view type) {
  if (!right) reject("Serialization", cat(member, " must be ", type, "."));
}

void check_size(std::string_view member, std::string_view value, std::size_t size, std::size_t min,
                std::size_t max) {
  if (size < min) reject_member(member, value, cat("have length greater than or equal to ", min));
  if (size > max) reject_member(member, value, cat("have length less than or equal to ", max));
}

void check_shape(std::string_view member, std::string_view text, const Shape& shape) {
  check_size(member, text, model::count_characters(text), shape.min, shape.max);
  if (shape.matches != nullptr && !shape.matches(text)) {
    reject_member(member, text, cat("satisfy regular expression pattern: ", shape.pattern));
  }
}

const std::string& checked_text(const Json& value, std::string_view member, const Shape& shape) {
  require_type(value.is_string(), member, "a string");
  check_shape(member, value.text(), shape);
  return value.text();
}

}  // namespace

namespace shapes {
const Shape name{1, 128, model::is_name, "[a-zA-Z0-9_.-]+"};
const Shape stream_arn{1, 2048, is_stream_arn, R"(arn:aws.*:kinesis:.*:\d{12}:stream/\S+)"};
const Shape consumer_arn{1, 2048, is_consumer_arn,
                         R"(arn:aws.*:kinesis:.*:\d{12}:stream/.+/consumer/.+:[0-9]+)"};
const Shape sequence_number{1, 129, is_number, R"(0|([1-9]\d{0,128}))"};
const Shape hash_key{1, 39, is_number, R"(0|([1-9]\d{0,38}))"};
const Shape tag_key{1, 128};
}  // namespace shapes

void reject(std::string_view type, std::string_view message) {
  throw Error{model::refuse(type, message).error()};
}

void reject_member(std::string_view member, std::string_view value, std::string_view constraint) {
  constexpr std::size_t longest_quote = 300;
  std::string field{member};
  field[0] = static_cast<char>(std::tolower(field[0]));
  const std::string quoted = value.empty() || value.size() > longest_quote ? "" : cat(" '", value, "'");
  reject("Validation", cat("1 validation error detected: Value", quoted, " at '", field,
                           "' failed to satisfy constraint: Member must ", constraint));
}

HashKey read_hash_key(std::string_view member, std::string_view text) {
  check_shape(member, text, shapes::hash_key);
  const auto key = HashKey::parse(text);
  if (!key)
    reject("InvalidArgument", cat("Invalid ", member, " ", text, ". It must be from 0 to 2^128 - 1."));
  return *key;
}

const Input& Input::require(std::initializer_list<std::string_view> members) const {
  for (const std::string_view member : members) {
    if (!has(member)) reject_member(member, "", "not be null");
  }
  return *this;
}

const std::string& Input::text(std::string_view member, const Shape& shape) const {
  const Json& value = object_[member];
  return value.is_null() ? value.text() : checked_text(value, member, shape);
}

const std::string& Input::choice(std::string_view member,
                                 std::initializer_list<std::string_view> allowed) const {
  const std::string& value = text(member);
  if (value.empty() || std::ranges::contains(allowed, value)) return value;
  std::string list;
  for (const std::string_view option : allowed) list += cat(list.empty() ? "" : ", ", option);
  reject_member(member, value, cat("satisfy enum value set: [", list, "]"));
}

std::optional<std::int64_t> Input::integer(std::string_view member, std::int64_t min,
                                           std::int64_t max) const {
  if (!has(member)) return std::nullopt;
  const auto number = object_[member].integer();
  require_type(number.has_value(), member, "a whole number");
  if (*number < min) reject_member(member, cat(*number), cat("have value greater than or equal to ", min));
  if (*number > max) reject_member(member, cat(*number), cat("have value less than or equal to ", max));
  return number;
}

bool Input::flag(std::string_view member) const {
  if (!has(member)) return false;
  require_type(object_[member].boolean().has_value(), member, "true or false");
  return *object_[member].boolean();
}

std::optional<Timestamp> Input::time(std::string_view member) const {
  // Java sends milliseconds, in CBOR and sometimes in JSON. As seconds, these would be past the year 5000.
  constexpr double least_milliseconds = 1e11;
  if (!has(member)) return std::nullopt;
  const auto number = object_[member].number();
  require_type(number.has_value(), member, "a number");
  const auto time = from_epoch_seconds(*number >= least_milliseconds ? *number / 1000 : *number);
  if (!time) reject("InvalidArgument", cat(member, " is not between the years 1970 and 9999."));
  return time;
}

Input Input::nested(std::string_view member) const {
  require_type(!has(member) || object_[member].is_object(), member, "a structure");
  return Input{object_[member]};
}

std::vector<std::string> Input::texts(std::string_view member, std::size_t max_count,
                                      const Shape& shape) const {
  if (!has(member)) return {};
  require_type(object_[member].is_array(), member, "a list");
  check_size(member, "", object_[member].items().size(), 1, max_count);
  std::vector<std::string> list;
  for (const Json& item : object_[member].items()) list.push_back(checked_text(item, member, shape));
  return list;
}

std::map<std::string, std::string> Input::tags(std::string_view member) const {
  if (!has(member)) return {};
  require_type(object_[member].is_object(), member, "a map");
  check_size(member, "", object_[member].members().size(), 1, 200);
  std::map<std::string, std::string> all;
  for (const auto& [key, value] : object_[member].members()) {
    check_shape(member, key, shapes::tag_key);
    all[key] = checked_text(value, member, {0, 256});
  }
  return all;
}

}  // namespace weir::server
