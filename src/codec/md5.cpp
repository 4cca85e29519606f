#include "codec/md5.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codec/md5_steps.hpp"

namespace weir {
namespace {

static_assert(std::endian::native == std::endian::little, "MD5's words are copied, not converted");

using md5_steps::block_bytes;
using State = std::array<std::uint32_t, 4>;
constexpr State initial_state{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};

// A pass over all lanes costs about as much as two scalar blocks.
constexpr std::size_t fewest_lanes_worth_a_pass = 3;

void compress(State& state, const char* input, std::size_t blocks) {
  for (; blocks > 0; --blocks, input += block_bytes) {
    auto [a, b, c, d] = state;
#pragma GCC unroll 64
    for (int step = 0; step < md5_steps::count; ++step) {
      std::uint32_t sum = 0;
      std::memcpy(&sum, input + 4 * md5_steps::word(step), sizeof sum);
      sum += a + md5_steps::addend[step];
      if (step < 16) {
        sum += d ^ (b & (c ^ d));
      } else if (step < 32) {
        sum += (c & ~d) + (b & d);
      } else if (step < 48) {
        sum += b ^ (c ^ d);
      } else {
        sum += c ^ (b | ~d);
      }
      a = d;
      d = c;
      c = b;
      b += std::rotl(sum, md5_steps::rotation(step));
    }
    state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d};
  }
}

// One input as runs of whole blocks: its own bytes, then a padded copy of the rest. It points into itself.
class Blocks {
 public:
  void start(std::string_view input) {
    const std::size_t rest = input.size() % block_bytes;
    const std::uint64_t bits = std::uint64_t{input.size()} * 8;
    tail_blocks_ = rest + sizeof bits < block_bytes ? 1 : 2;
    std::memset(tail_, 0, block_bytes);
    if (tail_blocks_ == 2) std::memset(tail_ + block_bytes, 0, block_bytes);
    std::copy_n(input.end() - rest, rest, tail_);
    tail_[rest] = '\x80';
    std::memcpy(tail_ + tail_blocks_ * block_bytes - sizeof bits, &bits, sizeof bits);
    next_ = input.data();
    run_ = input.size() / block_bytes;
    skip(0);
  }

  const char* next() const { return next_; }
  // How many blocks lie in a row at `next()`. None at the end.
  std::size_t run() const { return run_; }

  void skip(std::size_t blocks) {
    next_ += blocks * block_bytes;
    run_ -= blocks;
    if (run_ > 0) return;
    next_ = tail_;
    run_ = tail_blocks_;
    tail_blocks_ = 0;
  }

  Md5 finish(State state) {
    for (; run_ > 0; skip(run_)) compress(state, next_, run_);
    return std::bit_cast<Md5>(state);
  }

 private:
  char tail_[2 * block_bytes];
  const char* next_;
  std::size_t run_;
  std::size_t tail_blocks_;
};

// Gives each lane the next input as soon as its last one ends.
class LaneScheduler {
 public:
  void hash(std::span<const std::string_view> inputs, std::span<Md5> digests) {
    const std::size_t lane_count = md5_steps::lane_count();
    std::size_t started = 0;
    for (;;) {
      std::size_t busy = 0;
      std::size_t shortest = SIZE_MAX;
      const char* any_input = nullptr;
      for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (digest_[lane] == nullptr && started < inputs.size()) {
          start(lane, inputs[started], digests[started]);
          ++started;
        }
        if (digest_[lane] == nullptr) continue;
        ++busy;
        shortest = std::min(shortest, blocks_[lane].run());
        any_input = blocks_[lane].next();
      }
      if (busy < fewest_lanes_worth_a_pass) break;
      pass(lane_count, shortest, any_input);
    }
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (digest_[lane] != nullptr) *digest_[lane] = blocks_[lane].finish(state_of(lane));
    }
  }

 private:
  void start(std::size_t lane, std::string_view input, Md5& digest) {
    blocks_[lane].start(input);
    digest_[lane] = &digest;
    for (std::size_t word = 0; word < 4; ++word) lanes_.state[word][lane] = initial_state[word];
  }

  // Idle lanes hash `spare` and are ignored.
  void pass(std::size_t lane_count, std::size_t blocks, const char* spare) {
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      lanes_.input[lane] = digest_[lane] != nullptr ? blocks_[lane].next() : spare;
    }
    md5_steps::compress_lanes(lanes_, blocks);
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (digest_[lane] == nullptr) continue;
      blocks_[lane].skip(blocks);
      if (blocks_[lane].run() > 0) continue;
      *digest_[lane] = std::bit_cast<Md5>(state_of(lane));
      digest_[lane] = nullptr;
    }
  }

  State state_of(std::size_t lane) const {
    return {lanes_.state[0][lane], lanes_.state[1][lane], lanes_.state[2][lane], lanes_.state[3][lane]};
  }

  md5_steps::Lanes lanes_{};
  Md5* digest_[md5_steps::max_lanes]{};  // Null while the lane is idle.
  Blocks blocks_[md5_steps::max_lanes];
};

}  // namespace

HashKey Md5::as_hash_key() const {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(bytes);
  return {std::byteswap(halves[0]), std::byteswap(halves[1])};
}

Md5 md5(std::string_view input) {
  Blocks blocks;
  blocks.start(input);
  return blocks.finish(initial_state);
}

void md5_each(std::span<const std::string_view> inputs, std::span<Md5> digests) {
  if (inputs.size() < fewest_lanes_worth_a_pass) {
    std::ranges::transform(inputs, digests.begin(), md5);
    return;
  }
  LaneScheduler scheduler;
  scheduler.hash(inputs, digests);
}

HashKey hash_key_of(std::string_view partition_key) { return md5(partition_key).as_hash_key(); }

}  // namespace weir
