#include "group/lease_writer.hpp"

namespace weir::group {

LeaseWriter::LeaseWriter(Context& context, Owner& owner, Lease row, Instant confirmed)
    : context_{context},
      owner_{owner},
      row_{std::move(row)},
      confirmed_{confirmed},
      backoff_{50ms, Duration{context.options.period} / 4},
      timer_{*context.loop} {}

void LeaseWriter::request() {
  wanted_ = true;
  if (!busy_) send();
}

void LeaseWriter::observe(const Lease* scanned, Instant started) {
  if (busy_) return;
  if (scanned != nullptr && scanned->counter == row_.counter && scanned->holder() == context_.worker) {
    if (scanned->owner == row_.owner) return;
    row_ = *scanned;
    return owner_.on_refreshed();
  }
  // The scan may have read the row before the last write did. If not, a write finds out what happened.
  const bool may_be_old = scanned == nullptr || scanned->counter < row_.counter;
  if (!may_be_old || started > confirmed_ + context_.options.period) request();
}

void LeaseWriter::stop() {
  busy_ = true;
  wanted_ = false;
  timer_.cancel();
  epoch_.advance();
}

void LeaseWriter::send() {
  busy_ = true;
  wanted_ = false;
  Lease next = row_;
  owner_.compose(next);
  ++next.counter;
  LeaseWrite write = LeaseWrite::change(row_, next);
  context_.table.write(std::move(write), epoch_.token(),
                       [this, sent = std::move(next)](const Result<Instant>& written) mutable {
                         on_reply(std::move(sent), written);
                       });
}

void LeaseWriter::on_reply(Lease sent, const Result<Instant>& written) {
  if (!written) {
    if (lost_condition(written.error())) return read();
    // If it did land, the next attempt fails its condition, and the row is read then.
    in_doubt_ = in_doubt_ || written.error().code() != ErrorCode::throttled;
    return retry(&LeaseWriter::send);
  }
  if (sent.checkpoint != row_.checkpoint || sent.sub_sequence != row_.sub_sequence)
    ++context_.counters.checkpoints;
  row_ = std::move(sent);
  confirmed_ = *written;
  busy_ = in_doubt_ = false;
  backoff_.reset();
  owner_.on_written();
  if (wanted_ && !busy_) send();
}

void LeaseWriter::read() {
  context_.table.get(row_.key, epoch_.token(), [this](Result<std::optional<Lease>> found) {
    found ? on_read(std::move(*found)) : retry(&LeaseWriter::read);
  });
}

void LeaseWriter::on_read(std::optional<Lease> found) {
  // At most one of our attempts can have landed. A longer step means that the row has been someone else's.
  const bool is_ours = found && found->holder() == context_.worker && found->counter >= row_.counter &&
                       found->counter <= row_.counter + 1;
  if (!is_ours) {
    stop();
    return owner_.on_gone(found);
  }
  const bool explains_failure = !LeaseCondition::unchanged(row_).holds_for(*found);
  if (found->counter != row_.counter) in_doubt_ = false;
  row_ = std::move(*found);
  owner_.on_refreshed();
  explains_failure ? send() : retry(&LeaseWriter::send);
}

void LeaseWriter::retry(void (LeaseWriter::*step)()) {
  timer_.after(backoff_.next(context_.loop->random()), [this, step] { (this->*step)(); });
}

}  // namespace weir::group
