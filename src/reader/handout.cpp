#include "reader/handout.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "payload/decoder.hpp"

namespace weir {

Instant deadline_after(std::chrono::milliseconds timeout) {
  if (timeout > std::chrono::years{100}) return Instant::max();
  return std::chrono::steady_clock::now() + std::max(timeout, 0ms);
}

Handout::Handout(std::shared_ptr<ThreadLoop> loop, const Client& client, const ReadOptions& options)
    : loop_{std::move(loop)},
      logger_{logger_of(client)},
      most_decoded_bytes_{std::min(options.batch.max_bytes, options.max_buffer_bytes / 2 + 1)},
      decoder_{std::make_unique<PayloadDecoder>(options.payload, client)} {
  if (!decoder_->active()) decoder_.reset();
}

Handout::~Handout() = default;

void Handout::attach(ReadEngine* engine) {
  engine_ = engine;
  changed_.notify_all();
}

void Handout::wake() { changed_.notify_one(); }

void Handout::set_finished(bool finished) {
  finished_ = finished;
  if (finished) changed_.notify_all();
}

void Handout::set_failure(std::optional<Error> failure) {
  failure_ = std::move(failure);
  if (failure_) changed_.notify_all();
}

std::optional<Batch> Handout::next(std::stop_token stop, Instant deadline) {
  while (auto delivery = take(stop, deadline)) {
    Batch batch{shared_from_this(), std::move(*delivery)};
    if (!decoder_ || decode(batch, stop)) return batch;
  }
  return std::nullopt;
}

std::optional<Delivery> Handout::take(std::stop_token stop, Instant deadline) {
  auto lock = loop_->lock();
  std::optional<Delivery> delivery;
  // The wait may convert its deadline to the system clock. The largest one would overflow there, and spin.
  deadline = std::min(deadline, loop_->now() + std::chrono::years{100});
  changed_.wait_until(lock, stop, deadline, [&] {
    if (engine_ == nullptr || failure_ || finished_ || stop.stop_requested()) return true;
    return (delivery = engine_->take()).has_value();
  });
  if (engine_ == nullptr) return std::nullopt;
  if (failure_) throw Error{*failure_};
  if (engine_->ready()) wake();  // This thread may have used up a wake-up that another needs.
  return delivery;
}

// Returns false if the batch must come again.
bool Handout::decode(Batch& batch, std::stop_token stop) {
  auto decoded = decoder_->decode(batch.records(), most_decoded_bytes_, stop);
  if (!decoded) {
    if (stop.stop_requested()) {
      batch.keep_first(0);
    } else if (std::has_single_bit(static_cast<unsigned>(batch.attempt()))) {
      logger_.about(batch.stream(), batch.shard_id()).warning(cat(decoded.error().what(), "; trying again"));
    }
    return false;
  }
  with_engine(
      [&](ReadEngine& engine) { batch.delivery_->decoding_charge = engine.charge(decoded->memory_bytes); });
  batch.keep_first(decoded->records.size());
  batch.records_ = decoded->records;
  batch.decoded_ = std::move(decoded->storage);
  return true;
}

}  // namespace weir
