#pragma once

#include <map>
#include <string>
#include <vector>

#include "admin/group_table.hpp"

namespace weir::admin {

// Holds leases as a worker would, so that one that starts meanwhile waits, and a frozen one is fenced out.
// It cannot be stopped half-way. What it still holds at destruction is released if the store allows.
class Takeover {
 public:
  // Takes the rows, provided that they are as given.
  Takeover(const GroupTable& table, const std::vector<Lease>& rows);
  Takeover(const Takeover&) = delete;
  Takeover& operator=(const Takeover&) = delete;
  ~Takeover();

  // Leaves these rows in place of the ones that were taken, and releases them. Parents must come first.
  void replace_with(const std::vector<Lease>& wanted);
  // Removes the whole group.
  void destroy();

 private:
  void hold(Lease row);
  void remove(const std::string& key);
  void release_all();
  void release_quietly() noexcept;

  store::BlockingStore store_;
  std::string worker_id_;
  std::map<std::string, Lease> held_;
};

}  // namespace weir::admin
