#include "cli/exec.hpp"

#include <atomic>
#include <thread>

#include "base/child_process.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/wait.hpp"
#include "cli/printer.hpp"

namespace weir::cli {
namespace {

// What a shell exits with when it cannot run the command at all.
constexpr int not_executable = 126;
constexpr int not_found = 127;

// Requests a stop some time after `start` is requested, or after its construction if there is no such token.
class DelayedStop {
 public:
  DelayedStop(std::stop_source target, Duration delay, std::stop_token start = {})
      : thread_{[target, delay, start](std::stop_token done) mutable {
          std::stop_source woken;
          const std::stop_callback on_start{start, [&] { woken.request_stop(); }};
          const std::stop_callback on_done{done, [&] { woken.request_stop(); }};
          while (start.stop_possible() && sleep_for(24h, woken.get_token())) {
          }
          if (sleep_for(delay, done)) target.request_stop();
        }} {}

 private:
  std::jthread thread_;
};

std::string input_for(const Batch& batch, const FormatOptions& options) {
  RecordFormat format{options};
  format.set_source(batch.stream(), batch.shard_id());
  std::string input;
  for (const Record& record : batch) {
    if (const auto reason = format.append(input, record))
      throw std::runtime_error{cat(record_name(batch, record), ": ", *reason)};
  }
  return input;
}

std::vector<std::string> environment_for(const Batch& batch, const std::string& group) {
  const Record& first = batch.records().front();
  const Record& last = batch.records().back();
  return {cat("WEIR_GROUP=", group),
          cat("WEIR_STREAM=", batch.stream()),
          cat("WEIR_SHARD_ID=", batch.shard_id()),
          cat("WEIR_RECORD_COUNT=", batch.size()),
          cat("WEIR_FIRST_SEQUENCE_NUMBER=", first.sequence_number()),
          cat("WEIR_FIRST_SUB_SEQUENCE_NUMBER=", first.sub_sequence_number()),
          cat("WEIR_LAST_SEQUENCE_NUMBER=", last.sequence_number()),
          cat("WEIR_LAST_SUB_SEQUENCE_NUMBER=", last.sub_sequence_number()),
          cat("WEIR_LAST_ARRIVAL_TIME=", to_iso8601(last.arrival_time())),
          cat("WEIR_LAG_MS=", batch.lag() ? cat(batch.lag()->count()) : ""),
          cat("WEIR_ATTEMPT=", batch.attempt())};
}

std::string message_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

class Executor {
 public:
  Executor(const ExecOptions& options, Session& session)
      : options_{options}, on_signal_{session.stop(), [this] { ending_.request_stop(); }} {}

  void run(Consumer& consumer, DeadLetters* dead_letters) {
    RunOptions run = options_.run;
    if (dead_letters != nullptr) {
      run.on_failure = FailurePolicy::dead_letter;
      run.dead_letter = [&](const Batch& batch, const std::exception_ptr& failure) {
        if (ending_.stop_requested()) std::rethrow_exception(failure);  // The record may not be to blame.
        dead_letters->add(batch, batch[0], message_of(failure));
      };
    }
    const DelayedStop kill_later{kill_, options_.stop_timeout, ending_.get_token()};
    consumer.run([this](const Batch& batch) { handle(batch); }, run, ending_.get_token());
    if (cannot_run_) throw std::runtime_error{std::string{cannot_run_text}};
    if (kill_.stop_requested())
      throw std::runtime_error{
          "the command outlasted --stop-timeout and was killed; its batch will come again"};
  }

 private:
  static constexpr std::string_view cannot_run_text =
      "the shell cannot find or run the command of --exec (status 126 or 127)";

  void handle(const Batch& batch) {
    const std::string input = input_for(batch, options_.format);
    std::stop_source give_up;
    const std::stop_callback on_kill{kill_.get_token(), [&] { give_up.request_stop(); }};
    std::optional<DelayedStop> timeout;
    if (options_.timeout) timeout.emplace(give_up, *options_.timeout);

    ChildProcess child{{.command = {"/bin/sh", "-c", options_.command},
                        .environment = environment_for(batch, options_.group)}};
    // The command need not read it all. But one that we stopped feeding must not take a part for the whole.
    child.write_all(input, give_up.get_token());
    if (!give_up.stop_requested()) child.close_input();
    const auto status = child.wait(give_up.get_token());
    if (status == 0) return;
    if (!status) throw std::runtime_error{"the command took too long and was killed"};
    if (status == not_executable || status == not_found) {
      // No retry would mend it, and the whole stream would end as dead letters.
      cannot_run_ = true;
      ending_.request_stop();
      throw std::runtime_error{std::string{cannot_run_text}};
    }
    throw std::runtime_error{cat("the command exited with status ", *status)};
  }

  const ExecOptions& options_;
  std::stop_source ending_;
  std::stop_source kill_;
  std::stop_callback<std::function<void()>> on_signal_;
  std::atomic<bool> cannot_run_ = false;
};

}  // namespace

void exec_batches(Consumer& consumer, const ExecOptions& options, DeadLetters* dead_letters,
                  Session& session) {
  Executor{options, session}.run(consumer, dead_letters);
}

}  // namespace weir::cli
