#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "codec/aggregate_builder.hpp"
#include "codec/md5.hpp"
#include "codec/md5_steps.hpp"
#include "weir/aggregation.hpp"

namespace weir {

class Aggregator::Impl {
 public:
  Impl(std::function<void(const Aggregate&)> on_aggregate, AggregatorOptions options)
      : on_aggregate_{std::move(on_aggregate)}, options_{std::move(options)} {
    auto& ranges = options_.shard_ranges;
    std::ranges::sort(ranges, {}, &HashRange::first);
    const auto overlap = [](const HashRange& left, const HashRange& right) {
      return right.first <= left.last;
    };
    if (std::ranges::adjacent_find(ranges, overlap) != ranges.end()) {
      throw Error{ErrorCode::invalid_argument, "the shard ranges overlap; give only those of open shards"};
    }
  }

  void add(std::span<const PutEntry> records) {
    for (const PutEntry& record : records) check(record);
    constexpr std::size_t chunk_size = 128;
    for (; !records.empty(); records = records.subspan(std::min(chunk_size, records.size()))) {
      const auto chunk = records.first(std::min(chunk_size, records.size()));
      keys_.clear();
      for (const PutEntry& record : chunk) keys_.push_back(record.partition_key);
      key_digests_.resize(chunk.size());
      md5_each(keys_, key_digests_);
      for (std::size_t i = 0; i < chunk.size(); ++i) {
        add(chunk[i], chunk[i].explicit_hash_key.value_or(key_digests_[i].as_hash_key()));
      }
    }
    hand_over();
  }

  void flush() {
    for (; !groups_.empty(); groups_.erase(groups_.begin())) seal(groups_.begin()->second);
    hand_over();
  }

  std::size_t buffered_records() const { return buffered_records_; }
  std::size_t buffered_bytes() const { return buffered_bytes_; }

 private:
  struct Group {
    AggregateBuilder builder;
    std::string first_key;
    HashKey first_hash;
  };

  struct Sealed {
    std::string data;
    std::string partition_key;
    HashKey hash;
    std::size_t records = 0;
  };

  void check(const PutEntry& record) const {
    value_or_throw(check_partition_key(record.partition_key));
    if (const std::size_t size = AggregateBuilder::size_alone(record); size > options_.max_bytes) {
      throw Error{ErrorCode::limit_exceeded,
                  cat("the record takes ", size, " bytes with its key and framing, and ",
                      "an aggregate holds ", options_.max_bytes)};
    }
  }

  // A group is named by the first hash key that it can hold.
  HashKey group_of(HashKey hash) const {
    const auto range = std::ranges::lower_bound(options_.shard_ranges, hash, {}, &HashRange::last);
    return range != options_.shard_ranges.end() && range->contains(hash) ? range->first : hash;
  }

  void add(const PutEntry& record, HashKey hash) {
    Group& group = groups_[group_of(hash)];
    std::size_t size_before = group.builder.size();
    if (!group.builder.add(record, options_.max_bytes)) {
      seal(group);
      size_before = 0;
      group.builder.add(record, options_.max_bytes);
    }
    if (group.builder.count() == 1) {
      group.first_key = record.partition_key;
      group.first_hash = hash;
    }
    ++buffered_records_;
    buffered_bytes_ += group.builder.size() - size_before;
    if (buffered_bytes_ + groups_.size() * sizeof(Group) > options_.max_buffered_bytes) flush();
  }

  void seal(Group& group) {
    if (group.builder.count() == 0) return;
    if (sealed_count_ >= md5_steps::lane_count()) hand_over();
    Sealed& sealed = sealed_[sealed_count_++];
    sealed.data.clear();
    group.builder.append_to(sealed.data);
    sealed.partition_key = group.first_key;
    sealed.hash = group.first_hash;
    sealed.records = group.builder.count();
    buffered_records_ -= sealed.records;
    buffered_bytes_ -= group.builder.size();
    group.builder.clear();
  }

  void hand_over() {
    std::vector<std::span<char>> aggregates;
    for (std::size_t i = handed_over_; i < sealed_count_; ++i) aggregates.emplace_back(sealed_[i].data);
    write_digests(aggregates);
    for (; handed_over_ < sealed_count_; ++handed_over_) {
      const Sealed& sealed = sealed_[handed_over_];
      on_aggregate_({sealed.data, sealed.partition_key, sealed.hash, sealed.records});
    }
    handed_over_ = sealed_count_ = 0;
  }

  std::function<void(const Aggregate&)> on_aggregate_;
  AggregatorOptions options_;
  std::map<HashKey, Group> groups_;
  std::size_t buffered_records_ = 0;
  std::size_t buffered_bytes_ = 0;

  // Full aggregates wait here until a call ends, or until there is one for each MD5 lane.
  std::array<Sealed, md5_steps::max_lanes> sealed_;
  std::size_t sealed_count_ = 0;
  std::size_t handed_over_ = 0;

  std::vector<std::string_view> keys_;
  std::vector<Md5> key_digests_;
};

Aggregator::Aggregator(std::function<void(const Aggregate&)> on_aggregate, AggregatorOptions options)
    : impl_{std::make_unique<Impl>(std::move(on_aggregate), std::move(options))} {}
Aggregator::Aggregator(Aggregator&&) noexcept = default;
Aggregator& Aggregator::operator=(Aggregator&&) noexcept = default;
Aggregator::~Aggregator() = default;

void Aggregator::add(const PutEntry& record) { impl_->add({&record, 1}); }
void Aggregator::add(std::span<const PutEntry> records) { impl_->add(records); }
void Aggregator::flush() { impl_->flush(); }
std::size_t Aggregator::buffered_records() const { return impl_->buffered_records(); }
std::size_t Aggregator::buffered_bytes() const { return impl_->buffered_bytes(); }

}  // namespace weir
