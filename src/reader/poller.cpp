#include <algorithm>

#include "reader/page_source.hpp"

namespace weir {
namespace {

class Poller final : public PageSource, private SourceSetting {
 public:
  explicit Poller(SourceSetting setting) : SourceSetting{std::move(setting)} {}

  void demand(bool wanted) override {
    wanted_ = wanted;
    if (wanted_ && !busy_) wait_for_turn();
  }

  void reset() override {
    epoch_.advance();
    timer_.cancel();
    pass_.release();
    iterator_.clear();
    busy_ = wanted_ = false;
  }

 private:
  // Pages of a few MiB cost no more for each record than larger ones. Below 1 MiB they could not fill the
  // quota.
  std::size_t page_memory() const {
    const std::size_t least = std::min<std::size_t>(1 << 20, context.budget->limit() / 4);
    return std::clamp<std::size_t>(context.fair_share(), least, 4 << 20);
  }

  void wait_for_turn() {
    busy_ = wanted_;
    if (!wanted_) return;
    const Instant now = context.loop.now();
    const Urgency urgency = receiver.urgency();
    if (const Instant due = pacer_.due(urgency, now); due > now)
      return timer_.at(due, [this] { wait_for_turn(); });
    pass_.request(pacer_.expected_bytes(urgency, page_memory()),
                  [this] { iterator_.empty() ? get_iterator() : get_records(); });
  }

  void get_iterator() {
    context.api.get_iterator(link.address(), shard_id, receiver.opening(), epoch_.token(),
                             [this, sent = context.loop.now()](Result<std::string> iterator) {
                               receiver.on_call_ended(context.loop.now() - sent);
                               if (!iterator) return give_up(iterator.error());
                               iterator_ = std::move(*iterator);
                               get_records();
                             });
  }

  void get_records() {
    const int limit = pacer_.limit(page_memory());
    const Instant sent = context.loop.now();
    pacer_.on_call(limit, sent);
    context.api.get_records({link.address(), iterator_, limit, unpack, context.budget}, epoch_.token(),
                            [this, sent, asked_at = link.service_time()](Result<Page> page) {
                              receiver.on_call_ended(context.loop.now() - sent);
                              if (page) return accept(std::move(*page), asked_at);
                              if (page.error().code() == ErrorCode::throttled) pacer_.on_throttle();
                              give_up(page.error());
                            });
  }

  void accept(Page page, Timestamp asked_at) {
    pass_.release();
    pacer_.on_page(page, context.loop.now());
    iterator_ = page.next;
    busy_ = false;
    receiver.on_page(std::move(page), asked_at);
  }

  void give_up(const Error& error) {
    pass_.release();
    busy_ = false;
    receiver.on_error(error);
  }

  PollPacer pacer_{context.options.poll, link.quota_probe()};
  std::string iterator_;
  bool wanted_ = false;
  bool busy_ = false;  // Waiting for its turn, or calling.
  CallQueue::Pass pass_{context.calls};
  Timer timer_{context.loop};
  Epoch epoch_;
};

}  // namespace

std::unique_ptr<PageSource> make_poller(SourceSetting setting) {
  return std::make_unique<Poller>(std::move(setting));
}

}  // namespace weir
