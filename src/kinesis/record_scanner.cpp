#include "kinesis/record_scanner.hpp"

#include <bit>
#include <cstdint>
#include <cstring>

namespace weir::kinesis {
namespace {

constexpr std::uint64_t each_byte(std::uint8_t value) { return std::uint64_t{0x0101010101010101} * value; }

// How many of eight bytes come before a quote, a backslash, a control character or a byte beyond ASCII.
std::size_t plain_bytes(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  if constexpr (std::endian::native == std::endian::big) word = std::byteswap(word);
  // Each subtraction sets the top bit of a byte that it takes below zero. Borrows disturb only later bytes.
  const std::uint64_t special = ((word ^ each_byte('"')) - each_byte(1)) |
                                ((word ^ each_byte('\\')) - each_byte(1)) | (word - each_byte(' ')) | word;
  return static_cast<std::size_t>(std::countr_zero(special & each_byte(0x80))) / 8;
}

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Each step returns false at anything unusual, and the record is then given up.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_{text} {}

  std::size_t left() const { return rest_.size(); }

  // The views are into the text, and `data` is still base64.
  bool record(Record::Fields& fields) {
    if (!skip("{")) return false;
    while (member(fields)) {
      if (!skip(",")) return skip("},") && rest_.starts_with('{');
    }
    return false;
  }

 private:
  bool member(Record::Fields& fields) {
    if (skip(R"("Data":")")) return up_to(rest_.find('"'), fields.data);
    if (skip(R"("SequenceNumber":")")) return plain_string(fields.sequence_number);
    if (skip(R"("PartitionKey":")")) return plain_string(fields.partition_key);
    if (skip(R"("ApproximateArrivalTimestamp":)")) return time(fields.arrival_time);
    fields.encrypted = skip(R"("EncryptionType":"KMS")");
    return fields.encrypted || skip(R"("EncryptionType":"NONE")");
  }

  // Inlined so that each comparison is of a constant, which takes an instruction or two.
  [[gnu::always_inline]] bool skip(std::string_view expected) {
    if (rest_.size() < expected.size() || std::memcmp(rest_.data(), expected.data(), expected.size()) != 0)
      return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  bool up_to(std::size_t quote, std::string_view& value) {
    if (quote >= rest_.size() || rest_[quote] != '"') return false;
    value = rest_.substr(0, quote);
    rest_.remove_prefix(quote + 1);
    return true;
  }

  bool plain_string(std::string_view& value) {
    std::size_t size = 0;
    for (; size + 8 <= rest_.size(); size += 8) {
      if (const std::size_t plain = plain_bytes(rest_.data() + size); plain < 8)
        return up_to(size + plain, value);
    }
    char last[8] = {};
    rest_.copy(last, sizeof last, size);
    return up_to(size + plain_bytes(last), value);
  }

  // Appends digits to `value`, which may wrap, and returns how many there were.
  int digits(std::uint64_t& value) {
    std::size_t count = 0;
    for (; count < rest_.size() && count < 20 && is_digit(rest_[count]); ++count)
      value = value * 10 + static_cast<std::uint64_t>(rest_[count] - '0');
    rest_.remove_prefix(count);
    return static_cast<int>(count);
  }

  // Ten digits of seconds and up to three of milliseconds, as 1441215410.867 or 1.441215410867E9.
  bool time(Timestamp& value) {
    std::uint64_t number = 0;
    if (skip("0")) return false;
    const int whole = digits(number);
    const bool has_point = skip(".");
    const int fraction = has_point ? digits(number) : 0;
    const int exponent = skip("E9") ? 9 : 0;
    if (whole + exponent != 10 || (has_point && fraction == 0) || whole + fraction > 13) return false;
    for (int known = whole + fraction; known < 13; ++known) number *= 10;
    value = Timestamp{std::chrono::milliseconds{number}};
    return true;
  }

  std::string_view rest_;
};

}  // namespace

std::size_t scan_records(std::string_view text, PageStorage& storage) {
  for (Scanner scanner{text};;) {
    const std::size_t scanned = text.size() - scanner.left();
    Record::Fields record;
    if (!scanner.record(record) || fault_in(record) != nullptr) return scanned;
    const auto data = storage.decode_base64(record.data);
    // The decoder passes over white space, of which JSON forbids some in a string.
    if (!data || (data->size() + 2) / 3 * 4 != record.data.size()) return scanned;
    record.data = *data;
    record.sequence_number = storage.copy(record.sequence_number);
    record.partition_key = storage.copy(record.partition_key);
    storage.records.emplace_back(record);
  }
}

}  // namespace weir::kinesis
