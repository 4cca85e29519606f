#include "model/token.hpp"

#include <cstring>
#include <functional>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/refusal.hpp"

namespace weir::model {
namespace {

constexpr auto token_lifetime = 5min;

struct Fixed {
  Token::Kind kind;
  std::int64_t issued;
  std::uint64_t stream_id;
  std::uint64_t place;
  std::uint64_t detail;
  std::uint64_t checksum;
};

std::string pack(const Token& token) {
  const Fixed fixed{
      token.kind, token.issued.time_since_epoch().count(), token.stream_id, token.place, token.detail, 0};
  std::string bytes =
      cat(std::string_view{reinterpret_cast<const char*>(&fixed), sizeof fixed}, token.stream);
  const std::uint64_t checksum = std::hash<std::string>{}(bytes);
  std::memcpy(bytes.data() + offsetof(Fixed, checksum), &checksum, sizeof checksum);
  return bytes;
}

std::optional<Token> unpack(const std::string& bytes) {
  Fixed fixed{};
  if (bytes.size() < sizeof fixed) return std::nullopt;
  std::memcpy(&fixed, bytes.data(), sizeof fixed);
  Token token{fixed.kind,
              Timestamp{std::chrono::milliseconds{fixed.issued}},
              bytes.substr(sizeof fixed),
              fixed.stream_id,
              fixed.place,
              fixed.detail};
  if (pack(token) != bytes) return std::nullopt;
  return token;
}

}  // namespace

std::string seal(const Token& token) { return to_base64(pack(token)); }

Result<Token> unseal(std::string_view text, Token::Kind kind, Timestamp now) {
  const bool iterator = kind == Token::Kind::iterator;
  auto token = unpack(from_base64(text).value_or(""));
  if (!token || token->kind != kind) {
    return refuse("InvalidArgument", iterator ? "Invalid ShardIterator." : "Invalid NextToken.");
  }
  if (now - token->issued > token_lifetime) {
    return refuse(iterator ? "ExpiredIterator" : "ExpiredNextToken",
                  cat(iterator ? "Iterator" : "NextToken", " expired. It was issued at ",
                      to_iso8601(token->issued), ", over 5 minutes before ", to_iso8601(now), "."));
  }
  return std::move(*token);
}

}  // namespace weir::model
