#include <algorithm>
#include <cctype>
#include <mutex>

#include "base/backoff.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "store/item.hpp"
#include "store/own_store.hpp"
#include "store/reply.hpp"
#include "store/serial_thread.hpp"
#include "store/table.hpp"
#include "weir/client.hpp"
#include "weir/lease_store.hpp"

namespace weir::store {
namespace {

constexpr Duration table_wait_limit = 5min;
constexpr double bytes_per_read_unit = 4096;

Json key_of(const std::string& key) {
  return Json::object({{std::string{key_attribute}, string_value(key)}});
}

// A conditional request on one row. Names and values go in placeholders, never in the expressions.
class RowRequest {
 public:
  RowRequest(const std::string& key, const LeaseCondition& condition) {
    // UpdateItem would otherwise create the row.
    std::string test = cat("attribute_exists(", name(key_attribute), ")");
    test += equal_or_absent("leaseOwner", condition.owner);
    test += equal_or_absent("checkpointOwner", condition.checkpoint_owner);
    if (condition.counter) test += cat(" AND ", equals("leaseCounter", number_value(*condition.counter)));
    request_.set("Key", key_of(key)).set("ConditionExpression", std::move(test));
  }

  void update(const Lease& lease, LeaseFields fields) {
    const Json item = to_item(lease);
    std::string set;
    std::string remove;
    for (const std::string_view attribute : attributes_of(fields)) {
      if (item[attribute].is_null()) {
        remove += cat(remove.empty() ? " REMOVE " : ", ", name(attribute));
      } else {
        set += cat(set.empty() ? " SET " : ", ", equals(attribute, item[attribute]));
      }
    }
    if (!fields.empty()) request_.set("UpdateExpression", cat(set, remove).substr(1));
  }

  Json finish() && {
    request_.set("ExpressionAttributeNames", std::move(names_));
    if (!values_.is_null()) request_.set("ExpressionAttributeValues", std::move(values_));
    return std::move(request_);
  }

 private:
  std::string name(std::string_view attribute) {
    std::string placeholder = cat("#", attribute);
    names_.set(placeholder, attribute);
    return placeholder;
  }

  std::string equals(std::string_view attribute, Json value) {
    const std::string placeholder = cat(":v", values_.members().size());
    values_.set(placeholder, std::move(value));
    return cat(name(attribute), " = ", placeholder);
  }

  std::string equal_or_absent(std::string_view attribute, const std::string& text) {
    if (text.empty()) return cat(" AND attribute_not_exists(", name(attribute), ")");
    return cat(" AND ", equals(attribute, string_value(text)));
  }

  Json request_;
  Json names_;
  Json values_;
};

Result<std::optional<Lease>> read_row(const Json& item, const std::string& table) {
  return from_item(item).transform_error(
      [&](const Error& error) { return Error{error.code(), error.cause(), {.resource = table}}; });
}

struct Rows {
  LeaseScan scan;
  bool has_unknown_rows = false;  // Neither leases nor KCL 3's own.

  Result<void> add_page(const Json& page, const std::string& table) {
    for (const Json& item : page["Items"].items()) {
      auto lease = read_row(item, table);
      if (!lease) return std::unexpected{lease.error()};
      const bool typed = !item["entityType"].is_null();
      scan.kcl3 = scan.kcl3 || typed || !item["throughputKBps"].is_null();
      if (*lease) {
        scan.leases.push_back(std::move(**lease));
      } else if (item[key_attribute]["S"].text() != "Leader") {
        has_unknown_rows = has_unknown_rows || !typed;
      } else if (item["isReleased"].is_null()) {
        scan.kcl_leader = {item["ownerName"]["S"].text(), item["recordVersionNumber"]["S"].text()};
      }
    }
    const double units = page["ConsumedCapacity"]["CapacityUnits"].number().value_or(1);
    scan.billed_bytes += static_cast<std::size_t>(units * bytes_per_read_unit);
    return {};
  }
};

void scan_rows(const Table& table, std::stop_token stop, Callback<Rows> done) {
  auto rows = std::make_shared<Rows>();
  table.scan([rows, name = table.name()](const Json& page) { return rows->add_page(page, name); },
             std::move(stop),
             [rows, done = std::move(done)](Result<void> ended) mutable {
               done(ended.transform([&] { return std::move(*rows); }));
             });
}

std::unexpected<Error> refuse(ErrorCode code, const Table& table, std::string_view cause) {
  return fail(code, cause, {.resource = table.name()});
}

Result<void> check_name(const Table& table) {
  const std::string& name = table.name();
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (name.starts_with("arn:")) return {};
  if (name.size() >= 3 && name.size() <= 255 && std::ranges::all_of(name, allowed)) return {};
  return refuse(ErrorCode::invalid_argument, table,
                "a DynamoDB table's name has 3 to 255 letters, digits, '_', '-' or '.'; rename the group, or "
                "give its table another name");
}

Result<void> create_table(const Table& table, std::stop_token stop) {
  const Json key = Json::object({{"AttributeName", key_attribute}, {"KeyType", "HASH"}});
  const Json type = Json::object({{"AttributeName", key_attribute}, {"AttributeType", "S"}});
  Json request = Json::object({{"BillingMode", "PAY_PER_REQUEST"}});
  request.set("KeySchema", Json::Array{key}).set("AttributeDefinitions", Json::Array{type});
  const auto created = table.call_and_wait("CreateTable", std::move(request), std::move(stop));
  if (created || created.error().context().service_code == "ResourceInUse") return {};  // A peer was first.
  return std::unexpected{created.error()};
}

// One look at the table, which starts its creation if need be. True once it can be used.
Result<bool> advance_table(const Table& table, bool create, std::stop_token stop) {
  const auto found = table.describe(stop);
  if (!found) return std::unexpected{found.error()};
  const bool going = *found && (*found)->status == "DELETING";
  if (!create && (!*found || going))
    return refuse(ErrorCode::not_found, table, "there is no such lease table");
  if (going) return false;
  if (!*found) return create_table(table, stop).transform([] { return false; });

  const auto& [status, keys] = **found;
  if (keys != key_attribute) {
    return refuse(ErrorCode::conflict, table,
                  cat("this is not a lease table: its key is ", keys, ", not ", key_attribute,
                      "; name another table, and if this one holds another client's positions, import them"));
  }
  if (status == "ACTIVE" || status == "UPDATING") return true;
  if (status == "CREATING") return false;
  return refuse(ErrorCode::conflict, table, cat("the table cannot be used while it is ", status));
}

Result<void> wait_for_table(const Table& table, bool create, std::stop_token stop) {
  const Instant deadline = std::chrono::steady_clock::now() + table_wait_limit;
  Backoff pause{100ms, 1s};
  while (std::chrono::steady_clock::now() < deadline) {
    const auto ready = advance_table(table, create, stop);
    if (!ready || *ready) return ready.transform([](bool) {});
    if (!sleep_for(pause.next(random_seed()), stop)) return refuse(ErrorCode::cancelled, table, "stopped");
  }
  return refuse(ErrorCode::timeout, table, cat("the table is not active after ", to_text(table_wait_limit)));
}

Result<void> check_rows(const Table& table, const std::string& group, std::stop_token stop) {
  const auto rows = wait_for<Rows>([&](Callback<Rows> done) { scan_rows(table, stop, std::move(done)); });
  if (!rows) return std::unexpected{rows.error()};
  if (rows->has_unknown_rows && rows->scan.leases.empty()) {
    return refuse(ErrorCode::conflict, table, "this is not a lease table: none of its rows is a lease");
  }
  for (const Lease& lease : rows->scan.leases) {
    if (lease.group.empty() || lease.group == group) continue;
    return refuse(ErrorCode::conflict, table,
                  cat("the table belongs to group \"", lease.group, "\", not to \"", group,
                      "\"; each group needs a table of its own"));
  }
  return {};
}

class DynamoDbStore final : public OwnStore {
 public:
  DynamoDbStore(std::shared_ptr<aws::Runtime> runtime, std::string table)
      : runtime_{std::move(runtime)}, table_name_{std::move(table)} {}
  DynamoDbStore(const DynamoDbStore&) = delete;
  DynamoDbStore& operator=(const DynamoDbStore&) = delete;
  ~DynamoDbStore() override { closing_.request_stop(); }

  std::string name() const override { return cat("dynamodb:", table().name()); }

  void open(const std::string& group, bool create, std::stop_token stop, Done done) override {
    if (const std::scoped_lock lock{mutex_}; table_name_.empty()) table_name_ = group;
    opener_.post(
        [table = table(), group, create, stop, closing = closing_.get_token(), done = std::move(done)] {
          std::stop_source either;
          const std::stop_callback on_stop{stop, [&] { either.request_stop(); }};
          const std::stop_callback on_close{closing, [&] { either.request_stop(); }};
          reply(done, check_name(table)
                          .and_then([&] { return wait_for_table(table, create, either.get_token()); })
                          .and_then([&] { return check_rows(table, group, either.get_token()); }));
        });
  }

  void scan(std::stop_token stop, Scanned done) override {
    scan_rows(table(), std::move(stop), [done = std::move(done)](Result<Rows> rows) {
      reply(done, std::move(rows).transform([](Rows all) { return std::move(all.scan); }));
    });
  }

  void get(const std::string& key, std::stop_token stop, Found done) override {
    table().call("GetItem", Json::object({{"Key", key_of(key)}, {"ConsistentRead", true}}), std::move(stop),
                 [done = std::move(done), name = table().name()](Result<Json> found) {
                   reply(done,
                         found.and_then([&](const Json& body) { return read_row(body["Item"], name); }));
                 });
  }

  void write(LeaseWrite write, std::stop_token stop, Done done) override {
    if (!write.condition) {
      send("PutItem",
           Json::object({{"Item", to_item(write.lease)},
                         {"ConditionExpression", cat("attribute_not_exists(", key_attribute, ")")}}),
           std::move(stop), std::move(done));
      return;
    }
    RowRequest request{write.lease.key, *write.condition};
    request.update(write.lease, write.fields);
    send("UpdateItem", std::move(request).finish(), std::move(stop), std::move(done));
  }

  void remove(const std::string& key, LeaseCondition condition, std::stop_token stop, Done done) override {
    send("DeleteItem", RowRequest{key, condition}.finish(), std::move(stop), std::move(done));
  }

  void destroy(std::stop_token stop, Done done) override {
    send("DeleteTable", {}, std::move(stop), std::move(done));
  }

 private:
  Table table() const {
    const std::scoped_lock lock{mutex_};
    return {runtime_, table_name_, Table::Attempts::one};
  }

  void send(std::string operation, Json request, std::stop_token stop, Done done) const {
    table().call(std::move(operation), std::move(request), std::move(stop),
                 [done = std::move(done)](const Result<Json>& result) { reply(done, result); });
  }

  std::shared_ptr<aws::Runtime> runtime_;
  mutable std::mutex mutex_;
  std::string table_name_;
  std::stop_source closing_;
  SerialThread opener_;  // Opening waits for the table, which an I/O thread must not do.
};

}  // namespace
}  // namespace weir::store

std::shared_ptr<weir::LeaseStore> weir::dynamodb_store(const Client& client, std::string table) {
  return std::make_shared<store::DynamoDbStore>(client.runtime(), std::move(table));
}
