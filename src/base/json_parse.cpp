#include <simdjson.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace weir {
namespace {

Json convert(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::OBJECT: {
      Json::Object members;
      for (const auto [name, member] : simdjson::dom::object{element})
        members.emplace_back(name, convert(member));
      return members;
    }
    case Type::ARRAY: {
      Json::Array items;
      for (const auto item : simdjson::dom::array{element}) items.push_back(convert(item));
      return items;
    }
    case Type::STRING:
      return element.get_string().value_unsafe();
    case Type::INT64:
      return element.get_int64().value_unsafe();
    case Type::UINT64:
    case Type::DOUBLE:
      return element.get_double().value_unsafe();
    case Type::BOOL:
      return element.get_bool().value_unsafe();
    default:
      return {};
  }
}

}  // namespace

Result<Json> Json::parse(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  auto error = text.empty() ? simdjson::EMPTY : parser.allocate(text.size(), max_depth);
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
  if (error != simdjson::SUCCESS)
    return fail(ErrorCode::bad_data, cat("not JSON: ", simdjson::error_message(error)));
  return convert(root);
}

}  // namespace weir
