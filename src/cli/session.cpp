#include "cli/session.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/wait.hpp"
#include "cli/line_reader.hpp"
#include "cli/terminal.hpp"
#include "sink/files.hpp"
#include "weir/metrics.hpp"
#include "weir/record_format.hpp"

namespace weir::cli {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

// There is nowhere to report a failure of stderr.
void write_stderr(std::string_view text) { std::ignore = sink::write_all(STDERR_FILENO, text); }

std::string text_line(const LogEntry& entry) {
  const Style style = entry.level == LogLevel::error     ? Style::red
                      : entry.level == LogLevel::warning ? Style::yellow
                                                         : Style::faint;
  const std::string about = cat(entry.stream, entry.shard.empty() ? "" : " ", entry.shard);
  return cat("weir: ", styled(style, to_string(entry.level), stderr), ": ",
             printable(cat(about, about.empty() ? "" : ": ", entry.message), "\n\t"));
}

}  // namespace

Session::Session()
    : log_json_{json_log(LogLevel::debug, [this](std::string_view line) { write_line(line); })} {}

void Session::add_log_flags(Command& command) {
  const std::vector<std::string> levels = {"debug", "info", "warning", "error"};
  command.section = "Logging";
  command.flag("-q,--quiet", "No progress, hints or summary", quiet_);
  command.option("-v,--verbose", "", "The same as --log-level info",
                 [this](const std::string&) { level_ = LogLevel::info; });
  command
      .option("--log-level", "LEVEL", "The least that is logged (default warning)",
              [this, levels](const std::string& name) {
                level_ = static_cast<LogLevel>(std::ranges::find(levels, name) - levels.begin());
              })
      .one_of(levels);
  command
      .option("--log-format", "FORMAT", "With json, each line of stderr is one object",
              [this](const std::string& name) { json_ = name == "json"; })
      .one_of({"text", "json"});
}

LogCallback Session::log_callback() {
  return [this](const LogEntry& entry) { log(entry); };
}

void Session::log(const LogEntry& entry) {
  if (entry.level < level_) return;
  json_ ? log_json_(entry) : write_line(text_line(entry));
}

void Session::note(std::string_view message) {
  if (quiet_) return;
  json_ ? log_json_({.message = message}) : write_line(printable(message, "\n"));
}

bool Session::confirm(std::string_view question) {
  if (isatty(STDIN_FILENO) != 1) throw UsageError{"there is no terminal to ask on; add --yes to go ahead"};
  write_stderr(cat(question, " [y/N] "));
  LineReader input{"-", stop(), {.max_bytes = 100, .skip_blank = false}};
  const auto answer = input.next();
  if (!answer) write_stderr("\n");
  return answer && (answer->text == "y" || answer->text == "Y" || answer->text == "yes");
}

bool Session::shows_progress() const { return !quiet_ && !json_ && is_terminal(stderr); }

void Session::set_status(std::string_view text) {
  const std::lock_guard lock{mutex_};
  if (text.empty() && status_.empty()) return;
  status_ = text.substr(0, terminal_width(stderr) - 1);
  write_stderr(cat(erase_line, status_));
}

void Session::write_line(std::string_view line) {
  const std::lock_guard lock{mutex_};
  write_stderr(cat(status_.empty() ? "" : erase_line, line, "\n", status_));
}

Progress::Progress(Session& session, std::function<std::string()> text) {
  if (!session.shows_progress()) return;
  thread_ = std::jthread{[&session, text = std::move(text)](std::stop_token stop) {
    while (sleep_for(250ms, stop)) session.set_status(text());
    session.set_status({});
  }};
}

}  // namespace weir::cli
