#include "sink/range.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/json.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "weir/batch.hpp"

namespace weir::sink {
namespace {

constexpr int state_version = 1;
constexpr std::size_t piece_bytes = std::size_t{64} << 10;
constexpr std::size_t max_name_bytes = 255;
// With a file for each record, these keep a range, and all that is queued, quick enough to write at a stop.
constexpr std::uint64_t max_files_in_range = 100;
constexpr std::size_t cost_of_file = std::size_t{32} << 10;

std::string padded(std::uint64_t number, std::size_t digits, int base = 10) {
  char text[24];
  const auto size =
      static_cast<std::size_t>(std::to_chars(text, text + sizeof text, number, base).ptr - text);
  return std::string(digits - std::min(size, digits), '0').append(text, size);
}

// Text that is safe in a path and a URL, and does not hide the file.
std::string safe(std::string_view text) {
  std::string out{text};
  for (char& c : out) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '_' && c != '.') c = '-';
  }
  if (out.starts_with('.') || out.starts_with('-')) out.front() = '_';
  return out;
}

// The same for a stream's name and for its ARN.
std::string_view short_name(std::string_view stream) {
  if (!stream.starts_with("arn:")) return stream.substr(stream.find(':') + 1);
  stream.remove_prefix(stream.find('/') + 1);
  return stream.substr(0, stream.find('/'));
}

std::string_view extension_of(const Layout& layout) {
  const std::string& format = layout.options.format;
  if (!format.starts_with("json") || format.contains('{')) return "";
  return !layout.file_per_record && layout.options.delimiter.value_or("\n") == "\n" ? ".jsonl" : ".json";
}

FormatOptions with_delimiter(FormatOptions options, bool file_per_record) {
  if (file_per_record && !options.delimiter) options.delimiter = "";
  options.for_terminal = false;
  return options;
}

}  // namespace

Layout::Layout(FormatOptions format_options, bool per_record)
    : options{with_delimiter(std::move(format_options), per_record)},
      file_per_record{per_record},
      format{options} {}

RangeBuilder::RangeBuilder(const HeldShard& shard, std::shared_ptr<Layout> layout, std::size_t max_file_bytes)
    : stream_{shard.stream},
      shard_id_{shard.shard_id},
      layout_{std::move(layout)},
      max_file_bytes_{max_file_bytes},
      range_{.id = padded(random_seed(), 16, 16)} {}

std::optional<RangeBuilder> RangeBuilder::resume(const HeldShard& shard) {
  if (!shard.prepared) return std::nullopt;
  const Json state = Json::parse(shard.prepared->state).value_or(Json{});
  if (state["weir_sink"].is_null()) return std::nullopt;
  if (state["weir_sink"].integer() != state_version) {
    throw Error{ErrorCode::conflict,
                "a later version of weir left a file unfinished; run that version until it stops cleanly",
                {.resource = cat(shard.stream, " ", shard.shard_id)}};
  }
  const FormatOptions format{.format = state["format"].bytes().value_or(""),
                             .delimiter = state["delimiter"].bytes()};
  RangeBuilder builder{shard, std::make_shared<Layout>(format, state["file_per_record"].boolean() == true),
                       SIZE_MAX};
  builder.end_ = {state["last"].text(), static_cast<std::uint32_t>(state["last_sub"].integer().value_or(0))};
  builder.range_.id = safe(state["id"].text());
  builder.range_.rebuilt = true;
  builder.range_.earlier_names = {state["file"].text(), state["failures"].text()};
  return builder;
}

std::string RangeBuilder::state() const {
  Json state = Json::object({{"weir_sink", state_version},
                             {"id", range_.id},
                             {"last", last_.sequence},
                             {"last_sub", last_.sub_sequence},
                             {"format", Json::Blob{layout_->options.format}},
                             {"file_per_record", layout_->file_per_record},
                             {"file", names_.file},
                             {"failures", names_.failures}});
  if (layout_->options.delimiter) state.set("delimiter", Json::Blob{*layout_->options.delimiter});
  return state.dump();
}

std::size_t RangeBuilder::add(std::span<const Record> records) {
  layout_->format.set_source(stream_, shard_id_);
  std::size_t taken = 0;
  for (; taken < records.size() && !complete_; ++taken) {
    if (!add(records[taken])) break;
  }
  store_piece(values_, layout_->scratch);
  if (taken == 0) return 0;
  const Record& last = records[taken - 1];
  last_ = {std::string{last.sequence_number()}, last.sub_sequence_number()};
  range_.prepared.position = position_after(last);
  return taken;
}

// Returns false for a record that belongs to the next range.
bool RangeBuilder::add(const Record& record) {
  if (rebuilding()) {
    auto order = compare_sequence_numbers(record.sequence_number(), end_.sequence);
    if (order == 0) order = record.sub_sequence_number() <=> end_.sub_sequence;
    complete_ = order >= 0;
    if (order > 0) return false;
  }
  std::string& text = layout_->scratch;
  const std::size_t start = text.size();
  // Only the json format can say that a payload is still encoded.
  const bool undecoded = record.fault() != RecordFault::none && layout_->options.format != "json";
  const auto reason = undecoded ? to_string(record.fault()) : layout_->format.append(text, record);
  std::string failure;
  if (reason) layout_->format.append_failure(failure, record, *reason);

  Output& output = reason ? failures_ : values_;
  const std::size_t bytes = reason ? failure.size() : text.size() - start;
  if (output.records > 0 && output.bytes + bytes > max_file_bytes_) {
    text.resize(start);
    complete_ = true;
    return false;
  }
  note(output, record, bytes);
  store_piece(failures_, failure);
  if (text.size() >= piece_bytes || layout_->file_per_record) store_piece(values_, text);
  if (layout_->file_per_record) close_files();
  if (!rebuilding())
    complete_ = layout_->file_per_record ? records_ >= max_files_in_range : output.bytes >= max_file_bytes_;
  return true;
}

void RangeBuilder::note(Output& output, const Record& record, std::size_t bytes) {
  output.last.sequence = record.sequence_number();
  output.last.sub_sequence = record.sub_sequence_number();
  if (output.records++ == 0) output.first = output.last;
  output.bytes += bytes;
  ++records_;
  ++(&output == &values_ ? range_.counters.records : range_.counters.failed_records);
  range_.counters.bytes += bytes;
}

void RangeBuilder::store_piece(Output& output, std::string& text) {
  if (text.empty()) return;
  if (!output.pieces.empty() && output.pieces.back().size() + text.size() <= piece_bytes / 4) {
    output.pieces.back() += text;  // Or each record of a trickle would cost a write.
  } else {
    output.pieces.push_back(text);
  }
  range_.cost += text.size();
  text.clear();
}

void RangeBuilder::close_files() {
  names_ = {close_file(values_, extension_of(*layout_), range_.files),
            close_file(failures_, ".failed.jsonl", range_.failures)};
  if (!layout_->file_per_record) return;
  range_.cost += cost_of_file;
  names_ = {};
}

std::string RangeBuilder::close_file(Output& output, std::string_view extension, std::vector<File>& files) {
  if (output.records == 0) return {};
  const auto text_of = [](const Place& place) {
    return cat(place.sequence, "-", padded(place.sub_sequence, 6));
  };
  const std::string rest = safe(cat("_", shard_id_, "_", text_of(output.first), "_", text_of(output.last),
                                    "_", output.records, "_", range_.id, extension));
  // The stream's name gives way if need be, since the id alone keeps names apart.
  const std::size_t room = max_name_bytes - std::min(rest.size(), max_name_bytes - 1);
  files.push_back({cat(safe(short_name(stream_)).substr(0, room), rest), std::move(output.pieces)});
  output = {};
  ++range_.counters.files;
  return files.back().name;
}

Range RangeBuilder::finish() && {
  if (!layout_->file_per_record) close_files();
  if (range_.earlier_names == names_) range_.earlier_names.reset();
  range_.prepared.state = state();
  return std::move(range_);
}

}  // namespace weir::sink
