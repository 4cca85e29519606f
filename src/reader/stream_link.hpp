#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reader/context.hpp"
#include "reader/pacer.hpp"

namespace weir {

// What the shards of one stream share: its description, its `until` and its fan-out registration.
class StreamLink {
 public:
  StreamLink(ReadContext& context, std::string name);

  // The callbacks of these two may destroy the link.
  void open(Callback<StreamInfo> done);
  void close(Task done);

  // Finds out why the service refuses a shard: fails if the stream is gone or replaced, renews a registration
  // that is gone, and lists the shards. Shards that ask at about one time share the calls.
  void check(const std::string& shard_id, std::stop_token stop, Callback<bool> has_expired);

  const std::string& name() const { return name_; }
  const std::string& address() const { return info_.dynamodb ? info_.arn : name_; }
  const StreamInfo& info() const { return info_; }
  const std::string& consumer_arn() const { return consumer_arn_; }
  std::optional<Timestamp> until() const { return until_; }
  Timestamp found_at() const { return *found_at_; }
  // The service's clock has surely reached this.
  Timestamp service_time() const { return context_.api.service_time(address()).earliest; }
  QuotaProbe& quota_probe() { return quota_probe_; }
  bool was_read() const { return was_read_; }
  void set_read() { was_read_ = true; }

 private:
  struct Inquiry {
    std::string shard_id;
    std::stop_token stop;
    Callback<bool> has_expired;
  };

  void describe(Callback<void> done);
  Result<void> accept(StreamInfo info);
  void find_consumer(Callback<void> done);
  void on_consumer(Result<StreamConsumer> consumer, Callback<void> done);
  void look_again(void (StreamLink::*step)(Callback<void>), std::string_view subject, Callback<void> done);
  void run_check();
  void answer(Result<std::vector<Shard>> listing);

  ReadContext& context_;
  const std::string name_;
  StreamInfo info_;
  std::optional<Timestamp> until_;
  std::optional<Timestamp> found_at_;
  std::string consumer_name_;
  std::string consumer_arn_;
  bool owns_consumer_ = false;
  bool was_read_ = false;
  QuotaProbe quota_probe_;

  std::vector<Inquiry> inquiries_;
  Instant next_check_;
  Instant give_up_at_;
  Timer timer_{context_.loop};
  Epoch epoch_;
};

}  // namespace weir
