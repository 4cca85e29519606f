#pragma once

#include <optional>

#include "base/backoff.hpp"
#include "group/context.hpp"

namespace weir::group {

// The writes to one held row. They go one at a time, each fenced by the owners and the counter last seen, and
// each built afresh from the row as stored, so that none can carry an old value back into it.
class LeaseWriter {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // Makes the stored row into what the next write should leave.
    virtual void compose(Lease& row) = 0;
    // The write that was last composed has succeeded.
    virtual void on_written() = 0;
    // The row was changed by a request for a handover, or by a write whose reply was lost.
    virtual void on_refreshed() = 0;
    // `now` is the row as it was found. Nothing comes after this.
    virtual void on_gone(const std::optional<Lease>& now) = 0;
  };

  LeaseWriter(Context& context, Owner& owner, Lease row, Instant confirmed);

  const Lease& row() const { return row_; }
  // When the last write that is known to have succeeded was sent.
  Instant confirmed() const { return confirmed_; }
  bool busy() const { return busy_; }
  // Whether a write may have moved the row on from `row()` without a reply saying so.
  bool in_doubt() const { return in_doubt_; }

  // Goes on trying until a write composed after this call succeeds, or the row is gone.
  void request();
  // Takes the row, or its absence, from a scan that started at `started`.
  void observe(const Lease* scanned, Instant started);
  void stop();

 private:
  void send();
  void on_reply(Lease sent, const Result<Instant>& written);
  void read();
  void on_read(std::optional<Lease> found);
  void retry(void (LeaseWriter::*step)());

  Context& context_;
  Owner& owner_;
  Lease row_;
  Instant confirmed_;
  bool wanted_ = false;
  bool busy_ = false;
  bool in_doubt_ = false;
  Backoff backoff_;
  Timer timer_;
  Epoch epoch_;
};

}  // namespace weir::group
