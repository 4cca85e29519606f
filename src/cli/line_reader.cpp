#include "cli/line_reader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "weir/error.hpp"

namespace weir::cli {
namespace {

constexpr std::size_t read_size = std::size_t{128} << 10;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view blanks = " \t\r\n";

Descriptor open_input(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to a stop.
  const int file = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                               : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) sink::throw_errno("open", path);
  return Descriptor{file};
}

bool readable(int file, int wait_millis) {
  pollfd watched{.fd = file, .events = POLLIN};
  return poll(&watched, 1, wait_millis) == 1;
}

}  // namespace

LineReader::LineReader(const std::string& path, std::stop_token stop, LineOptions options)
    : name_{input_name(path)},
      stop_{std::move(stop)},
      options_{std::move(options)},
      file_{open_input(path)} {}

std::optional<Line> LineReader::next() {
  while (!stop_.stop_requested()) {
    if (const auto line = take_line()) {
      const bool blank = !line->too_long && line->text.find_first_not_of(blanks) == std::string_view::npos;
      if (!blank || !options_.skip_blank) return line;
    } else if (ended_) {
      break;
    } else if (wait_for_input()) {
      read_more();
    }
  }
  return std::nullopt;
}

bool LineReader::has_unread() {
  if (!ended_ && readable(file_.get(), 0)) read_more();
  return skipping_ || unread().find_first_not_of(blanks) != std::string_view::npos;
}

std::optional<Line> LineReader::take_line() {
  const std::string_view rest = unread();
  const std::size_t newline = rest.find('\n', searched_);
  if (newline == std::string_view::npos && !(ended_ && (skipping_ || !rest.empty()))) {
    searched_ = rest.size();
    if (rest.size() > options_.max_bytes + byte_order_mark.size() + 1) {
      if (number_ == 0 && !skipping_) refuse_other_encodings(rest);
      skipping_ = true;
      start_ = buffer_.size();
      searched_ = 0;
    }
    return std::nullopt;
  }
  if (number_ == 0 && !skipping_) refuse_other_encodings(rest);
  std::string_view text = rest.substr(0, newline);
  start_ += std::min(text.size() + 1, rest.size());
  searched_ = 0;
  if (text.ends_with('\r')) text.remove_suffix(1);
  // On any line, because files are often joined with `cat`.
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (std::exchange(skipping_, false) || text.size() > options_.max_bytes)
    return Line{.number = ++number_, .too_long = true};
  return Line{.text = text, .number = ++number_};
}

// Cutting these at each newline byte would store wrong records without a sign.
void LineReader::refuse_other_encodings(std::string_view start) const {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    throw Error{ErrorCode::bad_data,
                "it is UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8",
                {.resource = name_}};
  if (!start.contains('\n') && start.find('\r') < start.size() - 1)
    throw Error{ErrorCode::bad_data,
                "its lines end in CR alone; convert it with tr '\\r' '\\n'",
                {.resource = name_}};
}

bool LineReader::wait_for_input() {
  if (readable(file_.get(), 0)) return true;
  if (options_.before_waiting) options_.before_waiting();
  constexpr int stop_check_millis = 100;
  return readable(file_.get(), stop_check_millis);
}

void LineReader::read_more() {
  buffer_.erase(0, std::exchange(start_, 0));
  const std::size_t held = buffer_.size();
  ssize_t size = 0;
  buffer_.resize_and_overwrite(held + read_size, [&](char* bytes, std::size_t) {
    size = read(file_.get(), bytes + held, read_size);
    return held + static_cast<std::size_t>(std::max<ssize_t>(size, 0));
  });
  if (size < 0 && errno != EINTR && errno != EAGAIN) sink::throw_errno("read", name_);
  bytes_read_ += buffer_.size() - held;
  ended_ = size == 0;
}

}  // namespace weir::cli
