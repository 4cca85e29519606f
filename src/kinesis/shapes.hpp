#pragma once

#include <vector>

#include "base/json.hpp"
#include "weir/position.hpp"
#include "weir/stream.hpp"

// Converts between the services' JSON shapes and weir's types.
namespace weir::kinesis {

// A listing's shards or a page's children, of either service.
Result<std::vector<Shard>> read_shards(const Json& list);
Result<StreamInfo> read_stream_summary(const Json& summary);
Result<StreamInfo> read_dynamodb_stream(const Json& description);
Result<StreamConsumer> read_consumer(const Json& description);

// Adds a position to a request. The calls differ in what they name its type and its sequence number.
Result<void> write_position(Json& request, const Position& position, std::string_view type_name,
                            std::string_view sequence_name);

}  // namespace weir::kinesis
