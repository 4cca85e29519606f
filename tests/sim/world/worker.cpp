#include "sim/world/worker.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "group/options.hpp"

namespace weir::test {

Worker::Worker(Loop& world, SimulatedKinesis& kinesis, MemoryTable& table, Checker& checker, Setup setup)
    : handler{[this](const WorkPtr& work) { ack(work); }},
      checker_{checker},
      loop_{std::make_shared<WorkerLoop>(world, setup.clock_offset, setup.drift_per_thousand)},
      store_{std::make_shared<MemoryStore>(world, table)},
      kinesis_{kinesis.connect(*loop_)} {
  setup.options.store = setup.wrap_store ? setup.wrap_store(store_) : store_;
  const Logger log{[this](const LogEntry& entry) {
    if (entry.level < LogLevel::warning) return;
    warnings.emplace_back(entry.message);
    if (checker_.trace) checker_.trace(cat("    ", id_, " warns of ", entry.shard, ": ", entry.message));
  }};
  member_.emplace(loop_, *kinesis_, group::checked(std::move(setup.options)), log,
                  static_cast<MemberListener&>(*this));
  store_->writer = id_ = member_->worker_id();
  checker_.note(cat(id_, " joins"));
}

void Worker::on_batch_ready() {
  loop_->post([this] { take_batches(); });
}

void Worker::take_batches() {
  while (auto delivery = member_->engine().take()) {
    const auto work = std::make_shared<Work>(*delivery, checker_.on_delivery(id_, *delivery));
    for (const Record& record : delivery->records) {
      work->ids.push_back(parse_number<Checker::RecordId>(record.data()).value());
    }
    delivered.append_range(work->ids);
    handler(work);
  }
}

void Worker::on_event(ShardEvent event) {
  checker_.on_event(id_, event, may_be_overdue);
  events.push_back({event.kind, event.shard});
  loop_->post([this, held = std::move(event)] {
    if (event_handler) event_handler(held);
  });
}

void Worker::ack(const WorkPtr& work) {
  checker_.on_ack(work->receipt, work->receipt.size);
  member_->engine().acknowledge(work->delivery.ticket);
}

void Worker::ack_first(const WorkPtr& work, std::size_t count) {
  checker_.on_ack(work->receipt, count);
  member_->engine().acknowledge_through(work->delivery.ticket,
                                        position_after(work->delivery.records[count - 1]));
}

void Worker::defer(const WorkPtr& work) {
  work->delivery.records = {};
  work->delivery.storage.reset();
  member_->engine().defer(work->delivery.ticket);
}

void Worker::reject(const WorkPtr& work) {
  checker_.on_reject(work->receipt);
  member_->engine().reject(work->delivery.ticket);
}

void Worker::stop(Duration timeout) {
  stopping_ = true;
  checker_.note(cat(id_, " is told to stop"));
  loop_->post([this, timeout] { member_->stop(timeout); });
}

void Worker::freeze(Duration span) {
  checker_.note(cat(id_, " freezes for ", to_text(span)));
  may_be_overdue = true;
  loop_->freeze(span);
}

void Worker::kill() {
  if (member_) checker_.note(cat(id_, " exits"));
  loop_->kill();
  member_.reset();
  kinesis_.reset();
}

std::size_t Worker::count(ShardEvent::Kind kind) const {
  return static_cast<std::size_t>(std::ranges::count(events, kind, &ShardEvent::kind));
}

}  // namespace weir::test
