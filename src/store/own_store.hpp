#pragma once

#include "weir/lease_store.hpp"

namespace weir::store {

// The library's own stores keep more than rows for a group: a table, or an entry in a file.
class OwnStore : public LeaseStore {
 public:
  // Removes all of that, with the leases.
  virtual void destroy(std::stop_token, Done) = 0;
};

}  // namespace weir::store
