#include "kinesis/page_decoder.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "codec/unpack.hpp"
#include "kinesis/record_scanner.hpp"
#include "kinesis/shapes.hpp"

namespace weir::kinesis {
namespace {

constexpr std::size_t least_piece = std::size_t{4} << 10;
constexpr std::size_t most_at_once = std::size_t{32} << 10;
constexpr std::size_t parser_padding = 64;
constexpr std::string_view piece_opening = R"({"Records":[)";
constexpr std::string_view piece_closing = "]}";

// The comma of the last `},{` that ends at or after `from`, or 0.
std::size_t find_cut(std::string_view text, std::size_t from) {
  from = std::max<std::size_t>(from, 2);
  for (std::size_t end = text.size(); end > from;) {
    const void* const brace = memrchr(text.data() + from, '{', end - from);
    if (brace == nullptr) break;
    end = static_cast<std::size_t>(static_cast<const char*>(brace) - text.data());
    if (text.substr(end - 2, 2) == "},") return end - 1;
  }
  return 0;
}

void count_stored(const std::vector<Record>& records, Page& page) {
  page.stored_records = records.size();
  for (const Record& record : records)
    page.stored_bytes += record.data().size() + record.partition_key().size();
  if (records.empty()) return;
  page.last_sequence_number = records.back().sequence_number();
  page.last_arrival_time = records.back().arrival_time();
}

}  // namespace

// A DynamoDB page is small, and its changes hold nested lists that look like cuts.
PageDecoder::PageDecoder(RecordFormat format, std::size_t json_bytes)
    : format_{format}, expected_bytes_{json_bytes}, cutting_{format == RecordFormat::kinesis} {}

Result<void> PageDecoder::write(std::string_view json) {
  if (json.size() > max_json_bytes - received_bytes_) {
    return fail(ErrorCode::bad_data, cat("the reply is larger than ", max_json_bytes >> 20, " MiB"));
  }
  while (!json.empty()) {
    const std::string_view part = json.substr(0, most_at_once);
    json.remove_prefix(part.size());
    expect_rest();
    received_bytes_ += part.size();
    take(part);
  }
  return {};
}

void PageDecoder::take(std::string_view part) {
  std::size_t searched = text_.size();
  // Once a piece has been accepted, `text_` is known to go on from the start of a record.
  if (cutting_ && fields_.ends_in_records && scan_waiting_records(part)) {
    part.remove_prefix(scan_records(part, *storage_));
    searched = 0;
  }
  text_.reserve(text_.size() + part.size() + parser_padding);
  text_ += part;
  if (!cutting_ || text_.size() < least_piece) return;
  if (const std::size_t cut = find_cut(text_, searched); cut != 0) parse_up_to(cut);
}

// Completes the record that the last part ended in. Returns whether no text is left waiting, in which case
// `part` now starts with a record.
bool PageDecoder::scan_waiting_records(std::string_view& part) {
  const std::size_t brace = part.find('{');
  if (brace == std::string_view::npos) return false;
  text_ += part.substr(0, brace + 1);
  const std::size_t first = piece_opening.size();
  if (text_.ends_with("},{"))
    text_.erase(first, scan_records(std::string_view{text_}.substr(first), *storage_));
  text_.pop_back();
  part.remove_prefix(brace);
  return text_.size() == first;
}

void PageDecoder::parse_up_to(std::size_t cut) {
  std::vector<Record>& records = storage_->records;
  const std::size_t records_before = records.size();
  const PageFields fields_before = fields_;
  const std::string rest = text_.substr(cut + 1);
  text_.replace(cut, std::string::npos, piece_closing);
  if (read_page(text_, format_, *storage_, fields_) && fields_.ends_in_records) {
    // Growing by doubling would leave up to half of the table unused, and that counts against the budget.
    if (records_before == 0)
      records.reserve(std::min<std::size_t>(records.size() * expected_bytes_ / cut * 21 / 20, 10'000));
    text_.assign(piece_opening).append(rest);
    return;
  }
  // The guess fell inside a key or another list. The rest is parsed whole, which also reports any real fault.
  records.resize(records_before);
  fields_ = fields_before;
  text_.replace(cut, std::string::npos, ",").append(rest);
  cutting_ = false;
}

void PageDecoder::expect_rest() {
  const std::size_t rest = expected_bytes_ - std::min(expected_bytes_, received_bytes_) + text_.size();
  storage_->expect(format_ == RecordFormat::kinesis ? rest / 4 * 3 : rest);
}

Result<Page> PageDecoder::finish(const UnpackOptions& unpack) && {
  expected_bytes_ = received_bytes_;
  expect_rest();
  if (const auto read = read_page(text_, format_, *storage_, fields_); !read)
    return std::unexpected{read.error()};
  // An empty `next` ends the shard, so a reply that is not a page at all must not get this far.
  if (!fields_.has_records && fields_.next.empty() && fields_.children_json.empty()) {
    return fail(ErrorCode::bad_data, "the reply has neither records nor a position to go on from");
  }

  Page page;
  page.next = std::move(fields_.next);
  if (fields_.lag_millis) page.lag = std::chrono::milliseconds{*fields_.lag_millis};
  if (!fields_.children_json.empty()) {
    auto children = Json::parse(fields_.children_json).and_then(read_shards);
    if (!children) return std::unexpected{children.error()};
    page.children = std::move(*children);
  }
  count_stored(storage_->records, page);
  if (format_ == RecordFormat::kinesis) {
    const UnpackCounts counts = unpack_aggregates(storage_->records, unpack);
    page.stray_records = counts.stray_records;
    page.dropped_records = counts.dropped_records;
  }
  page.records = storage_->records;
  page.memory_bytes = storage_->memory_bytes();
  page.storage = std::move(storage_);
  return page;
}

}  // namespace weir::kinesis
