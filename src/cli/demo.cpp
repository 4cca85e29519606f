#include <algorithm>
#include <filesystem>
#include <future>

#include "base/random.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "cli/aws_flags.hpp"
#include "cli/commands.hpp"
#include "cli/demo_ledger.hpp"
#include "cli/session.hpp"
#include "cli/shard_tree.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"
#include "weir/consumer.hpp"
#include "weir/local_kinesis.hpp"
#include "weir/producer.hpp"

namespace weir::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* stream = "orders";
constexpr int first_shards = 4;
constexpr std::uint64_t keys = 200;

struct DemoFlags {};

struct ScratchDirectory {
  ScratchDirectory() { fs::create_directory(path); }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path = fs::temp_directory_path() / cat("weir-demo-", random_seed());
};

class Worker {
 public:
  Worker(const Client& client, ConsumerOptions options, Ledger& ledger)
      : name_{options.worker_name}, consumer_{client, std::move(options)} {
    running_ = std::async(std::launch::async, [this, &ledger] {
      consumer_.run([&](const Batch& batch) { ledger.add(name_, batch); }, {.threads = 1}, stop_.get_token());
    });
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop_.request_stop(); }

  const Consumer& consumer() const { return consumer_; }
  bool leave() {
    stop_.request_stop();
    running_.get();
    return consumer_.close().clean();
  }

 private:
  std::string name_;
  Consumer consumer_;
  std::stop_source stop_;
  std::future<void> running_;  // Its destructor waits.
};

class Demo {
 public:
  explicit Demo(Session& session)
      : session_{session},
        client_{connect({.region = "us-east-1",
                         .credentials = Credentials{"demo", "demo"},
                         .endpoint = server_.endpoint()},
                        session)} {}

  int run() {
    join("alice");
    step("A producer writes to 4 shards, and worker alice reads them all.",
         [&] { return has_read("alice"); });
    join("bob");
    step("Worker bob joins the group, and alice hands over half.",
         [&] { return has_read("bob") && held_by("bob") == 2; });
    const auto children = server_.split(stream, server_.shards(stream).front().id);
    step("Shard 0 splits. Its children wait until it is read to its end.", [&] {
      return std::ranges::all_of(children,
                                 [&](const auto& id) { return ledger_.totals().by_shard.contains(id); });
    });
    leave("alice");
    step("Worker alice exits, and bob takes over.", [&] { return held_by("bob") == first_shards + 1; });
    writing_ = false;
    const FlushResult written = producer_.close(60s, session_.stop());
    step("The producer stops, and bob catches up.",
         [&] { return ledger_.totals().distinct >= written.stored; });
    leave("bob");
    join("carol", /*until_now=*/true);
    step("Worker bob exits too, and carol resumes from the checkpoints.",
         [&] { return workers_.at("carol").consumer().finished(); });
    leave("carol");
    return verify(written) ? exit_done : exit_failed;
  }

 private:
  void join(const std::string& name, bool until_now = false) {
    workers_.try_emplace(
        name, client_,
        ConsumerOptions{.streams = {stream},
                        .group = "billing",
                        .store = sqlite_store(scratch_.path / "leases.db"),
                        .worker_name = name,
                        .reading = {.until_now = until_now, .poll = {.idle_interval = 100ms}},
                        .leases = {.period = 30s, .scan_interval = 100ms}},
        ledger_);
  }

  void leave(const std::string& name) {
    stops_were_clean_ = workers_.at(name).leave() && stops_were_clean_;
    workers_.erase(name);
  }

  bool has_read(const std::string& name) const { return ledger_.totals().by_worker.contains(name); }
  std::size_t held_by(const std::string& name) const {
    return workers_.at(name).consumer().statistics().group.held_shards;
  }

  // Writes and redraws until the step has happened and, on a terminal, has been there long enough to follow.
  void step(std::string_view title, const std::function<bool()>& happened) {
    story_ += cat(++steps_, ". ", title, "\n");
    if (!live_) print(cat(steps_, ". ", title, "\n"));
    const Instant start = std::chrono::steady_clock::now();
    for (bool done = false; !done;) {
      if (writing_) write_round();
      if (!sleep_for(40ms, session_.stop())) throw Error{ErrorCode::cancelled, "stopped"};
      if (std::chrono::steady_clock::now() - start > 60s)
        throw std::runtime_error{cat("step ", steps_, " of the demo did not happen")};
      done = std::chrono::steady_clock::now() - start >= (live_ ? 1200ms : 300ms) && happened();
      if (live_) screen_.show(cat(story_, "\n", shard_table(), "\n"));
    }
    if (!live_ && writing_) print(cat("\n", shard_table(), "\n"));
  }

  void write_round() {
    for (int repeat = 0; repeat < 5; ++repeat, ++rounds_) {
      for (std::uint64_t key = 0; key < keys; ++key) producer_.put(cat("customer-", key), cat(rounds_));
    }
  }

  // Each worker knows its own shards at once, and those of the others only from its last scan.
  std::string owner_of(const std::string& shard_id, const std::vector<ShardOwner>& owners) const {
    for (const auto& [name, worker] : workers_) {
      if (std::ranges::contains(worker.consumer().statistics().reading.shards, shard_id,
                                &ShardStatistics::shard_id))
        return name;
    }
    const auto row = std::ranges::find(owners, shard_id, &ShardOwner::shard_id);
    if (row == owners.end()) return "(waiting)";
    return row->state == ShardOwner::State::held ? "(moving)" : cat("(", to_string(row->state), ")");
  }

  std::string shard_table() const {
    const auto owners = workers_.rbegin()->second.consumer().owners();
    const auto shards = server_.shards(stream);
    Ledger::Totals totals = ledger_.totals();
    Table table{{"SHARD", "SHARE", "OWNER", "RECORDS READ"}};
    for (const auto& [label, shard] : draw_lineage(shards)) {
      table.add({label, shard->closed() ? "closed" : percent_text(share_of(*shard->range)),
                 owner_of(shard->id, owners), with_commas(totals.by_shard[shard->id])});
    }
    return table.text();
  }

  bool verify(const FlushResult& written) const {
    Ledger::Totals read = ledger_.totals();
    const std::uint64_t put = rounds_ * keys;
    const std::pair<bool, std::string> findings[] = {
        {written.ok() && written.stored == put,
         cat(with_commas(written.stored), " of ", counted(put, "record"), " stored, in KPL aggregates")},
        {read.distinct == put,
         cat(with_commas(read.distinct), " read (alice ", with_commas(read.by_worker["alice"]), ", bob ",
             with_commas(read.by_worker["bob"]), "), ", put - std::min(put, read.distinct), " lost")},
        {read.repeated == 0 && stops_were_clean_,
         cat(read.repeated, " repeated, through a handover, a split and an exit")},
        {read.out_of_order == 0, cat(read.out_of_order, " out of order, over ", keys, " keys")},
        {read.by_worker["carol"] == 0,
         cat(read.by_worker["carol"], " delivered again when the group resumed")}};
    const bool all = std::ranges::all_of(findings, [](const auto& finding) { return finding.first; });
    print(cat(live_ ? "" : "\n", styled(Style::bold, all ? "Verified:" : "Verification failed:"), "\n"));
    for (const auto& [passed, text] : findings)
      print(cat("  ", passed ? styled(Style::green, "ok") : styled(Style::red, "FAILED"), "  ", text, "\n"));
    print("\nNext, 'weir serve' starts a local Kinesis of your own and shows commands to try.\n");
    return all;
  }

  Session& session_;
  LocalKinesis server_{{.streams = {{stream, first_shards}}}};
  Client client_;
  Producer producer_{client_, {.stream = stream, .aggregate = true}};
  ScratchDirectory scratch_;
  Ledger ledger_;
  std::map<std::string, Worker> workers_;

  bool live_ = is_terminal(stdout);
  LiveText screen_;
  std::string story_;
  int steps_ = 0;
  bool writing_ = true;
  std::uint64_t rounds_ = 0;
  bool stops_were_clean_ = true;
};

int demo(const DemoFlags&, Session& session) {
  print(cat(styled(Style::bold, "weir demo"),
            ": a local Kinesis, a producer and a consumer group. No AWS account is used.\n\n"));
  return Demo{session}.run();
}

}  // namespace

Command demo_command() {
  Command command{"demo", "Watch a group read through a split and a worker's exit, with no AWS account"};
  command.examples = {"weir demo"};
  command.runs(demo);
  return command;
}

}  // namespace weir::cli
