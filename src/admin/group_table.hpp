#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "group/rows.hpp"
#include "store/blocking_store.hpp"
#include "weir/group_admin.hpp"

// What the admin calls share. All of it blocks and throws Error.
namespace weir::admin {

struct GroupStream {
  std::string name;  // As calls must name it.
  StreamInfo info;
  group::StreamKeys keys;
  std::vector<Shard> shards;
};

// A group's rows as they stood when this was made.
class GroupTable {
 public:
  enum class IfMissing : bool { fail, empty };

  GroupTable(Client client, GroupTarget target, IfMissing if_missing, std::stop_token stop);

  const Client& client() const { return client_; }
  const GroupTarget& target() const { return target_; }
  std::string name() const { return target_.store->name(); }
  const std::vector<Lease>& rows() const { return rows_; }  // In the order of their keys.
  std::vector<Lease> rows_of(const group::StreamKeys& keys) const;
  // Whether it has rows, none says which group it belongs to, and the table is not named after the group.
  bool of_unknown_group() const;

  // The streams that were asked for, or else those that the rows name. It can be empty.
  std::vector<std::string> stream_names(std::stop_token stop) const;
  // Describes and lists each. Rows that were made for an earlier stream of the same name count as its rows.
  std::vector<GroupStream> load_streams(const std::vector<std::string>& names, std::stop_token stop) const;

  // Watches the held leases until each holder has been silent for its lease period.
  void refuse_live_workers(std::stop_token stop) const;
  // Refuses if the rows have changed since.
  void refuse_changes(std::stop_token stop) const;

 private:
  Client client_;
  GroupTarget target_;
  std::vector<Lease> rows_;
};

Error worker_has_run(const std::string& store_name);

// The stream that a row names, or "" for one of KCL's single-stream rows.
std::string stream_of(const Lease& row);
std::string position_text(const Lease& row);
// One for each row that is on either side.
void add_changes(GroupPlan& plan, const std::string& stream, const std::vector<Lease>& before,
                 const std::vector<Lease>& after);

}  // namespace weir::admin
