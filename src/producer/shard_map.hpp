#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/backoff.hpp"
#include "base/loop.hpp"
#include "kinesis/stream_api.hpp"

namespace weir::producer {

// What a writer knows of its stream.
struct Layout {
  struct OpenShard {
    std::string id;
    HashRange range;
  };

  // In order, covering every hash key. Empty if a record's shard cannot be told from its key.
  std::vector<OpenShard> shards;
  std::size_t shard_count = 0;  // None if unknown.
  std::size_t max_record_bytes = StreamInfo{}.max_record_bytes;
  bool service_placement = false;
};

// Keeps a stream's Layout, asking again until it gets a usable answer. On the loop only.
class ShardMap {
 public:
  // `on_update` gets the outcome of each attempt. After a permanent error, only `refresh` starts another.
  ShardMap(Loop& loop, StreamApi& api, std::string stream, Logger log,
           std::function<void(Result<Layout>)> on_update);

  // Does nothing if a refresh is under way. Refreshes in quick succession are spaced out.
  void refresh();
  // Of any shard in the last listing, open or closed.
  std::optional<HashRange> range_of(const std::string& shard_id) const;

 private:
  void describe();
  void on_described(const Result<StreamInfo>& info);
  void on_listed(Layout layout, const Result<std::vector<Shard>>& shards);
  void go_without_shards(Layout layout, const Error& denial);
  void finish(Result<Layout> layout, bool ask_again);

  Loop& loop_;
  StreamApi& api_;
  std::string stream_;
  Logger log_;
  std::function<void(Result<Layout>)> on_update_;

  std::unordered_map<std::string, HashRange> ranges_;
  bool refreshing_ = false;
  bool warned_of_denial_ = false;
  Backoff spacing_{100ms, 2s};
  Instant earliest_refresh_;
  Timer timer_{loop_};
  Epoch epoch_;
};

}  // namespace weir::producer
