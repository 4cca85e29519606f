#include "cli/filter.hpp"

#include "base/text.hpp"
#include "cli/printer.hpp"
#include "cli/record_input.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"

namespace weir::cli {
namespace {

constexpr std::uint64_t rejections_shown = 20;

}  // namespace

Filter::Filter(Session& session, const FormatOptions& format)
    : session_{session}, format_{for_stdout(format)} {
  session.signals().limit_stop(std::chrono::seconds{2}, exit_failed);
}

void Filter::read(const std::string& path, const std::function<void(const Line&)>& on_line) {
  LineReader lines{
      path, session_.stop(), {.max_bytes = max_line_bytes, .before_waiting = [this] { flush(); }}};
  file_ = lines.name();
  while (const auto line = lines.next()) {
    line_ = line->number;
    try {
      on_line(*line);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::io) throw;
      reject(error.what());
    }
  }
  line_ = 0;
  if (session_.stop().stop_requested() && lines.has_unread()) reject("stopped before its end");
}

void Filter::reject(std::string_view cause) {
  if (++rejected_ <= rejections_shown)
    session_.error(cat(file_, line_ == 0 ? "" : cat(":", line_), ": ", cause));
}

void Filter::write(const Record& record) {
  if (const auto reason = format_.append(buffer_, record)) reject(*reason);
  if (buffer_.size() >= print_bytes) flush();
}

int Filter::finish() {
  flush();
  if (rejected_ > rejections_shown)
    session_.error(cat("and ", counted(rejected_ - rejections_shown, "more error")));
  return rejected_ == 0 ? exit_done : exit_failed;
}

void Filter::flush() {
  print(buffer_);
  buffer_.clear();
}

}  // namespace weir::cli
