#include "admin/takeover.hpp"
#include "base/text.hpp"
#include "kinesis/stream_name.hpp"

namespace weir::admin {
namespace {

// A group that only polls may lack the permission, so a failure must not keep it from being deleted.
std::vector<std::string> remove_fan_out(const GroupTable& table, const std::vector<std::string>& streams) {
  const std::string& name = table.target().group;
  std::vector<std::string> warnings;
  for (const std::string& stream : streams) {
    try {
      if (!kinesis::is_dynamodb(stream)) table.client().deregister_consumer(stream, name);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::not_found) continue;
      warnings.push_back(cat("if stream ", stream, " has a fan-out consumer named ", name,
                             ", it is still registered and billed: ", error.what()));
    }
  }
  return warnings;
}

}  // namespace
}  // namespace weir::admin

weir::GroupPlan weir::plan_delete(const Client& client, GroupTarget target, std::stop_token stop) {
  using namespace admin;
  GroupTable table{client, std::move(target), GroupTable::IfMissing::fail, stop};
  const std::string group = table.target().group;
  if (table.of_unknown_group()) {
    throw Error{ErrorCode::conflict,
                cat("nothing shows that this table belongs to group ", group,
                    "; to delete it anyway, give the table's name as the group's"),
                {.resource = table.name()}};
  }
  table.refuse_live_workers(stop);

  GroupPlan plan{.summary = cat("Delete group ", group, " from ", table.name(),
                                ", with its positions and any ", "fan-out consumer named ", group, ".")};
  const auto streams = table.stream_names(stop);
  if (streams.empty())
    plan.warnings.emplace_back("the table names no stream; name it to remove a fan-out consumer");
  for (const Lease& row : table.rows()) add_changes(plan, stream_of(row), {row}, {});

  plan.apply = [table = std::move(table), streams](std::stop_token cancel) {
    table.refuse_changes(std::move(cancel));
    Takeover{table, table.rows()}.destroy();
    return remove_fan_out(table, streams);
  };
  return plan;
}
