#include "multilang/progress.hpp"

#include <algorithm>

#include "reader/delivery.hpp"

namespace weir::multilang {
namespace {

bool before(const Position& left, const Position& right) {
  return std::is_lt(compare_positions(left, right));
}

Position position_of(const Record& record) {
  return Position::after(std::string{record.sequence_number()}, record.sub_sequence_number());
}

}  // namespace

Progress::Progress(const Position& checkpoint)
    : checkpoint_{checkpoint}, delivered_{checkpoint}, last_seen_{checkpoint} {}

void Progress::see(const Batch& batch) {
  last_seen_ = std::max(last_seen_, position_of(batch.records().back()), before);
}

const Batch& Progress::begin_batch() { return batch_.emplace(*std::exchange(waiting_, std::nullopt)); }

void Progress::mark_delivered() { delivered_ = position_of(batch_->records().back()); }

void Progress::finish_batch() {
  if (before(checkpoint_, delivered_)) deferred_.push_back({delivered_, batch_->defer()});
  batch_.reset();
}

bool Progress::acknowledge(const Position& position) {
  if (before(position, checkpoint_) || before(delivered_, position)) return false;
  if (!before(checkpoint_, position)) return true;
  checkpoint_ = before(position, delivered_) ? position : delivered_;
  for (; !deferred_.empty() && !before(position, deferred_.front().last); deferred_.pop_front()) {
    deferred_.front().token.ack();
  }
  if (!deferred_.empty()) {
    deferred_.front().token.ack_through(position);
  } else if (batch_) {
    batch_->ack_first(count_passed(batch_->records(), position));
  }
  return true;
}

void Progress::rewind() {
  deferred_.clear();
  batch_.reset();
  waiting_.reset();
  delivered_ = checkpoint_;
}

}  // namespace weir::multilang
