#include "target.hpp"
#include "weir/snapshot.hpp"

namespace weir::fuzz {

std::vector<std::string> seeds() {
  const Timestamp time{std::chrono::milliseconds{1'798'884'000'123}};
  Snapshot snapshot;
  snapshot.streams["orders"] = {.created = time,
                                .start = Position::at(time),
                                .shards = {{"a", {Position::after("4959", 3), time}},
                                           {"b", {Position::shard_end()}},
                                           {"c", {Position::at("17")}},
                                           {"d", {}}}};
  return {Snapshot{}.serialize(), snapshot.serialize()};
}

void check(std::string_view input) {
  Snapshot snapshot = Snapshot::parse(input);
  const std::string text = snapshot.serialize();
  snapshot.merge(Snapshot{snapshot});
  require(Snapshot::parse(text) == snapshot);
}

}  // namespace weir::fuzz
