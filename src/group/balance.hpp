#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

namespace weir::group {

// One readable shard, as balancing sees it.
struct Slot {
  std::string_view owner;  // Who has it or is about to. Empty if it is free.
  bool movable = false;    // Owned, with no handover under way.
  bool neglected = false;  // Free, and the others have had their chance to take it.
};

struct Fleet {
  std::string_view self;
  std::size_t max_shards = SIZE_MAX;
  bool beside_kcl = false;  // Its workers steal back whatever is above the even share.
  bool at_rest = false;     // No slot has changed its owner since the last round.
  std::vector<Slot> slots;
  std::set<std::string_view> others;  // Live workers, who need not own a slot.
};

// What one worker does in one round. The numbers index the slots.
struct Plan {
  std::vector<std::size_t> free;  // In the order to try, until `take` of them are won.
  std::size_t take = 0;
  std::vector<std::size_t> ask;
  std::size_t surplus = 0;  // How many it has beyond its share while another is short by two or more.
  std::size_t workers = 0;
};

// A worker takes free shards up to an even share, and then asks for the rest of it from peers that have at
// least two more. So the counts end within one of each other, and then nothing moves.
Plan balance(const Fleet& fleet, std::uint64_t random);

}  // namespace weir::group
