#include "aws/encoding.hpp"

#include <aws/cal/hash.h>
#include <aws/cal/hmac.h>
#include <aws/common/date_time.h>
#include <aws/common/uri.h>
#include <aws/common/xml_parser.h>

#include <algorithm>

#include "aws/crt.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// What `write` appends to a buffer, or nothing if it fails.
template <class Write>
std::optional<std::string> capture(std::string_view input, std::size_t capacity, Write write) {
  aws_byte_buf buffer{};
  aws_byte_buf_init(&buffer, crt_allocator(), capacity);
  const Owned<aws_byte_buf, aws_byte_buf_clean_up> cleanup{&buffer};
  const aws_byte_cursor cursor = to_cursor(input);
  if (write(&buffer, &cursor) != AWS_OP_SUCCESS) return std::nullopt;
  return std::string{to_view(aws_byte_cursor_from_buf(&buffer))};
}

std::string digest(std::string_view bytes, decltype(&aws_sha256_compute) compute) {
  const auto write = [&](auto* out, auto* in) { return compute(crt_allocator(), in, out, 0); };
  return capture(bytes, AWS_SHA256_LEN, write).value_or("");
}

struct XmlSearch {
  std::string_view name;
  std::vector<std::string_view> found;
};

int visit(aws_xml_node* node, void* state) {
  auto& search = *static_cast<XmlSearch*>(state);
  if (to_view(aws_xml_node_get_name(node)) != search.name) return aws_xml_node_traverse(node, visit, state);
  aws_byte_cursor body{};
  const int status = aws_xml_node_as_body(node, &body);
  if (status == AWS_OP_SUCCESS) search.found.push_back(to_view(body));
  return status;
}

}  // namespace

std::string sha256(std::string_view bytes) { return digest(bytes, aws_sha256_compute); }
std::string sha1(std::string_view bytes) { return digest(bytes, aws_sha1_compute); }
std::string content_md5(std::string_view bytes) { return to_base64(digest(bytes, aws_md5_compute)); }

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  const aws_byte_cursor secret = to_cursor(key);
  const auto write = [&](auto* out, auto* in) {
    return aws_sha256_hmac_compute(crt_allocator(), &secret, in, out, 0);
  };
  return capture(bytes, AWS_SHA256_HMAC_LEN, write).value_or("");
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out(bytes.size() * 2, '0');
  auto next = out.begin();
  for (const unsigned char byte : bytes) {
    *next++ = digits[byte >> 4];
    *next++ = digits[byte & 15];
  }
  return out;
}

std::string to_lower(std::string_view text) {
  std::string out{text};
  for (char& letter : out) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string encode_path(std::string_view path) {
  return capture(path, path.size(), aws_byte_buf_append_encoding_uri_path).value_or("");
}

std::string encode_parameter(std::string_view text) {
  return capture(text, text.size(), aws_byte_buf_append_encoding_uri_param).value_or("");
}

std::optional<std::string> percent_decode(std::string_view text) {
  return capture(text, text.size(), aws_byte_buf_append_decoding_uri);
}

std::string encode_form(std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
  std::string out;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) out += cat(out.empty() ? "" : "&", name, "=", encode_parameter(value));
  }
  return out;
}

std::vector<std::string_view> xml_elements(std::string_view document, std::string_view name) {
  if (document.empty()) return {};
  XmlSearch search{name};
  const aws_xml_parser_options options{
      .doc = to_cursor(document), .on_root_encountered = visit, .user_data = &search};
  aws_xml_parse(crt_allocator(), &options);
  return search.found;
}

std::string xml_text(std::string_view document, std::string_view name) {
  const auto found = xml_elements(document, name);
  if (found.empty()) return {};
  const auto unescape = [](auto* out, auto* in) {
    return aws_byte_buf_append_unescaped_xml(crt_allocator(), *in, out);
  };
  return capture(found[0], found[0].size(), unescape).value_or(std::string{found[0]});
}

std::string xml_escape(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (std::string_view{"<>&\"'\r\n"}.contains(letter)) {
      out += cat("&#", int{letter}, ";");
    } else {
      out += letter;
    }
  }
  return out;
}

std::optional<Timestamp> parse_http_date(std::string_view text) {
  aws_date_time date{};
  const aws_byte_cursor cursor = to_cursor(text);
  if (aws_date_time_init_from_str_cursor(&date, &cursor, AWS_DATE_FORMAT_RFC822) != AWS_OP_SUCCESS) return {};
  return Timestamp{std::chrono::milliseconds{aws_date_time_as_millis(&date)}};
}

}  // namespace weir::aws
