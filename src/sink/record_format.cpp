#include "weir/record_format.hpp"

#include <algorithm>
#include <vector>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "sink/json_parser.hpp"
#include "weir/error.hpp"

namespace weir {
namespace {

enum class Shape { raw, json, value, wrapped, injected, from_template };

enum class Field {
  stream,
  shard_id,
  sequence_number,
  sub_sequence_number,
  partition_key,
  explicit_hash_key,
  arrival_time,
  data,
  data_base64,
  fault
};

// In the order of their enums.
constexpr std::string_view shape_names[] = {"raw", "json", "json-value", "json-wrapped", "json-injected"};
constexpr std::string_view field_names[] = {"stream",          "shard_id",
                                            "sequence_number", "sub_sequence_number",
                                            "partition_key",   "explicit_hash_key",
                                            "arrival_time",    "data",
                                            "data_base64",     "fault"};

struct TemplatePart {
  std::string text;
  std::optional<Field> field;  // Follows the text.
};

[[noreturn]] void refuse(std::string_view kind, std::string_view word,
                         std::span<const std::string_view> known, std::string_view others = {}) {
  const std::vector<std::string> names(known.begin(), known.end());
  std::string advice;
  for (const std::string& name : names) advice += cat(advice.empty() ? "use " : ", ", name);
  const auto match = closest_match(word, names);
  throw Error{ErrorCode::invalid_argument,
              cat("unknown ", kind, " '", word, "'; ",
                  match ? cat("did you mean ", *match, "?") : cat(advice, others))};
}

// A brace that does not open a word in braces is plain text, so a template can be JSON.
std::vector<TemplatePart> parse_template(std::string_view text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  std::vector<TemplatePart> parts;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    const std::size_t end =
        text[at] == '{' ? text.find_first_not_of(letters, at + 1) : std::string_view::npos;
    if (end == std::string_view::npos || end == at + 1 || text[end] != '}') continue;
    const std::string_view name = text.substr(at + 1, end - at - 1);
    const auto* field = std::ranges::find(field_names, name);
    if (field == std::end(field_names)) refuse("field", name, field_names);
    parts.push_back({unescape(text.substr(start, at - start)), static_cast<Field>(field - field_names)});
    start = end + 1;
  }
  if (parts.empty())
    refuse("format", text, shape_names, R"( or a template such as '{partition_key}\t{data}\n')");
  parts.push_back({unescape(text.substr(start))});
  return parts;
}

// A record that was never in a stream has no place in one to tell of.
void append_if_known(std::string& out, std::string_view start, std::string_view text) {
  if (text.empty()) return;
  out += start;
  append_json_string(out, text);
  out += ',';
}

// `start` ends in the member's name, with its closing quote still to come.
void append_bytes_member(std::string& out, std::string_view start, std::string_view bytes) {
  out += start;
  if (is_utf8(bytes)) {
    out += "\":";
    append_json_string(out, bytes);
  } else {
    out += "_base64\":\"";
    append_base64(out, bytes);
    out += '"';
  }
}

}  // namespace

class RecordFormat::Impl {
 public:
  explicit Impl(const FormatOptions& options)
      : shape_{static_cast<Shape>(std::ranges::find(shape_names, options.format) - shape_names)},
        delimiter_{options.delimiter.value_or(shape_ == Shape::from_template ? "" : "\n")},
        for_terminal_{options.for_terminal} {
    if (shape_ == Shape::from_template) parts_ = parse_template(options.format);
    set_source({}, {});
  }

  void set_source(std::string_view stream, std::string_view shard_id) {
    stream_ = stream;
    shard_id_ = shard_id;
    json_start_ = "{";
    append_if_known(json_start_, "\"stream\":", stream);
    append_if_known(json_start_, "\"shard_id\":", shard_id);
  }

  std::optional<std::string_view> append(std::string& out, const Record& record) {
    const std::size_t start = out.size();
    if (shape_ == Shape::raw) {
      out += record.data();
    } else if (shape_ == Shape::json) {
      append_open_json(out, record);
      out += '}';
    } else if (shape_ == Shape::from_template) {
      append_template(out, record);
    } else if (const auto reason = append_parsed(out, record)) {
      return reason;
    }
    if (shape_ != Shape::from_template) escape_since(start, out);
    out += delimiter_;
    return std::nullopt;
  }

  void append_failure(std::string& out, const Record& record, std::string_view reason) {
    append_open_json(out, record);
    append_bytes_member(out, ",\"error", reason);
    out += "}\n";
  }

 private:
  void escape_since(std::size_t start, std::string& out) const {
    if (for_terminal_) out.replace(start, std::string::npos, printable(std::string_view{out}.substr(start)));
  }

  // These two leave their object open.
  void append_open_metadata(std::string& out, const Record& record) {
    out += json_start_;
    append_if_known(out, "\"sequence_number\":", record.sequence_number());
    out += "\"sub_sequence_number\":";
    weir::append(out, record.sub_sequence_number());
    append_bytes_member(out, ",\"partition_key", record.partition_key());
    if (!record.explicit_hash_key().empty())
      append_bytes_member(out, ",\"explicit_hash_key", record.explicit_hash_key());
    if (record.arrival_time() == Timestamp{}) return;
    out += ",\"arrival_time\":\"";
    out += time_text(record.arrival_time());
    out += '"';
  }

  void append_open_json(std::string& out, const Record& record) {
    append_open_metadata(out, record);
    append_bytes_member(out, ",\"data", record.data());
    if (record.fault() != RecordFault::none) append_bytes_member(out, ",\"fault", to_string(record.fault()));
  }

  std::optional<std::string_view> append_parsed(std::string& out, const Record& record) {
    if (record.fault() != RecordFault::none) return to_string(record.fault());
    if (const auto reason = parser_.parse(record.data())) return reason;
    if (shape_ == Shape::value) {
      parser_.append_minified(out);
    } else if (shape_ == Shape::wrapped) {
      out += "{\"kinesis_metadata\":";
      append_open_metadata(out, record);
      out += "},\"value\":";
      parser_.append_minified(out);
      out += '}';
    } else {
      if (!parser_.is_object()) return "not a JSON object";
      if (parser_.find("kinesis_metadata")) return "it already has a kinesis_metadata member";
      parser_.append_minified(out);
      out.pop_back();
      out += out.back() == '{' ? "\"kinesis_metadata\":" : ",\"kinesis_metadata\":";
      append_open_metadata(out, record);
      out += "}}";
    }
    return std::nullopt;
  }

  void append_template(std::string& out, const Record& record) {
    for (const TemplatePart& part : parts_) {
      out += part.text;
      const std::size_t start = out.size();
      if (part.field) append_field(out, *part.field, record);
      escape_since(start, out);
    }
  }

  void append_field(std::string& out, Field field, const Record& record) {
    switch (field) {
      case Field::stream:
        return weir::append(out, stream_);
      case Field::shard_id:
        return weir::append(out, shard_id_);
      case Field::sequence_number:
        return weir::append(out, record.sequence_number());
      case Field::sub_sequence_number:
        return weir::append(out, record.sub_sequence_number());
      case Field::partition_key:
        return weir::append(out, record.partition_key());
      case Field::explicit_hash_key:
        return weir::append(out, record.explicit_hash_key());
      case Field::arrival_time:
        return weir::append(out, time_text(record.arrival_time()));
      case Field::data:
        return weir::append(out, record.data());
      case Field::data_base64:
        return append_base64(out, record.data());
      case Field::fault:
        return weir::append(out, record.fault() == RecordFault::none ? "" : to_string(record.fault()));
    }
  }

  // Neighbouring records share their second, so only the milliseconds are written anew.
  std::string_view time_text(Timestamp time) {
    const auto second = std::chrono::floor<std::chrono::seconds>(time);
    if (second != second_) time_text_ = to_iso8601(second);
    second_ = second;
    auto millis = (time - second).count();
    for (std::size_t place = 2; place <= 4; ++place, millis /= 10)
      time_text_[time_text_.size() - place] = static_cast<char>('0' + millis % 10);
    return time_text_;
  }

  Shape shape_;
  std::string delimiter_;
  bool for_terminal_;
  std::vector<TemplatePart> parts_;
  sink::JsonParser parser_;

  std::string stream_;
  std::string shard_id_;
  std::string json_start_;
  std::optional<std::chrono::sys_seconds> second_;
  std::string time_text_;
};

RecordFormat::RecordFormat(const FormatOptions& options) : impl_{std::make_unique<Impl>(options)} {}
RecordFormat::RecordFormat(RecordFormat&&) noexcept = default;
RecordFormat& RecordFormat::operator=(RecordFormat&&) noexcept = default;
RecordFormat::~RecordFormat() = default;

void RecordFormat::set_source(std::string_view stream, std::string_view shard_id) {
  impl_->set_source(stream, shard_id);
}

std::optional<std::string_view> RecordFormat::append(std::string& out, const Record& record) {
  return impl_->append(out, record);
}

void RecordFormat::append_failure(std::string& out, const Record& record, std::string_view reason) {
  impl_->append_failure(out, record, reason);
}

}  // namespace weir
