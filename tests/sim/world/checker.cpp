#include "sim/world/checker.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace weir::test {
namespace {

// "arn:aws:kinesis:...:stream/NAME@CREATED" or "arn:aws:dynamodb:...:table/NAME/stream/LABEL@CREATED".
std::string stream_in(std::string_view identity) {
  const std::string_view name = identity.substr(identity.find('/') + 1);
  return cat(identity.contains(":dynamodb:") ? "dynamodb:" : "", name.substr(0, name.find_first_of("/@")));
}

std::string describe(const Lease& row) {
  const std::string_view position = row.checkpoint;
  return cat(row.key, " owner=", row.owner, " from=", row.checkpoint_owner, " counter=", row.counter,
             " at=", position.substr(position.size() - std::min<std::size_t>(position.size(), 12)), "/",
             row.sub_sequence);
}

}  // namespace

std::string_view to_string(Promise promise) {
  constexpr std::string_view names[] = {"nothing is lost",
                                        "keys stay in order",
                                        "only the holder reads and checkpoints",
                                        "finished work is not repeated",
                                        "memory is bounded",
                                        "no stall is silent",
                                        "progress once faults stop"};
  return names[static_cast<std::size_t>(promise)];
}

Checker::Checker(Loop& loop, MemoryTable& table) : loop_{loop}, table_{table}, began_{loop.now()} {
  table.watcher = [this](const std::string& writer, const Lease* before, const Lease* after) {
    on_row_change(writer, before, after);
  };
}

void Checker::note(std::string_view what, std::uint64_t detail) {
  const Duration elapsed = loop_.now() - began_;
  std::uint64_t state = fingerprint_ ^ (static_cast<std::uint64_t>(elapsed.count()) + detail);
  fingerprint_ = next_random(state);
  if (trace) trace(cat(elapsed / 1ms, "ms ", what));
}

void Checker::violate(Promise promise, const std::string& what) {
  note(cat("VIOLATION: ", what));
  violations_.push_back({promise, cat("at ", (loop_.now() - began_) / 1ms, "ms ", what)});
}

Checker::ShardLog& Checker::shard(const std::string& stream, const std::string& id) {
  return shards_.try_emplace({stream, id}, stream, id).first->second;
}

Checker::ShardLog& Checker::shard_of(const Lease& row) {
  ShardLog& log = shard(row.stream_identity.empty() ? only_stream_ : stream_in(row.stream_identity),
                        row.shard_id.empty() ? row.key : row.shard_id);
  log.row_key = row.key;
  return log;
}

void Checker::on_put(const std::string& stream, const LocalRecord& stored, std::size_t members) {
  only_stream_ = stream;
  ShardLog& log = shard(stream, stored.shard_id);
  RecordId& last = last_of_key_[{stream, stored.partition_key}];
  for (std::uint32_t member = 0; member < members; ++member) {
    const RecordId id = next_id();
    records_.push_back({&log, log.records.size(), stored.sequence_number, member, std::exchange(last, id)});
    log.records.push_back(id);
  }
}

void Checker::excuse(RecordId last) {
  for (RecordId id = 1; id <= std::min(last, records_.size()); ++id) {
    record(id).excused = true;
    if (!std::exchange(record(id).acknowledged, true)) ++acknowledged_;
  }
}

bool Checker::all_checkpointed() const {
  return std::ranges::all_of(
      records_, [](const RecordLog& log) { return log.excused || log.place < log.shard->checkpointed; });
}

std::size_t Checker::covered_by(const Lease& row, const ShardLog& log) {
  if (row.checkpoint == "SHARD_END") return log.records.size();
  if (!is_decimal(row.checkpoint)) return 0;
  const auto end = std::ranges::partition_point(log.records, [&](RecordId id) {
    const auto order = record(id).sequence_number <=> row.checkpoint;  // They have one length.
    return order < 0 || (order == 0 && record(id).sub_sequence <= row.sub_sequence);
  });
  return static_cast<std::size_t>(end - log.records.begin());
}

void Checker::on_row_change(const std::string& writer, const Lease* before, const Lease* after) {
  const Lease& row = after != nullptr ? *after : *before;
  note(trace ? cat(writer, after == nullptr ? " removes " : " stores ", describe(row)) : "",
       static_cast<std::uint64_t>(row.counter));
  if (after == nullptr) {
    ++removed_rows_;
    shard_of(row).removed = true;
  } else if (before == nullptr) {
    if (shard_of(row).removed) ++recreated_rows_;
  } else if (before->checkpoint != row.checkpoint || before->sub_sequence != row.sub_sequence) {
    check_checkpoint(writer, *before, row);
  } else if (before->holder() != row.holder()) {
    shard_of(row);
  }
}

void Checker::check_checkpoint(const std::string& writer, const Lease& before, const Lease& after) {
  ShardLog& log = shard_of(after);
  const std::size_t covered = covered_by(after, log);
  if (before.holder() != writer && (covered > 0 || after.checkpoint == "SHARD_END")) {
    violate(Promise::fencing,
            cat(writer, " checkpointed ", after.key, ", held by \"", before.holder(), "\""));
  }
  if (covered < covered_by(before, log))
    violate(Promise::no_repeats, cat("the checkpoint of ", after.key, " went back"));
  for (; log.checkpointed < covered; ++log.checkpointed) {
    const RecordId id = log.records[log.checkpointed];
    if (!record(id).acknowledged)
      violate(Promise::no_loss, cat("a checkpoint passed unacknowledged record ", id));
  }
}

void Checker::on_event(const std::string& worker, const ShardEvent& event, bool may_be_overdue) {
  using enum ShardEvent::Kind;
  note(trace ? cat(worker, " ", to_string(event.kind), " ", event.shard.shard_id) : "", event.shard.tenure);
  const auto [entry, is_new] = tenures_.try_emplace({worker, event.shard.tenure});
  TenureLog& tenure = entry->second;
  if (is_new != (event.kind == assigned) || tenure.over) {
    violate(Promise::fencing, cat(worker, " got the event ", to_string(event.kind), " out of turn"));
  }
  tenure.shard = &shard(event.shard.stream, event.shard.shard_id);
  tenure.over = event.kind == released || event.kind == lost;
  if (event.kind == released && !may_be_overdue && tenure.started &&
      tenure.shard->checkpointed < tenure.acknowledged) {
    violate(Promise::no_repeats, cat(worker, " released ", tenure.shard->id, " without storing its work"));
  }
}

Checker::Receipt Checker::on_delivery(const std::string& worker, const Delivery& delivery) {
  TenureLog& tenure = tenures_.at({worker, delivery.ticket.tenure});
  const ShardLog& log = *tenure.shard;
  const auto id_of = [](const Record& delivered) { return parse_number<RecordId>(delivered.data()).value(); };
  const RecordId first_id = id_of(delivery.records.front());
  const Receipt receipt{&tenure, delivery.ticket.serial, record(first_id).place, delivery.records.size()};
  note(trace ? cat(worker, " gets ", receipt.size, " from record ", first_id, " of ", log.id) : "", first_id);

  const auto row = table_.rows.find(log.row_key);
  if (tenure.over || row == table_.rows.end() || row->second.holder() != worker) {
    violate(Promise::fencing, cat(worker, " delivered from ", log.id, ", which it does not hold"));
  }
  if (receipt.first < log.checkpointed)
    violate(Promise::no_repeats, cat("checkpointed record ", first_id, " came again"));
  if (!std::exchange(tenure.started, true)) {
    check_first_batch(tenure, receipt.first);
    tenure.next = tenure.acknowledged = receipt.first;
  }
  if (receipt.first != tenure.next)
    violate(Promise::key_order, cat("record ", first_id, " came out of turn"));
  for (std::size_t index = 0; index < receipt.size; ++index) {
    check_record(id_of(delivery.records[index]), log, receipt.first + index);
  }
  tenure.next = receipt.first + receipt.size;
  tenure.awaited[receipt.first] = receipt;
  return receipt;
}

void Checker::check_first_batch(const TenureLog& tenure, std::size_t first) {
  for (std::size_t place = tenure.shard->checkpointed; place < first; ++place) {
    const RecordId id = tenure.shard->records[place];
    if (!record(id).excused) return violate(Promise::no_loss, cat("reading began after record ", id));
  }
}

void Checker::check_record(RecordId id, const ShardLog& log, std::size_t place) {
  const RecordLog& delivered = record(id);
  if (delivered.shard != &log || delivered.place != place)
    violate(Promise::key_order, cat("record ", id, " is misplaced"));
  if (delivered.acknowledged && !delivered.excused) ++repeats_;
  if (delivered.earlier_of_key == 0) return;
  const RecordLog& earlier = record(delivered.earlier_of_key);
  if (earlier.shard != &log && !earlier.acknowledged) {
    violate(Promise::key_order,
            cat("record ", id, " overtook record ", delivered.earlier_of_key, " of its key"));
  }
}

void Checker::on_ack(Receipt& receipt, std::size_t count) {
  TenureLog& tenure = *receipt.tenure;
  note(trace ? cat("acknowledged ", count, " from record ", tenure.shard->records[receipt.first]) : "",
       count);
  for (std::size_t place = receipt.first; place < receipt.first + count; ++place) {
    if (!std::exchange(record(tenure.shard->records[place]).acknowledged, true)) ++acknowledged_;
  }
  const auto awaited = tenure.awaited.find(receipt.first);
  const bool counts = awaited != tenure.awaited.end() && awaited->second.serial == receipt.serial;
  const std::size_t begin = std::exchange(receipt.first, receipt.first + count);
  receipt.size -= count;
  if (!counts) return;
  tenure.awaited.erase(awaited);
  if (receipt.size > 0) tenure.awaited[receipt.first] = receipt;
  tenure.done[begin] = receipt.first;
  while (tenure.done.contains(tenure.acknowledged))
    tenure.acknowledged = tenure.done.extract(tenure.acknowledged).mapped();
}

void Checker::on_reject(const Receipt& receipt) {
  TenureLog& tenure = *receipt.tenure;
  note(trace ? cat("dropped the batch from record ", tenure.shard->records[receipt.first]) : "",
       receipt.first);
  const auto awaited = tenure.awaited.find(receipt.first);
  if (awaited == tenure.awaited.end() || awaited->second.serial != receipt.serial) return;
  tenure.awaited.erase(awaited, tenure.awaited.end());
  tenure.done.erase(tenure.done.lower_bound(receipt.first), tenure.done.end());
  tenure.next = receipt.first;
}

}  // namespace weir::test
