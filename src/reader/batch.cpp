#include "weir/batch.hpp"

#include "reader/handout.hpp"

namespace weir {

AckToken::AckToken(std::shared_ptr<Handout> handout, const Delivery& delivery)
    : handout_{std::move(handout)}, tenure_{delivery.ticket.tenure}, serial_{delivery.ticket.serial} {}

AckToken& AckToken::operator=(AckToken&& other) noexcept {
  AckToken incoming{std::move(other)};
  std::swap(handout_, incoming.handout_);
  std::swap(tenure_, incoming.tenure_);
  std::swap(serial_, incoming.serial_);
  return *this;
}

AckToken::~AckToken() {
  if (handout_) handout_->with_engine([&](ReadEngine& engine) { engine.reject({tenure_, serial_}); });
}

void AckToken::ack() {
  if (!handout_) return;
  std::exchange(handout_, nullptr)->with_engine([&](ReadEngine& engine) {
    engine.acknowledge({tenure_, serial_});
  });
}

void AckToken::ack_through(const Position& position) {
  if (!handout_) return;
  bool outstanding = false;
  handout_->with_engine(
      [&](ReadEngine& engine) { outstanding = engine.acknowledge_through({tenure_, serial_}, position); });
  if (!outstanding) handout_.reset();
}

Batch::Batch(std::shared_ptr<Handout> handout, Delivery delivery)
    : delivery_{std::make_unique<Delivery>(std::move(delivery))},
      records_{delivery_->records},
      token_{std::move(handout), *delivery_} {}

Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

const std::string& Batch::stream() const { return delivery_->shard->stream; }
const std::string& Batch::shard_id() const { return delivery_->shard->shard_id; }
std::optional<std::chrono::milliseconds> Batch::lag() const { return delivery_->lag; }
int Batch::attempt() const { return delivery_->attempt; }
std::uint64_t Batch::tenure() const { return delivery_->ticket.tenure; }

void Batch::ack() {
  token_.ack();
  if (delivery_) delivery_->decoding_charge.reset();
}

void Batch::ack_first(std::size_t count) {
  if (count >= size()) return ack();
  if (count > 0) token_.ack_through(position_after(records_[count - 1]));
}

void Batch::keep_first(std::size_t count) {
  if (count >= size()) return;
  if (!token_) {
    throw Error{ErrorCode::invalid_argument,
                "keep_first must come before the batch is acknowledged or deferred"};
  }
  token_.handout_->with_engine([&](ReadEngine& engine) { engine.keep_first(delivery_->ticket, count); });
  records_ = records_.first(count);
}

AckToken Batch::defer() {
  if (token_) token_.handout_->with_engine([&](ReadEngine& engine) { engine.defer(delivery_->ticket); });
  return std::move(token_);
}

}  // namespace weir
