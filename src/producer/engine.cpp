#include "producer/engine.hpp"

#include <array>

#include "base/text.hpp"

namespace weir {

std::string_view to_string(Bottleneck bottleneck) {
  constexpr std::string_view names[] = {"none", "key_order", "shard_quota", "errors"};
  return names[static_cast<std::size_t>(bottleneck)];
}

namespace producer {
namespace {

using RandomKey = std::array<char, 8>;

RandomKey random_key(std::uint64_t random) {
  constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuv";
  RandomKey key;
  for (char& digit : key) digit = digits[std::exchange(random, random / digits.size()) % digits.size()];
  return key;
}

std::optional<Error> find_defect(const Offer& offer, const PutRequest& record) {
  if (offer.defect) return offer.defect;
  if (record.stream.empty())
    return Error{ErrorCode::invalid_argument, "neither the record nor the producer names a stream"};
  if (const Result<void> key = check_partition_key(record.partition_key); !key) return key.error();
  const std::size_t size = record.partition_key.size() + record.data.size();
  if (size > service_max_bytes && !offer.via_s3) return too_large(size, service_max_bytes, record.stream);
  return std::nullopt;
}

}  // namespace

void check_options(const ProducerOptions& options) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw Error{ErrorCode::invalid_argument, rule};
  };
  constexpr auto longest = std::chrono::days{365};
  require(options.max_buffered_bytes > 0, "max_buffered_bytes must be above 0");
  require(options.max_requests > 0, "max_requests must be above 0");
  require(options.max_request_bytes > 0 && options.max_request_bytes <= service_max_bytes,
          "max_request_bytes must be from 1 byte to 10 MiB");
  require(options.max_aggregate_bytes > 0 && options.max_aggregate_bytes <= service_max_bytes,
          "max_aggregate_bytes must be from 1 byte to 10 MiB");
  require(options.linger >= 0ms && options.linger <= longest, "linger must be from 0 to a year");
  require(options.rate_limit.value_or(1) >= 0.001, "rate_limit must be at least 0.001");
  require(!options.record_lifetime ||
              (*options.record_lifetime > options.linger && *options.record_lifetime <= longest),
          "record_lifetime must be longer than linger, and at most a year");
  require(!options.create || !options.stream.empty(), "create needs a stream to be named");
  require(!options.large_payloads || !options.large_payloads->bucket.empty(),
          "large_payloads needs a bucket");
}

Engine::Engine(Loop& loop, StreamApi& api, ProducerOptions options, const Logger& log,
               Ledger::Signals signals, Upload upload)
    : loop_{loop},
      options_{std::move(options)},
      log_{log},
      ledger_{loop, options_, log, std::move(signals)},
      builder_{options_.max_request_bytes},
      context_{loop, api, options_, ledger_, builder_, std::move(upload)} {
  if (!options_.stream.empty()) default_writer_ = &writer(options_.stream);
}

StreamWriter& Engine::writer(std::string_view stream) {
  if (const auto found = writers_.find(stream); found != writers_.end()) return found->second;
  const std::string name{stream};
  return writers_.try_emplace(name, context_, name, log_).first->second;
}

bool Engine::try_put(const Offer& offer, PutCallback& on_result) {
  PutRequest record = offer.record;
  const bool keyless = record.partition_key.empty();
  const RandomKey key = keyless && !record.explicit_hash_key ? random_key(loop_.random()) : RandomKey{'a'};
  if (keyless) record.partition_key = {key.data(), record.explicit_hash_key ? 1 : key.size()};
  if (record.stream.empty()) record.stream = options_.stream;

  if (const std::optional<Error> defect = find_defect(offer, record)) {
    if (!has_room(offer, {}, nullptr)) return false;
    ledger_.finish(ledger_.accept({}, {}, std::move(on_result), record.tag), failure_outcome(*defect));
    return true;
  }
  StreamWriter& target = offer.record.stream.empty() ? *default_writer_ : writer(record.stream);
  if (!has_room(offer, record, &target)) return false;
  PendingRecord& pending =
      ledger_.accept(record.partition_key, record.data, std::move(on_result), record.tag);
  pending.hash = record.explicit_hash_key.value_or(HashKey{});
  pending.explicit_hash = record.explicit_hash_key.has_value();
  pending.ordered = options_.ordered && !keyless;
  pending.needs_upload = offer.via_s3;
  if (!options_.aggregate && !offer.via_s3)
    withdraw_resend_tag({pending.bytes() + pending.key_size, pending.data_size});
  target.add(pending);
  return true;
}

// The last eighth is closed to keys and shards with a backlog, so that they cannot shut the others out.
// An empty buffer takes any record, or one larger than the buffer would wait for ever.
bool Engine::has_room(const Offer& offer, const PutRequest& record, StreamWriter* target) {
  const std::size_t limit = options_.max_buffered_bytes;
  const std::size_t used = ledger_.used_bytes() - (offer.from_callback ? ledger_.undelivered_bytes() : 0);
  const std::size_t wanted = used + RecordPool::block_size(record.partition_key.size() + record.data.size());
  if (used == 0 || wanted <= limit - limit / 8) return true;
  if (wanted <= limit) return target == nullptr || !target->is_backed_up(record);
  for (auto& [name, stream] : writers_) stream.send_arrivals();
  return false;
}

std::uint32_t Engine::flush() {
  for (auto& [name, stream] : writers_) stream.send_arrivals();
  return ledger_.end_flush_round();
}

FlushResult Engine::flush_result(std::uint32_t round) const {
  FlushResult result = ledger_.flush_result(round);
  if (result.error || result.pending == 0) return result;
  const std::optional<Error>& last = ledger_.counts().last_error;
  result.error = Error{ErrorCode::timeout, cat(result.pending, " records are still waiting",
                                               last ? cat("; the last error was ", last->what()) : "")};
  return result;
}

void Engine::abandon() {
  for (auto& [name, stream] : writers_) stream.abandon();
  default_writer_ = nullptr;
  writers_.clear();
}

ProducerStats Engine::stats() const {
  ProducerStats stats = ledger_.counts();
  stats.buffered_bytes = ledger_.used_bytes();
  for (const auto& [name, stream] : writers_) stream.add_gauges(stats);
  return stats;
}

}  // namespace producer
}  // namespace weir
