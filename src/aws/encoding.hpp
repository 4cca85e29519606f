#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/time.hpp"

// Digests and text forms of the AWS protocols.
namespace weir::aws {

// Raw bytes.
std::string sha256(std::string_view bytes);
std::string sha1(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
// The value of a Content-MD5 header.
std::string content_md5(std::string_view bytes);

std::string to_hex(std::string_view bytes);
std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);

std::string encode_path(std::string_view path);  // Leaves "/" as it is.
std::string encode_parameter(std::string_view text);
std::optional<std::string> percent_decode(std::string_view text);
// "a=1&b=2", without the pairs whose value is empty.
std::string encode_form(std::initializer_list<std::pair<std::string_view, std::string_view>> fields);

// What is inside each element of this name, at any depth, as written.
std::vector<std::string_view> xml_elements(std::string_view document, std::string_view name);
// The text of the first element of this name, or "".
std::string xml_text(std::string_view document, std::string_view name);
std::string xml_escape(std::string_view text);

std::optional<Timestamp> parse_http_date(std::string_view text);

}  // namespace weir::aws
