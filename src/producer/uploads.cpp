#include "producer/uploads.hpp"

#include "producer/ledger.hpp"

namespace weir::producer {
namespace {

constexpr std::size_t max_active = 4;

}  // namespace

void Uploads::add(PendingRecord& record) {
  waiting_.push_back(record);
  start_waiting();
}

void Uploads::move_expired(Instant time, RecordList& expired) {
  active_.remove_if([&](const Active& active) {
    if (active.record.expiry > time) return false;
    expired.push_back(active.record);
    return true;
  });
  waiting_.move_expired(time, expired);
  start_waiting();
}

void Uploads::start_waiting() {
  while (active_.size() < max_active && !waiting_.empty())
    attempt(active_.emplace(active_.end(), loop_, *waiting_.pop()));
}

void Uploads::attempt(std::list<Active>::iterator active) {
  upload_(stream_, std::string{active->record.data()}, active->epoch.token(),
          [this, active](Result<std::string> pointer) {
            PendingRecord& record = active->record;
            if (pointer || is_permanent(pointer.error())) {
              active_.erase(active);
              start_waiting();
              return listener_.done(record, std::move(pointer));
            }
            FailureNote{pointer.error()}.add_to(record);
            listener_.retrying(pointer.error());
            active->rest.back_off(loop_.now(), loop_.now(), loop_.random());
            active->timer.at(active->rest.until(), [this, active] { attempt(active); });
          });
}

}  // namespace weir::producer
