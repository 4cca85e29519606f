#include "store/table.hpp"

#include "base/text.hpp"
#include "base/wait.hpp"

namespace weir::store {
namespace {

std::string describe_key(const Json& table, const std::string& name) {
  for (const Json& attribute : table["AttributeDefinitions"].items()) {
    const std::string& type = attribute["AttributeType"].text();
    if (attribute["AttributeName"].text() == name && type != "S") return cat(name, " (", type, ")");
  }
  return name;
}

std::string describe_keys(const Json& table) {
  std::string hash;
  std::string range;
  for (const Json& key : table["KeySchema"].items()) {
    (key["KeyType"].text() == "HASH" ? hash : range) = describe_key(table, key["AttributeName"].text());
  }
  return range.empty() ? hash : cat(hash, " + ", range);
}

}  // namespace

void Table::call(std::string operation, Json request, std::stop_token stop, Callback<Json> done) const {
  request.set("TableName", name_);
  runtime_->send(
      {.service = aws::Service::dynamodb,
       .operation = std::move(operation),
       .resource = name_,
       .body = request.dump(),
       .retry = attempts_ == Attempts::until_deadline},
      std::move(stop), [done = std::move(done)](Result<aws::Response> response) mutable {
        done(response.and_then([](const aws::Response& reply) { return Json::parse(reply.body); }));
      });
}

Result<Json> Table::call_and_wait(std::string operation, Json request, std::stop_token stop) const {
  return wait_for<Json>(
      [&](Callback<Json> done) { call(std::move(operation), std::move(request), stop, std::move(done)); });
}

Result<std::optional<Table::Description>> Table::describe(std::stop_token stop) const {
  const auto reply = call_and_wait("DescribeTable", {}, std::move(stop));
  if (!reply && reply.error().context().service_code == "ResourceNotFound") return std::nullopt;
  if (!reply) return std::unexpected{reply.error()};
  const Json& table = (*reply)["Table"];
  return Description{table["TableStatus"].text(), describe_keys(table)};
}

void Table::scan(PageVisitor on_page, std::stop_token stop, Callback<void> done, Json after_key) const {
  Json request = Json::object({{"ConsistentRead", true}, {"ReturnConsumedCapacity", "TOTAL"}});
  if (!after_key.is_null()) request.set("ExclusiveStartKey", std::move(after_key));
  call(
      "Scan", std::move(request), stop,
      [table = *this, on_page = std::move(on_page), stop, done = std::move(done)](Result<Json> page) mutable {
        const Result<void> seen = page.and_then(on_page);
        if (!seen || (*page)["LastEvaluatedKey"].members().empty()) return done(seen);
        table.scan(std::move(on_page), stop, std::move(done), (*page)["LastEvaluatedKey"]);
      });
}

}  // namespace weir::store
