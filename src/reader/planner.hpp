#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reader/engine.hpp"
#include "weir/reader.hpp"

namespace weir {

class StreamPlan;

// All of a Reader but its threads: an engine, and a plan for each stream. On the loop only.
class Planner final : private ReadListener {
 public:
  struct Events {
    Task ready;    // The engine may have a batch. It must not call the engine.
    Task changed;  // `finished` or `failure` may have changed.
  };

  // Throws Error if the options are invalid. It opens no stream.
  Planner(Loop& loop, StreamApi& api, ReaderOptions options, Logger logger, Events events);
  ~Planner() override;

  // Throws Error if the start is invalid or the stream is already there. After a failure, remove the stream.
  void add_stream(const std::string& stream, const Position& start, Callback<void> done);
  // Throws Error if the stream is not there.
  void remove_stream(const std::string& stream, Task done = {});
  bool has_stream(const std::string& stream) const { return plans_.contains(stream); }
  std::vector<std::string> streams() const;

  ReadEngine& engine() { return engine_; }
  void set_paused(const std::string& stream, const std::string& shard_id, bool paused);
  void seek(const std::string& stream, const std::string& shard_id, const Position& position);
  void observe(const Snapshot& others);

  bool finished() const;
  std::optional<Error> failure() const;
  Snapshot snapshot() const;
  Health health() const;

 private:
  void on_ready() override { events_.ready(); }
  void on_shard_end(Tenure tenure, const std::vector<Shard>& children) override;
  void on_bound(Tenure tenure) override;
  void on_count_reached() override;
  void on_fatal(Tenure tenure, const Error& error) override;
  void review(const std::string& stream);

  Loop& loop_;
  StreamApi& api_;
  ReaderOptions options_;  // Its `restore` keeps the streams that have not been opened.
  Logger logger_;
  Events events_;
  bool count_reached_ = false;
  ReadEngine engine_;
  std::map<std::string, std::unique_ptr<StreamPlan>> plans_;
  std::set<std::string> unfinished_;
  std::map<std::string, Error> failures_;
};

}  // namespace weir
