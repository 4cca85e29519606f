#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/loop.hpp"
#include "reader/delivery.hpp"
#include "sim/world/memory_store.hpp"
#include "weir/group.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::test {

enum class Promise { no_loss, key_order, fencing, no_repeats, bounded_memory, no_silent_stall, progress };

std::string_view to_string(Promise promise);

struct Violation {
  Promise promise;
  std::string what;
};

// Knows every record that was written, and judges each delivery, acknowledgement and stored row against the
// promises. It shares no logic with the code that it checks.
class Checker {
 public:
  // A record's data is its number here, from 1.
  using RecordId = std::size_t;
  struct ShardLog;
  struct TenureLog;

  // A batch in the application's hands.
  struct Receipt {
    TenureLog* tenure = nullptr;
    std::uint64_t serial = 0;
    std::size_t first = 0;  // Its place in the shard.
    std::size_t size = 0;
  };

  struct ShardLog {
    std::string stream;
    std::string id;
    std::string row_key;
    std::vector<RecordId> records;
    std::size_t checkpointed = 0;  // The most records that a stored checkpoint has covered.
    bool removed = false;
  };

  struct TenureLog {
    ShardLog* shard = nullptr;
    std::size_t next = 0;                     // The place at which its next batch must begin.
    std::size_t acknowledged = 0;             // The unbroken run.
    std::map<std::size_t, Receipt> awaited;   // By first place. A rewind makes later ones void.
    std::map<std::size_t, std::size_t> done;  // Acknowledged stretches beyond the unbroken run.
    bool started = false;
    bool over = false;
  };

  Checker(Loop& loop, MemoryTable& table);

  std::function<void(std::string_view)> trace;  // Hears of each step, if set.

  RecordId next_id() const { return records_.size() + 1; }
  void on_put(const std::string& stream, const LocalRecord& stored, std::size_t members);
  // The records so far, or those up to `last`, count as done by an earlier run.
  void excuse(RecordId last = SIZE_MAX);

  void on_event(const std::string& worker, const ShardEvent& event, bool may_be_overdue);
  Receipt on_delivery(const std::string& worker, const Delivery& delivery);
  // Acknowledges the first `count` records of the batch.
  void on_ack(Receipt& receipt, std::size_t count);
  void on_reject(const Receipt& receipt);
  void violate(Promise promise, const std::string& what);
  void note(std::string_view what, std::uint64_t detail = 0);

  const std::vector<Violation>& violations() const { return violations_; }
  void forgive() { violations_.clear(); }
  bool all_acknowledged() const { return acknowledged_ == records_.size(); }
  bool all_checkpointed() const;
  std::size_t acknowledged() const { return acknowledged_; }
  std::size_t repeats() const { return repeats_; }  // Deliveries of records that were already acknowledged.
  std::size_t recreated_rows() const { return recreated_rows_; }
  std::size_t removed_rows() const { return removed_rows_; }
  // Sums up every step and its time.
  std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  struct RecordLog {
    ShardLog* shard = nullptr;
    std::size_t place = 0;
    std::string sequence_number;
    std::uint32_t sub_sequence = 0;
    RecordId earlier_of_key = 0;
    bool acknowledged = false;
    bool excused = false;
  };

  RecordLog& record(RecordId id) { return records_.at(id - 1); }
  ShardLog& shard(const std::string& stream, const std::string& id);
  ShardLog& shard_of(const Lease& row);
  std::size_t covered_by(const Lease& row, const ShardLog& log);
  void on_row_change(const std::string& writer, const Lease* before, const Lease* after);
  void check_checkpoint(const std::string& writer, const Lease& before, const Lease& after);
  void check_first_batch(const TenureLog& tenure, std::size_t first);
  void check_record(RecordId id, const ShardLog& log, std::size_t place);

  Loop& loop_;
  MemoryTable& table_;
  const Instant began_;
  std::vector<RecordLog> records_;
  std::map<std::pair<std::string, std::string>, ShardLog> shards_;
  std::map<std::pair<std::string, std::string>, RecordId> last_of_key_;
  std::map<std::pair<std::string, Tenure>, TenureLog> tenures_;
  std::vector<Violation> violations_;
  std::string only_stream_;
  std::size_t acknowledged_ = 0;
  std::size_t repeats_ = 0;
  std::size_t recreated_rows_ = 0;
  std::size_t removed_rows_ = 0;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace weir::test
