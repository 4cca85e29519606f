// The MD5 compression function on many inputs at once. Highway compiles this file once for each instruction
// set and picks one at run time.
#include "codec/md5_steps.hpp"

// Left out: sets that add nothing to 32-bit arithmetic, and those whose vectors have no fixed size.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/md5_lanes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weir::md5_steps::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<std::uint32_t, max_lanes / 2>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr std::size_t width = hn::MaxLanes(tag);

struct LaneWords {
  Vector a, b, c, d;
};

// Sixteen bytes from every fourth lane, side by side.
template <class Part>
HWY_INLINE hn::Vec<Part> load_row(Part part, const char* const* input, std::size_t offset) {
  if constexpr (hn::MaxLanes(Part{}) == 4) {
    const hn::Repartition<std::uint8_t, Part> bytes;
    return hn::BitCast(part, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(*input + offset)));
  } else {
    const hn::Half<Part> half;
    return hn::Combine(part, load_row(half, input + hn::MaxLanes(half), offset),
                       load_row(half, input, offset));
  }
}

// Turns one block of each lane into 16 vectors, each with the same word of every lane.
HWY_INLINE void transpose(const char* const* input, std::size_t offset, Vector* words) {
  const hn::Repartition<std::uint64_t, Tag> pairs;
  for (std::size_t first = 0; first < 16; first += 4, offset += 16) {
    const Vector row0 = load_row(tag, input, offset);
    const Vector row1 = load_row(tag, input + 1, offset);
    const Vector row2 = load_row(tag, input + 2, offset);
    const Vector row3 = load_row(tag, input + 3, offset);
    const auto low01 = hn::ZipLower(pairs, row0, row1);
    const auto low23 = hn::ZipLower(pairs, row2, row3);
    const auto high01 = hn::ZipUpper(pairs, row0, row1);
    const auto high23 = hn::ZipUpper(pairs, row2, row3);
    words[first] = hn::BitCast(tag, hn::InterleaveLower(pairs, low01, low23));
    words[first + 1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, low01, low23));
    words[first + 2] = hn::BitCast(tag, hn::InterleaveLower(pairs, high01, high23));
    words[first + 3] = hn::BitCast(tag, hn::InterleaveUpper(pairs, high01, high23));
  }
}

// Written so that as few operations as possible wait for `b`, the last step's result.
template <int step>
HWY_INLINE LaneWords advance(LaneWords in, const Vector* words) {
  const auto [a, b, c, d] = in;
  Vector sum = hn::Add(a, hn::Add(words[word(step)], hn::Set(tag, addend[step])));
  if constexpr (step < 16) {
    sum = hn::Add(sum, hn::Xor(d, hn::And(b, hn::Xor(c, d))));
  } else if constexpr (step < 32) {
    sum = hn::Add(hn::Add(sum, hn::AndNot(d, c)), hn::And(d, b));
  } else if constexpr (step < 48) {
    sum = hn::Add(sum, hn::Xor(b, hn::Xor(c, d)));
  } else {
    sum = hn::Add(sum, hn::Xor(c, hn::Or(b, hn::Not(d))));
  }
  return {d, hn::Add(b, hn::RotateRight<32 - rotation(step)>(sum)), b, c};
}

// Two vectors take turns, so that one fills the other's waits.
template <int step = 0>
HWY_INLINE void run_steps(LaneWords& left, LaneWords& right, const Vector* words) {
  left = advance<step>(left, words);
  right = advance<step>(right, words + 16);
  if constexpr (step + 1 < count) run_steps<step + 1>(left, right, words);
}

HWY_INLINE LaneWords load(const Lanes& lanes, std::size_t first) {
  return {hn::Load(tag, lanes.state[0] + first), hn::Load(tag, lanes.state[1] + first),
          hn::Load(tag, lanes.state[2] + first), hn::Load(tag, lanes.state[3] + first)};
}

HWY_INLINE void accumulate(Lanes& lanes, std::size_t first, LaneWords result) {
  const LaneWords before = load(lanes, first);
  hn::Store(hn::Add(before.a, result.a), tag, lanes.state[0] + first);
  hn::Store(hn::Add(before.b, result.b), tag, lanes.state[1] + first);
  hn::Store(hn::Add(before.c, result.c), tag, lanes.state[2] + first);
  hn::Store(hn::Add(before.d, result.d), tag, lanes.state[3] + first);
}

std::size_t lanes_for_target() { return 2 * width; }

void compress_for_target(Lanes& lanes, std::size_t blocks) {
  for (std::size_t offset = 0; offset < blocks * block_bytes; offset += block_bytes) {
    Vector words[32];
    transpose(lanes.input, offset, words);
    transpose(lanes.input + width, offset, words + 16);
    LaneWords left = load(lanes, 0);
    LaneWords right = load(lanes, width);
    run_steps(left, right, words);
    accumulate(lanes, 0, left);
    accumulate(lanes, width, right);
  }
}

}  // namespace
}  // namespace weir::md5_steps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::md5_steps {

HWY_EXPORT(lanes_for_target);
HWY_EXPORT(compress_for_target);

std::size_t lane_count() { return HWY_DYNAMIC_DISPATCH(lanes_for_target)(); }

void compress_lanes(Lanes& lanes, std::size_t blocks) {
  HWY_DYNAMIC_DISPATCH(compress_for_target)(lanes, blocks);
}

}  // namespace weir::md5_steps
#endif
