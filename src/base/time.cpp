#include "base/time.hpp"

#include <cmath>
#include <cstdio>
#include <sstream>

#include "base/text.hpp"

namespace weir {

using std::chrono::milliseconds;

Timestamp wall_clock() { return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()); }

std::optional<Timestamp> from_epoch_seconds(double seconds) {
  constexpr double year_10000 = 253'402'300'800.0;
  if (!(seconds >= 0 && seconds < year_10000)) return std::nullopt;
  return Timestamp{milliseconds{std::llround(seconds * 1000)}};
}

std::string to_iso8601(Timestamp time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{time - day};
  char text[64];
  std::snprintf(text, sizeof text, "%04d-%02u-%02uT%02d:%02d:%02d.%03dZ", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                static_cast<int>(clock.hours().count()), static_cast<int>(clock.minutes().count()),
                static_cast<int>(clock.seconds().count()), static_cast<int>(clock.subseconds().count()));
  return text;
}

std::optional<Timestamp> parse_iso8601(std::string_view text) {
  std::string canonical{text};
  if (canonical.size() > 10 && canonical[10] == ' ') canonical[10] = 'T';
  if (canonical.ends_with('Z') || canonical.ends_with('z'))
    canonical.replace(canonical.size() - 1, 1, "+00:00");
  for (const char* format : {"%FT%T%Ez", "%FT%T%z", "%FT%T", "%FT%R%Ez", "%FT%R%z", "%FT%R", "%F"}) {
    std::istringstream input{canonical};
    std::chrono::sys_days day;
    std::chrono::sys_time<std::chrono::nanoseconds> time;
    // Nanoseconds take any fraction, but overflow a few centuries from 1970, so the day is checked first.
    std::istringstream{canonical} >> std::chrono::parse("%F", day);
    if (std::chrono::abs(day.time_since_epoch()) > std::chrono::years{250}) return std::nullopt;
    input >> std::chrono::parse(format, time);
    if (input && input.peek() == EOF) return std::chrono::floor<milliseconds>(time);
  }
  return std::nullopt;
}

std::string to_text(Duration duration) {
  const auto millis = std::chrono::duration_cast<milliseconds>(duration).count();
  const auto seconds = millis / 1000;
  const auto two_digits = [](auto number) { return cat(number < 10 ? "0" : "", number); };
  if (seconds < 1) return cat(millis, "ms");
  if (seconds < 60)
    return millis % 1000 < 100 ? cat(seconds, "s") : cat(seconds, ".", millis % 1000 / 100, "s");
  if (seconds < 3600) return cat(seconds / 60, "m", two_digits(seconds % 60), "s");
  return cat(seconds / 3600, "h", two_digits(seconds / 60 % 60), "m");
}

}  // namespace weir
