#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "weir/batch.hpp"

namespace weir::multilang {

// How far one shard's processor has been given records, and how far it has checkpointed them. Positions count
// as in KCL, where a plain record has sub-sequence number 0.
class Progress {
 public:
  explicit Progress(const Position& checkpoint);

  const Position& checkpoint() const { return checkpoint_; }
  const Position& delivered() const { return delivered_; }
  // Whether the present processor has been given every record that the consumer has handed out.
  bool all_delivered() const { return delivered_ == last_seen_; }
  bool all_checkpointed() const { return checkpoint_ == last_seen_; }

  // A batch is seen, waits, is delivered to the processor, and is done when the call returns.
  void see(const Batch& batch);
  void add(Batch batch) { waiting_ = std::move(batch); }
  bool has_waiting_batch() const { return waiting_.has_value(); }
  const Batch& begin_batch();
  bool in_batch() const { return batch_.has_value(); }
  void mark_delivered();
  void finish_batch();

  // Returns false unless the position is from the checkpoint to the last record delivered.
  [[nodiscard]] bool acknowledge(const Position& position);
  // Gives back all that is not checkpointed, so that it comes again.
  void rewind();

 private:
  struct Deferred {
    Position last;
    AckToken token;
  };

  Position checkpoint_;
  Position delivered_;
  Position last_seen_;
  std::deque<Deferred> deferred_;
  std::optional<Batch> batch_;
  std::optional<Batch> waiting_;  // A checkpoint at the end of `batch_` lets it come before the call returns.
};

}  // namespace weir::multilang
