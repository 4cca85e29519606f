#include "server/cbor.hpp"

#include <aws/common/cbor.h>

#include <bit>
#include <memory>

#include "base/text.hpp"
#include "server/input.hpp"

namespace weir::server::cbor {
namespace {

void append_head(std::string& out, Major major, std::uint64_t argument) {
  constexpr std::uint64_t first_long_form = 24;
  const auto initial = [&](std::uint64_t low) {
    return static_cast<char>(std::to_underlying(major) << 5 | low);
  };
  if (argument < first_long_form) return out.push_back(initial(argument));
  const unsigned bytes = std::bit_ceil((static_cast<unsigned>(std::bit_width(argument)) + 7) / 8);
  out += initial(first_long_form + std::countr_zero(bytes));
  for (unsigned left = bytes; left-- > 0;) out += static_cast<char>(argument >> 8 * left);
}

class Parser {
 public:
  explicit Parser(std::string_view bytes)
      : decoder_{aws_cbor_decoder_new(aws_default_allocator(),
                                      aws_byte_cursor_from_array(bytes.data(), bytes.size())),
                 aws_cbor_decoder_destroy} {}

  Json document() {
    Json root = value(0);
    require(aws_cbor_decoder_get_remaining_length(decoder_.get()) == 0);
    return root;
  }

 private:
  static constexpr std::size_t max_values = 10'000;  // A full PutRecords has about 3,500.

  static void require(bool condition) {
    if (!condition)
      reject("Serialization", "The body is not valid CBOR, or is nested too deeply or too long.");
  }

  aws_cbor_type peek() {
    aws_cbor_type type{};
    require(++steps_ <= 4 * max_values &&
            aws_cbor_decoder_peek_type(decoder_.get(), &type) == AWS_OP_SUCCESS);
    return type;
  }

  void skip() { require(aws_cbor_decoder_consume_next_single_element(decoder_.get()) == AWS_OP_SUCCESS); }

  template <class T>
  T pop(int (*read)(aws_cbor_decoder*, T*)) {
    T result{};
    require(read(decoder_.get(), &result) == AWS_OP_SUCCESS);
    return result;
  }

  // Takes the start of a container. Empty if a break will end it.
  std::optional<std::uint64_t> open(bool indefinite, int (*read_size)(aws_cbor_decoder*, std::uint64_t*)) {
    if (!indefinite) return pop(read_size);
    skip();
    return std::nullopt;
  }

  bool has_more(std::optional<std::uint64_t> size, std::size_t read) {
    if (size) return read < *size;
    if (peek() != AWS_CBOR_TYPE_BREAK) return true;
    skip();
    return false;
  }

  std::string string(bool chunked, int (*read)(aws_cbor_decoder*, aws_byte_cursor*)) {
    std::string joined;
    if (chunked) skip();
    for (std::size_t done = 0; chunked ? has_more(std::nullopt, done) : done == 0; ++done) {
      const aws_byte_cursor part = pop(read);
      joined.append(reinterpret_cast<const char*>(part.ptr), part.len);
    }
    return joined;
  }

  Json array(bool indefinite, std::size_t depth) {
    Json::Array items;
    const auto size = open(indefinite, aws_cbor_decoder_pop_next_array_start);
    while (has_more(size, items.size())) items.push_back(value(depth + 1));
    return items;
  }

  Json map(bool indefinite, std::size_t depth) {
    Json::Object members;
    const auto size = open(indefinite, aws_cbor_decoder_pop_next_map_start);
    while (has_more(size, members.size())) {
      const Json name = value(depth + 1);
      require(name.is_string());
      members.emplace_back(name.text(), value(depth + 1));
    }
    return members;
  }

  std::int64_t magnitude(int (*read)(aws_cbor_decoder*, std::uint64_t*)) {
    const std::uint64_t number = pop(read);
    require(number <= INT64_MAX);
    return static_cast<std::int64_t>(number);
  }

  Json value(std::size_t depth) {
    require(depth < Json::max_depth && ++values_ <= max_values);
    switch (const aws_cbor_type type = peek()) {
      case AWS_CBOR_TYPE_UINT:
        return magnitude(aws_cbor_decoder_pop_next_unsigned_int_val);
      case AWS_CBOR_TYPE_NEGINT:
        return -1 - magnitude(aws_cbor_decoder_pop_next_negative_int_val);
      case AWS_CBOR_TYPE_FLOAT:
        return pop(aws_cbor_decoder_pop_next_float_val);
      case AWS_CBOR_TYPE_BOOL:
        return pop(aws_cbor_decoder_pop_next_boolean_val);
      case AWS_CBOR_TYPE_BYTES:
      case AWS_CBOR_TYPE_INDEF_BYTES_START:
        return Json::Blob{string(type != AWS_CBOR_TYPE_BYTES, aws_cbor_decoder_pop_next_bytes_val)};
      case AWS_CBOR_TYPE_TEXT:
      case AWS_CBOR_TYPE_INDEF_TEXT_START: {
        std::string text = string(type != AWS_CBOR_TYPE_TEXT, aws_cbor_decoder_pop_next_text_val);
        require(is_utf8(text));
        return text;
      }
      case AWS_CBOR_TYPE_ARRAY_START:
      case AWS_CBOR_TYPE_INDEF_ARRAY_START:
        return array(type != AWS_CBOR_TYPE_ARRAY_START, depth);
      case AWS_CBOR_TYPE_MAP_START:
      case AWS_CBOR_TYPE_INDEF_MAP_START:
        return map(type != AWS_CBOR_TYPE_MAP_START, depth);
      case AWS_CBOR_TYPE_TAG:
        skip();
        return value(depth + 1);
      default:
        require(type == AWS_CBOR_TYPE_NULL || type == AWS_CBOR_TYPE_UNDEFINED);
        skip();
        return {};
    }
  }

  std::unique_ptr<aws_cbor_decoder, decltype(&aws_cbor_decoder_destroy)> decoder_;
  std::size_t values_ = 0;
  std::size_t steps_ = 0;
};

struct Writer {
  std::string& out;

  void operator()(std::monostate) const { out += '\xf6'; }
  void operator()(bool flag) const { out += flag ? '\xf5' : '\xf4'; }
  void operator()(std::int64_t number) const {
    append_head(out, number < 0 ? Major::negative : Major::positive, number < 0 ? ~number : number);
  }
  void operator()(double number) const {
    out += '\xfb';
    for (int shift = 56; shift >= 0; shift -= 8)
      out += static_cast<char>(std::bit_cast<std::uint64_t>(number) >> shift);
  }
  void operator()(const std::string& text) const { append_string(out, text); }
  void operator()(const Json::Blob& blob) const { append_string(out, blob.bytes, Major::bytes); }
  void operator()(Timestamp time) const { append_time(out, time); }
  void operator()(const Json::Array& items) const {
    out += open_array;
    for (const Json& item : items) append_value(out, item);
    out += close;
  }
  void operator()(const Json::Object& members) const {
    out += open_map;
    for (const auto& [name, member] : members) {
      append_string(out, name);
      append_value(out, member);
    }
    out += close;
  }
};

}  // namespace

void append_string(std::string& out, std::string_view content, Major major) {
  append_head(out, major, content.size());
  out += content;
}

void append_time(std::string& out, Timestamp time) {
  append_head(out, Major::tag, 1);
  append_head(out, Major::positive, time.time_since_epoch().count());
}

void append_value(std::string& out, const Json& value) { std::visit(Writer{out}, value.value()); }

Json parse(std::string_view bytes) { return Parser{bytes}.document(); }

}  // namespace weir::server::cbor
