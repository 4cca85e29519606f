#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "weir/position.hpp"
#include "weir/record.hpp"

namespace weir {

class Handout;
struct Delivery;

// Where reading resumes once this record is done.
Position position_after(const Record& record);

// The duty to acknowledge a deferred batch. It holds none of the batch's memory.
//
// It may move to any thread and outlive its reader. If it is destroyed unacknowledged, its records and all
// later ones of the shard come again, in order, after a back-off.
class AckToken {
 public:
  AckToken() = default;
  AckToken(AckToken&& other) noexcept = default;
  AckToken& operator=(AckToken&& other) noexcept;
  ~AckToken();

  // Later calls do nothing, and neither does a call after the shard was rewound or lost.
  void ack();
  // Acknowledges the records up to a position from `position_after`. One before the batch does nothing, and
  // one at or past its end is the same as `ack`.
  void ack_through(const Position& position);
  // Whether it still has to be acknowledged.
  explicit operator bool() const { return handout_ != nullptr; }

 private:
  friend class Batch;
  AckToken(std::shared_ptr<Handout> handout, const Delivery& delivery);

  std::shared_ptr<Handout> handout_;
  std::uint64_t tenure_ = 0;
  std::uint64_t serial_ = 0;
};

// Records of one shard, in order. It owns their memory, which counts against the reader's budget until
// they are acknowledged.
//
// It may move to any thread and outlive its reader; one thread uses it at a time. The shard's next batch
// waits until this one is acknowledged or deferred. If it is destroyed first, the records that were not
// acknowledged come again after a back-off.
class Batch {
 public:
  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();

  // As it was named to the reader.
  const std::string& stream() const;
  const std::string& shard_id() const;
  // How far the shard's newest record was ahead of this batch. An estimate on DynamoDB Streams.
  std::optional<std::chrono::milliseconds> lag() const;
  // 1, or more if the batches before it were dropped with no record acknowledged.
  int attempt() const;
  // Differs each time that this process takes up a shard, the same shard included.
  std::uint64_t tenure() const;

  // Never empty when handed out. They stay valid after `ack` and `defer`.
  std::span<const Record> records() const { return records_; }
  auto begin() const { return records_.begin(); }
  auto end() const { return records_.end(); }
  std::size_t size() const { return records_.size(); }
  const Record& operator[](std::size_t index) const { return records_[index]; }

  // Later calls do nothing.
  void ack();
  // Acknowledges the first `count` records. The batch stays open unless those are all.
  void ack_first(std::size_t count);
  // Shrinks the batch to its first `count` records. The rest come again in the next batch, with no back-off.
  // Call it before `ack` or `defer`.
  void keep_first(std::size_t count);
  // Lets the shard's next batch come now. Tokens may be acknowledged in any order, and the shard's position
  // follows the unbroken run of acknowledged records.
  [[nodiscard]] AckToken defer();

 private:
  friend class Handout;
  Batch(std::shared_ptr<Handout> handout, Delivery delivery);

  std::unique_ptr<Delivery> delivery_;
  std::shared_ptr<const void> decoded_;  // Owns `records_` when payloads were decoded.
  std::span<const Record> records_;
  AckToken token_;
};

}  // namespace weir
