#include "group/lease_table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weir::group {
namespace {

// Taking a thousand leases at once must not queue them in the transport, where their deadlines would run.
constexpr int max_row_calls = 32;
constexpr Duration open_limit = 5min;  // It may wait for a new table.

template <class T, class... Value>
Result<T> to_result(std::optional<Error> error, Value... value) {
  if (error) return std::unexpected{std::move(*error)};
  return Result<T>{std::move(value)...};
}

}  // namespace

// The task for its deadline owns it, so that nothing of the caller's is left for a store's thread to destroy.
template <class T>
class LeaseTable::Call {
 public:
  Call(std::stop_token stop, Callback<T> done)
      : done_{std::move(done)}, link_{std::move(stop), [this] { cancel_.request_stop(); }} {}

  std::stop_token token() const { return cancel_.get_token(); }
  void cancel() { cancel_.request_stop(); }
  void finish(Result<T> result) { done_(std::move(result)); }

  Loop::TimerId deadline;

 private:
  Callback<T> done_;
  std::stop_source cancel_;
  std::stop_callback<std::function<void()>> link_;
};

LeaseTable::LeaseTable(std::shared_ptr<Loop> loop, std::shared_ptr<LeaseStore> store, Duration lease_period,
                       GroupCounters& counters, std::function<void(const Trouble&)> on_trouble)
    : loop_{std::move(loop)},
      store_{std::move(store)},
      row_limit_{std::max<Duration>(lease_period * 2 / 5, 1s)},  // Leaves time for a second attempt.
      counters_{counters},
      on_trouble_{std::move(on_trouble)} {}

template <class T, class Start>
void LeaseTable::run(Lane lane, Duration limit, std::stop_token stop, Callback<T> done, Start&& start) {
  auto settle = [this, lane, stop, alive = alive_.token(), done = std::move(done)](Result<T> result) mutable {
    if (alive.stop_requested()) return;
    if (lane == Lane::row) {
      --row_calls_;
      start_waiting_calls();
    }
    if (stop.stop_requested()) return;
    note_outcome(lane, result ? nullptr : &result.error());
    done(std::move(result));
  };
  const auto call = std::make_shared<Call<T>>(std::move(stop), std::move(settle));
  call->deadline = loop_->schedule(loop_->now() + limit, [call, limit, store = store_] {
    call->cancel();
    call->finish(fail(ErrorCode::timeout, cat("no reply within ", to_text(limit)),
                      {.resource = store->name(), .may_have_applied = true}));
  });
  std::forward<Start>(start)(
      call->token(), [loop = loop_, weak = std::weak_ptr{call}](std::optional<Error> error, auto... value) {
        loop->post(
            [on = loop.get(), weak, result = to_result<T>(std::move(error), std::move(value)...)]() mutable {
              if (const auto waiting = weak.lock()) {
                on->cancel(waiting->deadline);
                waiting->finish(std::move(result));
              }
            });
      });
}

template <class T, class Start>
void LeaseTable::run_in_turn(std::stop_token stop, Callback<T> done, Start start) {
  waiting_.emplace_back(
      [this, stop = std::move(stop), done = std::move(done), start = std::move(start)]() mutable {
        if (stop.stop_requested()) return;
        ++row_calls_;
        run<T>(Lane::row, row_limit_, std::move(stop), std::move(done), std::move(start));
      });
  start_waiting_calls();
}

void LeaseTable::start_waiting_calls() {
  while (row_calls_ < max_row_calls && !waiting_.empty()) {
    Task start = std::move(waiting_.front());
    waiting_.pop_front();
    start();
  }
}

void LeaseTable::note_outcome(Lane lane, const Error* error) {
  // A worker with no leases may never write again, so its last failure must not stand for ever.
  if (row_trouble_ && row_calls_ == 0 && loop_->now() - row_trouble_->last > 2 * row_limit_)
    row_trouble_.reset();
  std::optional<Trouble>& trouble = lane == Lane::table ? scan_trouble_ : row_trouble_;
  if (error == nullptr || error->code() == ErrorCode::condition_failed) return trouble.reset();
  ++counters_.store_errors;
  trouble = Trouble{*error, trouble ? trouble->since : loop_->now(), loop_->now()};
  loop_->post([this, alive = alive_.token(), news = *trouble] {
    if (!alive.stop_requested()) on_trouble_(news);
  });
}

void LeaseTable::open(const std::string& group, std::stop_token stop, Callback<void> done) {
  run<void>(Lane::table, open_limit, std::move(stop), std::move(done),
            [&](std::stop_token token, auto reply) {
              store_->open(group, true, std::move(token), std::move(reply));
            });
}

void LeaseTable::scan(Duration limit, std::stop_token stop, Callback<LeaseScan> done) {
  ++counters_.store_scans;
  run<LeaseScan>(
      Lane::table, limit, std::move(stop), std::move(done),
      [this](std::stop_token token, auto reply) { store_->scan(std::move(token), std::move(reply)); });
}

void LeaseTable::get(std::string key, std::stop_token stop, Callback<std::optional<Lease>> done) {
  run_in_turn<std::optional<Lease>>(std::move(stop), std::move(done),
                                    [this, key = std::move(key)](std::stop_token token, auto reply) {
                                      ++counters_.store_reads;
                                      store_->get(key, std::move(token), std::move(reply));
                                    });
}

void LeaseTable::write(LeaseWrite write, std::stop_token stop, Callback<Instant> done) {
  run_in_turn<Instant>(std::move(stop), std::move(done),
                       [this, write = std::move(write)](std::stop_token token, auto reply) mutable {
                         ++counters_.store_writes;
                         store_->write(std::move(write), std::move(token),
                                       [reply = std::move(reply), sent = loop_->now()](
                                           std::optional<Error> error) { reply(std::move(error), sent); });
                       });
}

void LeaseTable::remove(const Lease& row, std::stop_token stop, Callback<void> done) {
  run_in_turn<void>(
      std::move(stop), std::move(done),
      [this, key = row.key, condition = LeaseCondition::unchanged(row)](std::stop_token token, auto reply) {
        ++counters_.store_writes;
        store_->remove(key, condition, std::move(token), std::move(reply));
      });
}

}  // namespace weir::group
