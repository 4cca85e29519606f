#include "sink/json_parser.hpp"

#include <simdjson.h>

#include <vector>

namespace weir::sink {
namespace {

using MemberKind = JsonParser::Member::Kind;

std::string_view reason_for(simdjson::error_code error) {
  switch (error) {
    case simdjson::EMPTY:
      return "not JSON: it is empty";
    case simdjson::UTF8_ERROR:
      return "not JSON: it is not UTF-8";
    case simdjson::DEPTH_ERROR:
      return "JSON nested more than 1024 deep";
    case simdjson::NUMBER_ERROR:
      return "not JSON: a number is malformed or out of range";
    case simdjson::STRING_ERROR:
    case simdjson::UNCLOSED_STRING:
    case simdjson::UNESCAPED_CHARS:
      return "not JSON: a string is malformed";
    default:
      return "not JSON: its structure is malformed";
  }
}

JsonParser::Member to_member(std::string_view name, simdjson::dom::element value) {
  if (value.is_string()) return {name, MemberKind::string, value.get_string().value_unsafe()};
  return {name,
          value.is_object() || value.is_array() || value.is_null() ? MemberKind::other : MemberKind::scalar};
}

}  // namespace

struct JsonParser::State {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  std::string_view text;
  std::vector<Member> members;
  std::string scalar;
};

JsonParser::JsonParser() : state_{std::make_unique<State>()} {
  state_->parser.number_as_string(true);  // Or an integer beyond 64 bits would be an error.
}

JsonParser::~JsonParser() = default;

std::optional<std::string_view> JsonParser::parse(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  state_->text = text;
  const auto error =
      text.empty() ? simdjson::EMPTY : state_->parser.parse(text.data(), text.size()).get(state_->root);
  if (error != simdjson::SUCCESS) return reason_for(error);
  return std::nullopt;
}

bool JsonParser::is_object() const { return state_->root.is_object(); }

std::span<const JsonParser::Member> JsonParser::members() {
  state_->members.clear();
  simdjson::dom::object object;
  if (state_->root.get(object) != simdjson::SUCCESS) return {};
  for (const auto [name, value] : object) state_->members.push_back(to_member(name, value));
  return state_->members;
}

std::optional<JsonParser::Member> JsonParser::find(std::string_view name) {
  simdjson::dom::element within = state_->root;
  simdjson::dom::element value;
  while (within[name].get(value) != simdjson::SUCCESS) {
    const std::size_t dot = name.find('.');
    if (dot == std::string_view::npos || within[name.substr(0, dot)].get(value) != simdjson::SUCCESS)
      return std::nullopt;
    within = value;
    name.remove_prefix(dot + 1);
  }
  Member member = to_member(name, value);
  if (member.kind == MemberKind::scalar) member.text = state_->scalar = simdjson::minify(value);
  return member;
}

void JsonParser::append_minified(std::string& out) const {
  const std::string_view text = state_->text;
  const std::size_t start = out.size();
  out.resize_and_overwrite(start + text.size() + simdjson::SIMDJSON_PADDING, [&](char* bytes, std::size_t) {
    std::size_t size = 0;
    // It fails only on an unclosed string, which the parse has ruled out.
    std::ignore = simdjson::minify(text.data(), text.size(), bytes + start, size);
    return start + size;
  });
}

}  // namespace weir::sink
