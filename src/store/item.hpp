#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/result.hpp"
#include "weir/lease_store.hpp"

// A lease as a DynamoDB item in KCL's layout. SQLite stores the same item as text.
namespace weir::store {

inline constexpr std::string_view key_attribute = "leaseKey";

Json string_value(std::string_view text);
Json number_value(std::int64_t number);

Json to_item(const Lease& lease);

// Empty for an item that is not a lease, such as KCL 3's leader and metrics rows. An error for a damaged
// lease.
Result<std::optional<Lease>> from_item(const Json& item);

// The attributes that a write of these fields sets or removes.
std::vector<std::string_view> attributes_of(LeaseFields fields);

}  // namespace weir::store
