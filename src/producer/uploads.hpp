#pragma once

#include <functional>
#include <list>
#include <stop_token>
#include <string>

#include "base/loop.hpp"
#include "producer/pacing.hpp"
#include "producer/pending_record.hpp"

namespace weir::producer {

// Stores a payload outside the stream and gives the bytes to send in its place. As with StreamApi, the
// callback runs on the loop, never inside the call, and never once stop was requested.
using Upload = std::function<void(const std::string& stream, std::string payload, std::stop_token,
                                  Callback<std::string>)>;

// Takes large payloads to S3, a few at a time, retrying what can pass. On the loop only.
class Uploads {
 public:
  struct Listener {
    std::function<void(PendingRecord&, Result<std::string> pointer)> done;
    std::function<void(const Error&)> retrying;
  };

  Uploads(Loop& loop, std::string stream, Upload upload, Listener listener)
      : loop_{loop}, stream_{std::move(stream)}, upload_{std::move(upload)}, listener_{std::move(listener)} {}

  void add(PendingRecord& record);
  // Abandons the records that expire by `time`.
  void move_expired(Instant time, RecordList& expired);

 private:
  struct Active {
    Active(Loop& loop, PendingRecord& pending) : record{pending}, timer{loop} {}
    PendingRecord& record;
    Rest rest;
    Timer timer;
    Epoch epoch;
  };

  void start_waiting();
  void attempt(std::list<Active>::iterator active);

  Loop& loop_;
  std::string stream_;
  Upload upload_;
  Listener listener_;
  RecordList waiting_;
  std::list<Active> active_;
};

}  // namespace weir::producer
