#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/md5.hpp"
#include "producer/key_order.hpp"
#include "producer/lanes.hpp"
#include "producer/ledger.hpp"
#include "producer/request_builder.hpp"
#include "producer/shard_map.hpp"
#include "producer/uploads.hpp"

namespace weir::producer {

// What the writers of one producer share.
struct Context {
  Loop& loop;
  StreamApi& api;
  const ProducerOptions& options;
  Ledger& ledger;
  RequestBuilder& builder;
  Upload upload;
};

// Writes one stream. On the loop only.
//
// A record lingers among the arrivals, joins its key's chain, and enters a lane once it is first in that
// chain. It leaves the chain only with its result, and a failed attempt puts it back in a lane.
class StreamWriter {
 public:
  StreamWriter(const Context& context, const std::string& stream, const Logger& log);

  // The outcome of the latest look-up, until one succeeds. Empty while the first is under way.
  std::optional<Result<void>> lookup() const;

  void add(PendingRecord& record);
  // Ends the lingering of the records added so far.
  void send_arrivals();
  // Whether such a record would only lengthen a backlog.
  bool is_backed_up(const PutRequest& record);
  // Fails every record. Those in flight may be stored.
  void abandon();

  void add_gauges(ProducerStats& stats) const;

 private:
  struct Request {
    std::vector<Entry> entries;
    std::size_t bytes = 0;
    Instant sent;
  };

  // A stored aggregate whose shard is not listed yet. Readers may drop it, so its records are not yet safe.
  struct Unjudged {
    Entry entry;
    std::shared_ptr<const PutOutcome> outcome;
    Instant since;
  };

  // Sending.
  void on_layout(Result<Layout> layout);
  std::size_t arrivals_worth_sending() const;
  void route_arrivals();
  void route(PendingRecord& record, const Md5& key_digest);
  void make_ready(PendingRecord& record);
  void on_uploaded(PendingRecord& record, Result<std::string> pointer);
  void pump();
  bool has_room_in_flight() const;
  bool send_request(Instant now);

  // Replies.
  void on_reply(std::list<Request>::iterator sent, Result<std::vector<PutOutcome>> reply);
  void on_request_failed(Request& request, const Error& error);
  void on_entry_stored(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome, Instant sent);
  void on_entry_failed(Entry& entry, FailureNote& note, Instant sent);
  void judge(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome, HashRange shard_range);
  void judge_waiting();
  void complete(Entry& entry, const std::shared_ptr<const PutOutcome>& outcome);

  // Failing.
  RecordList end_attempt(Entry& entry, FailureNote& note);
  void retry(Entry& entry, FailureNote& note);
  void requeue();
  void fail_keys(RecordList& firsts, const Error& error);
  void fail_queued(Instant expiring_by, const Error& error);
  Error giving_up(ErrorCode code, std::string_view cause) const;
  void expire_later();
  void note_error(const Error& error, bool worth_a_warning);

  Context context_;
  std::string stream_;
  Logger log_;
  ShardMap map_;
  std::optional<Layout> layout_;
  Instant layout_time_;

  RecordList arrivals_;
  std::size_t arrival_bytes_ = 0;
  std::vector<std::string_view> arrival_keys_;
  std::vector<Md5> arrival_digests_;
  KeyOrder order_;
  Uploads uploads_;
  Lanes lanes_;
  std::list<Request> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  std::list<Unjudged> unjudged_;
  RecordList to_retry_;  // Newest first. Empty between tasks.
  std::size_t pending_ = 0;

  Rest rest_;
  std::optional<Error> last_error_;
  Instant next_warning_;

  Timer linger_timer_{context_.loop};
  Timer pump_timer_{context_.loop};
  Timer expiry_timer_{context_.loop};
  Epoch epoch_;
};

}  // namespace weir::producer
