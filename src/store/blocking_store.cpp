#include "store/blocking_store.hpp"

#include "base/backoff.hpp"
#include "base/random.hpp"
#include "base/wait.hpp"
#include "store/item.hpp"
#include "store/own_store.hpp"

namespace weir::store {
namespace {

constexpr int max_retries = 6;

// `start` takes a callback for an optional error and, unless T is void, a T.
template <class T, class Start>
Result<T> call(std::stop_token stop, int& retries, Start start) {
  for (Backoff pause{100ms, 2s};; ++retries) {
    Result<T> result = wait_for<T>([&](Callback<T> done) {
      start(
          [done = std::make_shared<Callback<T>>(std::move(done))](std::optional<Error> error, auto... value) {
            (*done)(error ? std::unexpected{*error} : Result<T>{std::in_place, std::move(value)...});
          });
    });
    if (result || !result.error().retryable() || retries == max_retries) return result;
    if (!sleep_for(pause.next(random_seed()), stop)) return fail(ErrorCode::cancelled, "stopped");
  }
}

template <class T, class Start>
T call_or_throw(std::stop_token stop, Start start) {
  int retries = 0;
  return value_or_throw(call<T>(std::move(stop), retries, start));
}

// A retry can fail its condition against an earlier attempt whose reply was lost.
template <class Start, class Landed>
bool call_conditional(std::stop_token stop, Start start, Landed landed) {
  int retries = 0;
  const Result<void> result = call<void>(std::move(stop), retries, start);
  if (!result && result.error().code() == ErrorCode::condition_failed) return retries > 0 && landed();
  value_or_throw(result);
  return true;
}

}  // namespace

void BlockingStore::open(const std::string& group, bool create) const {
  call_or_throw<void>(stop_,
                      [&](LeaseStore::Done done) { store_->open(group, create, stop_, std::move(done)); });
}

LeaseScan BlockingStore::scan() const {
  return call_or_throw<LeaseScan>(stop_,
                                  [&](LeaseStore::Scanned done) { store_->scan(stop_, std::move(done)); });
}

std::optional<Lease> BlockingStore::get(const std::string& key) const {
  return call_or_throw<std::optional<Lease>>(
      stop_, [&](LeaseStore::Found done) { store_->get(key, stop_, std::move(done)); });
}

bool BlockingStore::write(const LeaseWrite& write) const {
  const auto landed = [&] {
    const auto row = get(write.lease.key);
    if (!row) return false;
    Lease wanted = write.condition ? *row : write.lease;
    write.apply_to(wanted);
    return to_item(wanted) == to_item(*row);
  };
  return call_conditional(
      stop_, [&](LeaseStore::Done done) { store_->write(write, stop_, std::move(done)); }, landed);
}

bool BlockingStore::remove(const std::string& key, const LeaseCondition& condition) const {
  return call_conditional(
      stop_, [&](LeaseStore::Done done) { store_->remove(key, condition, stop_, std::move(done)); },
      [&] { return !get(key); });
}

void BlockingStore::destroy() const {
  if (auto* own = dynamic_cast<OwnStore*>(store_.get())) {
    call_or_throw<void>(stop_, [&](LeaseStore::Done done) { own->destroy(stop_, std::move(done)); });
    return;
  }
  for (const Lease& row : scan().leases) {
    if (!remove(row.key, LeaseCondition::unchanged(row))) {
      throw Error{ErrorCode::conflict, "a worker has started to use the group", {.resource = name()}};
    }
  }
}

}  // namespace weir::store
