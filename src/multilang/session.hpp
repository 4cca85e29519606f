#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/backoff.hpp"
#include "base/logger.hpp"
#include "base/loop.hpp"
#include "multilang/channel.hpp"
#include "multilang/progress.hpp"
#include "weir/multilang.hpp"

namespace weir::multilang {

// What a session needs of the host. Callbacks come later, on the loop.
class SessionHost {
 public:
  virtual ~SessionHost() = default;

  // Has `pump` called whenever one of the child's descriptors becomes ready.
  virtual void watch(std::uint64_t tenure, const ChildProcess& child) = 0;
  virtual void store_checkpoint(std::uint64_t tenure, Callback<void> done) = 0;
  virtual void set_paused(const HeldShard& shard, bool paused) = 0;
  // Runs the task once every batch that the consumer has handed out so far has reached its session.
  virtual void after_batches_in_transit(Task task) = 0;
  virtual void fail(const Error& error) = 0;
  // The host destroys the session later.
  virtual void session_ended(std::uint64_t tenure) = 0;
};

// One tenure of one shard: its processor, started again when it fails, and the protocol with it. On the loop.
class Session {
 public:
  Session(SessionHost& host, Loop& loop, const MultiLangOptions& options, const Logger& logger,
          ShardEvent assigned);

  const HeldShard& shard() const { return shard_; }

  void start();
  void handle(ShardEvent event);
  void handle(Batch batch);
  // Asks the processor to shut down, and kills it after the grace period.
  void stop();
  // Moves what the pipes allow, and takes the next step.
  void pump();

 private:
  enum class Phase {
    down,     // No processor runs.
    running,  // It may be given calls.
    leaving,  // It has had its last chance to checkpoint.
    exiting,  // Its input is closed.
    ended,
  };

  void write_messages();
  bool read_messages();  // False if it stopped before the pipe was empty.
  void handle_line(std::string_view line);
  void handle_checkpoint(const Json& request);
  void answer_checkpoint(const Json& request, std::string_view error);
  void handle_status(const std::string& action);
  void check_process(std::optional<int> status);

  void next_call();
  void call(std::string_view action, Json message = Json::object());
  void call_with_records(std::span<const Record> records, std::optional<std::chrono::milliseconds> lag);
  void await_reply();
  void accept_batches();

  void processor_failed(std::string_view what);
  void discard_processor();
  void limit_time_left();
  void let_go();
  void end();

  SessionHost& host_;
  Loop& loop_;
  const MultiLangOptions& options_;
  const HeldShard shard_;
  const Logger logger_;

  Progress progress_;
  std::shared_ptr<void> first_batch_hold_;
  std::shared_ptr<void> last_checkpoint_hold_;
  bool shard_ended_ = false;
  bool revoked_ = false;
  bool lost_ = false;

  Phase phase_ = Phase::down;
  std::optional<Channel> channel_;
  Epoch processor_;        // Drops the callbacks that were meant for an earlier one.
  std::string_view call_;  // The action whose status is awaited.
  bool accepting_ = false;
  bool storing_ = false;
  bool empty_call_due_ = false;

  Backoff restart_;
  Timer step_timer_;  // The next start, the reply's deadline, or the next empty call.
  Timer pump_timer_;
  Timer broken_timer_;
  Timer kill_timer_;
};

}  // namespace weir::multilang
