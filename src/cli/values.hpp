#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weir/position.hpp"

// Values as people type and read them. A parser throws UsageError with the forms that it takes.
namespace weir::cli {

std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most);
// From 1 to a billion.
int parse_positive(std::string_view text);
std::uint16_t parse_port(std::string_view text);
// "65536", "10MB", "1.5 GiB". A bare K, M or G is a power of 1024.
std::size_t parse_size(std::string_view text);
// "250ms", "5s", "1h30m", "2d".
std::chrono::milliseconds parse_duration(std::string_view text);
// ISO 8601, epoch seconds, or an age.
Timestamp parse_time(std::string_view text);
// "oldest", "latest" or a time.
Position parse_position(std::string_view text);

std::string join(std::span<const std::string> words, std::string_view separator);
// "1,234,567"
std::string with_commas(std::uint64_t number);
// "1 record", "1,200 records"
std::string counted(std::uint64_t number, std::string_view noun);
// "512 B", "1.5 MiB"
std::string size_text(std::uint64_t bytes);
// "12.5%"
std::string percent_text(double fraction);
// "52,000 records, 26,000/s, 40.0%, 3s left"
std::string progress_text(std::uint64_t records, std::chrono::nanoseconds elapsed,
                          std::optional<double> done);
std::string position_text(const Position& position);

}  // namespace weir::cli
