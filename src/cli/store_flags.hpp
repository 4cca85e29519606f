#pragma once

#include <memory>
#include <string>

#include "cli/command.hpp"
#include "weir/client.hpp"
#include "weir/lease_store.hpp"

namespace weir::cli {

struct StoreFlags {
  std::string table;        // In DynamoDB. Empty means the group's name.
  std::string sqlite_path;  // If set, in place of DynamoDB.
};

void add_store_flags(Command& command, StoreFlags& flags, ClientOptions& aws);
std::shared_ptr<LeaseStore> open_store(const StoreFlags& flags, const Client& client);

}  // namespace weir::cli
