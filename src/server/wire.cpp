#include "server/wire.hpp"

#include <aws/checksums/crc.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/refusal.hpp"
#include "server/cbor.hpp"

namespace weir::server {
namespace {

// The lists of records are written straight from storage, by one of these two.
struct JsonForms {
  static constexpr char open_list = '[', close_list = ']', open_map = '{', close_map = '}';

  static void separate(std::string& out) {
    if (out.back() != open_map && out.back() != open_list) out += ',';
  }
  static void name(std::string& out, std::string_view name) {
    separate(out);
    out.append(1, '"').append(name).append("\":");
  }
  static void text(std::string& out, std::string_view text) { append_json_string(out, text); }
  static void plain_text(std::string& out, std::string_view text) { out.append(1, '"').append(text) += '"'; }
  static void bytes(std::string& out, std::string_view bytes) {
    out += '"';
    append_base64(out, bytes);
    out += '"';
  }
  // As Java prints a double: 1.441215410867E9.
  static void time(std::string& out, Timestamp time) {
    char text[24];
    char* end = std::to_chars(text + 1, std::end(text), time.time_since_epoch().count()).ptr;
    const auto exponent = end - text - 5;
    text[0] = std::exchange(text[1], '.');
    while (end > text + 3 && end[-1] == '0') --end;
    out.append(text, end) += 'E';
    append(out, exponent);
  }
};

struct CborForms {
  static constexpr char open_list = cbor::open_array, close_list = cbor::close;
  static constexpr char open_map = cbor::open_map, close_map = cbor::close;

  static void separate(std::string&) {}
  static void name(std::string& out, std::string_view name) { cbor::append_string(out, name); }
  static void text(std::string& out, std::string_view text) { cbor::append_string(out, text); }
  static void plain_text(std::string& out, std::string_view text) { cbor::append_string(out, text); }
  static void bytes(std::string& out, std::string_view bytes) {
    cbor::append_string(out, bytes, cbor::Major::bytes);
  }
  static void time(std::string& out, Timestamp time) { cbor::append_time(out, time); }
};

// Writes `head` with one more member, "Records", which has a structure for each item.
template <class Items, class WriteItem>
void append_with_records(std::string& out, const Json& head, const Items& items, Encoding encoding,
                         WriteItem write_item) {
  append_value(out, head, encoding);
  out.pop_back();
  const auto write_list = [&]<class Forms>(Forms forms) {
    Forms::name(out, "Records");
    out += Forms::open_list;
    for (const auto& item : items) {
      Forms::separate(out);
      out += Forms::open_map;
      write_item(forms, item);
      out += Forms::close_map;
    }
    out += {Forms::close_list, Forms::close_map};
  };
  encoding == Encoding::json ? write_list(JsonForms{}) : write_list(CborForms{});
}

template <class Forms>
void append_sequence_number(std::string& out, const model::ShardState& shard, model::Ordinal ordinal) {
  char digits[model::SequenceNumbers::digits];
  shard.numbers.write(ordinal, digits);
  Forms::name(out, "SequenceNumber");
  Forms::plain_text(out, {digits, sizeof digits});
}

void append_slice(std::string& out, const Json& head, const model::Slice& slice, Encoding encoding) {
  constexpr std::size_t around_a_record = 190, around_the_list = 1024;
  out.reserve(out.size() + slice.bytes / 3 * 4 + slice.records.size() * around_a_record + around_the_list);
  append_with_records(out, head, slice.records, encoding,
                      [&]<class Forms>(Forms, const model::StoredRecord& record) {
                        Forms::name(out, "ApproximateArrivalTimestamp");
                        Forms::time(out, record.arrival);
                        Forms::name(out, "Data");
                        Forms::bytes(out, record.data());
                        if (record.encrypted) {
                          Forms::name(out, "EncryptionType");
                          Forms::plain_text(out, "KMS");
                        }
                        if (!record.key().empty()) {
                          Forms::name(out, "PartitionKey");
                          Forms::text(out, record.key());
                        }
                        append_sequence_number<Forms>(out, *slice.shard, record.ordinal);
                      });
}

Json head_with_children(const model::Slice& slice) {
  if (!slice.shard_end) return Json::object();
  Json children = Json::array();
  for (const Shard& child : slice.children) {
    children.push(Json::object({{"HashKeyRange", describe_range(*child.range)},
                                {"ParentShards", Json::Array(child.parents.begin(), child.parents.end())},
                                {"ShardId", child.id}}));
  }
  return Json::object({{"ChildShards", children}});
}

void put_number(char* out, std::size_t number, int bytes) {
  for (int i = 0; i < bytes; ++i) out[i] = static_cast<char>(number >> 8 * (bytes - 1 - i));
}

std::uint32_t checksum(const char* bytes, std::size_t size) {
  return aws_checksums_crc32_ex(reinterpret_cast<const std::uint8_t*>(bytes), size, 0);
}

void append_header(std::string& out, std::string_view name, std::string_view value) {
  constexpr char string_type = 7;
  out += static_cast<char>(name.size());
  out.append(name).append({string_type, 0, 0});
  put_number(&out[out.size() - 2], value.size(), 2);
  out += value;
}

// `kind` is "event" or "exception". The payload is written in place, and the lengths are filled in after it.
void append_frame(std::string& out, std::string_view kind, std::string_view type, Encoding encoding,
                  const std::function<void()>& append_payload) {
  constexpr std::size_t prelude = 12;
  const std::size_t start = out.size();
  out.append(prelude, '\0');
  append_header(out, cat(":", kind, "-type"), type);
  append_header(out, ":content-type", content_type(encoding));
  append_header(out, ":message-type", kind);
  const std::size_t header_bytes = out.size() - start - prelude;
  append_payload();
  out.append(4, '\0');
  char* const frame = &out[start];
  const std::size_t size = out.size() - start;
  put_number(frame, size, 4);
  put_number(frame + 4, header_bytes, 4);
  put_number(frame + 8, checksum(frame, 8), 4);
  put_number(frame + size - 4, checksum(frame, size - 4), 4);
}

}  // namespace

std::string_view content_type(Encoding encoding) {
  return encoding == Encoding::json ? "application/x-amz-json-1.1" : "application/x-amz-cbor-1.1";
}

void append_value(std::string& out, const Json& value, Encoding encoding) {
  encoding == Encoding::json ? value.dump_to(out) : cbor::append_value(out, value);
}

Json error_body(const Error& error) {
  return Json::object({{"__type", model::wire_type(error)}, {"message", error.cause()}});
}

Json describe_range(const HashRange& range) {
  return Json::object(
      {{"EndingHashKey", range.last.to_string()}, {"StartingHashKey", range.first.to_string()}});
}

void append_page(std::string& out, const model::Poll& poll, Encoding encoding) {
  Json head = head_with_children(poll.slice);
  head.set("MillisBehindLatest", poll.slice.lag.count());
  if (!poll.slice.shard_end) head.set("NextShardIterator", poll.next_iterator);
  append_slice(out, head, poll.slice, encoding);
}

void append_receipts(std::string& out, std::span<const model::Receipt> receipts, bool encrypted,
                     const std::function<Error(const model::Receipt&)>& failure, Encoding encoding) {
  constexpr auto stored = model::Receipt::Outcome::stored;
  Json head = encrypted ? Json::object({{"EncryptionType", "KMS"}}) : Json::object();
  head.set("FailedRecordCount",
           std::ssize(receipts) - std::ranges::count(receipts, stored, &model::Receipt::outcome));
  out.reserve(128 * (receipts.size() + 1));
  append_with_records(out, head, receipts, encoding, [&]<class Forms>(Forms, const model::Receipt& receipt) {
    if (receipt.outcome == stored) {
      append_sequence_number<Forms>(out, *receipt.shard, receipt.ordinal);
      Forms::name(out, "ShardId");
      return Forms::plain_text(out, receipt.shard->info.id);
    }
    const Error error = failure(receipt);
    Forms::name(out, "ErrorCode");
    Forms::text(out, model::wire_type(error));
    Forms::name(out, "ErrorMessage");
    Forms::text(out, error.cause());
  });
}

void append_initial_frame(std::string& out, Encoding encoding) {
  append_frame(out, "event", "initial-response", encoding,
               [&] { append_value(out, Json::object(), encoding); });
}

void append_event_frame(std::string& out, const model::Subscription::Event& event, Encoding encoding) {
  Json head = head_with_children(event.slice);
  if (!event.slice.shard_end) head.set("ContinuationSequenceNumber", event.continuation);
  head.set("MillisBehindLatest", event.slice.lag.count());
  append_frame(out, "event", "SubscribeToShardEvent", encoding,
               [&] { append_slice(out, head, event.slice, encoding); });
}

void append_error_frame(std::string& out, const Error& error, Encoding encoding) {
  // Only as an event does this error have the suffix.
  const std::string type = model::wire_type(error);
  append_frame(out, "exception", type == "InternalFailure" ? "InternalFailureException" : type, encoding,
               [&] { append_value(out, Json::object({{"message", error.cause()}}), encoding); });
}

}  // namespace weir::server
