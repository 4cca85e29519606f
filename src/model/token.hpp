#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "weir/time.hpp"

namespace weir::model {

// What an iterator or a paging token carries, so that the service keeps nothing for it.
struct Token {
  enum class Kind : std::uint64_t { iterator, shards, streams, consumers };

  Kind kind = Kind::iterator;
  Timestamp issued{};
  std::string stream;
  std::uint64_t stream_id = 0;
  std::uint64_t place = 0;   // A shard's index, or how far a listing has come.
  std::uint64_t detail = 0;  // An iterator's ordinal, or a listing's filter.
};

std::string seal(const Token& token);
// Refuses text that `seal` did not make for this kind, or made over five minutes ago.
Result<Token> unseal(std::string_view text, Token::Kind kind, Timestamp now);

}  // namespace weir::model
