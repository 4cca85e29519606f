#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "server/wire.hpp"
#include "weir/stream.hpp"

namespace weir::server {

// Decodes request bodies. It keeps its buffers, so a JSON put allocates nothing for each record.
class RequestReader {
 public:
  // These last until the next read.
  struct Body {
    const Json& members;                // Of a JSON put, only those beside its records.
    std::span<const PutEntry> entries;  // Of PutRecord and PutRecords.
  };

  // A body with this much spare capacity is parsed without a copy.
  static constexpr std::size_t padding = 64;

  RequestReader();
  ~RequestReader();

  // Throws the service's error for a malformed body.
  Body read(std::string_view operation, const std::string& body, Encoding encoding);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::server
