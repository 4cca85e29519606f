#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "weir/lease_store.hpp"

namespace weir::store {

// A LeaseStore for code that may wait. Calls retry what can pass for some seconds, and then throw Error.
class BlockingStore {
 public:
  explicit BlockingStore(std::shared_ptr<LeaseStore> store, std::stop_token stop = {})
      : store_{std::move(store)}, stop_{std::move(stop)} {}

  std::string name() const { return store_->name(); }
  void open(const std::string& group, bool create) const;
  LeaseScan scan() const;
  std::optional<Lease> get(const std::string& key) const;
  // These return false if the condition does not hold, and not if an attempt of their own has landed.
  [[nodiscard]] bool write(const LeaseWrite& write) const;
  [[nodiscard]] bool remove(const std::string& key, const LeaseCondition& condition) const;
  // Removes the group with its leases.
  void destroy() const;

 private:
  std::shared_ptr<LeaseStore> store_;
  std::stop_token stop_;
};

}  // namespace weir::store
