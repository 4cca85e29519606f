#include "cli/values.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "base/time.hpp"
#include "cli/command.hpp"

namespace weir::cli {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr Unit size_units[] = {{"", 1},         {"b", 1},        {"kb", 1e3},    {"mb", 1e6},
                               {"gb", 1e9},     {"k", 0x1p10},   {"m", 0x1p20},  {"g", 0x1p30},
                               {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
constexpr Unit duration_units[] = {{"ms", 1},     {"s", 1e3},    {"m", 60e3},
                                   {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}};

// Takes a number and its unit off the front of the text.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(text.substr(0, digits));
  text.remove_prefix(digits);
  if (text.starts_with(' ')) text.remove_prefix(1);
  std::string name;
  for (; !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0; text.remove_prefix(1))
    name += static_cast<char>(std::tolower(text.front()));
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->factor;
}

std::optional<std::chrono::milliseconds> to_duration(std::string_view text) {
  constexpr double ten_years = 3650 * 86400e3;
  double total = 0;
  do {
    const auto part = take_quantity(text, duration_units);
    if (!part) return std::nullopt;
    total += *part;
  } while (!text.empty());
  if (total > ten_years) return std::nullopt;
  return std::chrono::milliseconds{std::llround(total)};
}

std::string with_one_decimal(double number) {
  const long long tenths = std::llround(number * 10);
  return cat(tenths / 10, ".", tenths % 10);
}

}  // namespace

std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto number = parse_number<std::uint64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw UsageError{cat("use a whole number from ", least, most == UINT64_MAX ? " up" : cat(" to ", most))};
}

int parse_positive(std::string_view text) { return static_cast<int>(parse_whole(text, 1, 1'000'000'000)); }

std::uint16_t parse_port(std::string_view text) {
  return static_cast<std::uint16_t>(parse_whole(text, 0, UINT16_MAX));
}

std::size_t parse_size(std::string_view text) {
  const auto bytes = take_quantity(text, size_units);
  if (!bytes || !text.empty() || *bytes < 1 || *bytes > 0x1p40)
    throw UsageError{"use a size such as 65536, 500KB or 64MiB, of at most 1024GiB"};
  return static_cast<std::size_t>(*bytes);
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  if (text == "0") return {};
  if (const auto duration = to_duration(text)) return *duration;
  throw UsageError{"use a duration with its unit, such as 250ms, 5s or 1h30m"};
}

Timestamp parse_time(std::string_view text) {
  if (const auto age = to_duration(text)) return wall_clock() - *age;
  if (const auto seconds = parse_number<double>(text)) {
    // Nine digits reach back to 1973. A shorter number is an age without its unit, or a date without dashes.
    if (*seconds != 0 && *seconds < 1e8)
      throw UsageError{"an age needs its unit, as in 15m, and a date its dashes, as in 2027-01-02"};
    if (const auto time = from_epoch_seconds(*seconds)) return *time;
    throw UsageError{"an epoch time counts seconds, not milliseconds"};
  }
  if (const auto time = parse_iso8601(text)) return *time;
  throw UsageError{"a time is ISO 8601 (2027-01-02T10:00:00Z), epoch seconds, or an age such as 15m"};
}

Position parse_position(std::string_view text) {
  if (text == "oldest") return Position::oldest();
  if (text == "latest") return Position::latest();
  try {
    return Position::at(parse_time(text));
  } catch (const UsageError& error) {
    throw UsageError{cat("use oldest, latest or a time; ", error.what())};
  }
}

std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text += cat(&word == words.data() ? "" : separator, word);
  return text;
}

std::string with_commas(std::uint64_t number) {
  std::string text = cat(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return cat(with_commas(number), " ", noun, number == 1 ? "" : "s");
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1024) return cat(bytes, " B");
  constexpr std::string_view names[] = {" KiB", " MiB", " GiB", " TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < std::size(names); ++unit) size /= 1024;
  return cat(with_one_decimal(size), names[unit]);
}

std::string percent_text(double fraction) { return cat(with_one_decimal(fraction * 100), "%"); }

std::string progress_text(std::uint64_t records, Duration elapsed, std::optional<double> done) {
  const double seconds = std::max(std::chrono::duration<double>{elapsed}.count(), 0.001);
  const auto rate = static_cast<std::uint64_t>(static_cast<double>(records) / seconds);
  std::string text = cat(counted(records, "record"), ", ", with_commas(rate), "/s");
  if (!done || *done < 0.001 || *done > 1) return text;
  const std::chrono::seconds left{std::llround(std::ceil(seconds * (1 - *done) / *done))};
  return cat(text, ", ", percent_text(*done), ", ", to_text(left), " left");
}

std::string position_text(const Position& position) {
  switch (position.kind) {
    case Position::Kind::oldest:
      return "oldest";
    case Position::Kind::latest:
      return "latest";
    case Position::Kind::at_time:
      return to_iso8601(position.time);
    case Position::Kind::shard_end:
      return "end";
    default:
      return position.sub_sequence_number.value_or(0) == 0
                 ? position.sequence_number
                 : cat(position.sequence_number, "/", *position.sub_sequence_number);
  }
}

}  // namespace weir::cli
