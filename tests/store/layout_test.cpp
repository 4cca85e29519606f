// What each store keeps, and what it refuses to touch.
#include <gtest/gtest.h>

#include <future>

#include "store/blocking_store.hpp"
#include "store/fixtures.hpp"
#include "store/sqlite.hpp"

namespace weir::test {
namespace {

using store::BlockingStore;

void release(const BlockingStore& store, const Lease& row) {
  Lease released = row;
  released.owner.clear();
  ++released.counter;
  ASSERT_TRUE(store.write(LeaseWrite::change(row, released)));
}

TEST(DynamoDbStore, ReadsKclsSingleTableAndLeavesWhatItDoesNotKnow) {
  const Dynalite dynamodb;
  dynamodb.create("billing", {"leaseKey"});
  dynamodb.put("billing", full_item);
  dynamodb.put("billing", R"({"leaseKey": {"S": "note"}})");
  const BlockingStore store{dynamodb_store(dynamodb.client)};
  store.open("billing", true);
  EXPECT_FALSE(store.scan().kcl3);

  dynamodb.put("billing", R"({"leaseKey": {"S": "w1"}, "entityType": {"S": "WORKER_METRIC_STATS"}})");
  dynamodb.put("billing", R"({"leaseKey": {"S": "Leader"}, "entityType": {"S": "LEADER"},
                              "ownerName": {"S": "w1"}, "recordVersionNumber": {"S": "v7"}})");
  const LeaseScan scan = store.scan();
  EXPECT_EQ(scan.leases, std::vector{full_lease()});
  EXPECT_TRUE(scan.kcl3);
  EXPECT_EQ(scan.kcl_leader.value().worker, "w1");
  EXPECT_EQ(scan.kcl_leader.value().version, "v7");
  EXPECT_GT(scan.billed_bytes, 0U);
  EXPECT_EQ(store.get("Leader"), std::nullopt);

  release(store, full_lease());
  const Json items = dynamodb.items("billing");
  EXPECT_EQ(items.items().size(), 4U);
  EXPECT_TRUE(items.dump().contains(R"("custom":{"L":[{"N":"1"}]})"));
  EXPECT_FALSE(items.dump().contains("leaseOwner"));
}

TEST(DynamoDbStore, RefusesOtherTablesBeforeWriting) {
  struct Case {
    std::string table;
    std::vector<std::string> keys;
    std::string_view item;
    std::string_view message;
  };
  const Dynalite dynamodb;
  for (const Case& each : std::vector<Case>{
           {"customers", {"id"}, R"({"id": {"S": "1"}})", "its key is id,"},
           {"ranged", {"leaseKey", "n"}, R"({"leaseKey": {"S": "1"}, "n": {"S": "1"}})", "leaseKey + n"},
           {"locks", {"leaseKey"}, R"({"leaseKey": {"S": "door"}})", "none of its rows is a lease"},
           {"other",
            {"leaseKey"},
            R"({"leaseKey": {"S": "shardId-0"}, "checkpoint": {"S": "1"}})",
            "leaseCounter"},
           {"numeric",
            {"leaseKey"},
            R"({"leaseKey": {"S": "shardId-0"}, "leaseCounter": {"N": "1"}, "checkpoint": {"N": "1"}})",
            "its checkpoint"},
           {"billing", {"leaseKey"}, full_item, "belongs to group \"billing\""}}) {
    dynamodb.create(each.table, each.keys);
    dynamodb.put(each.table, each.item);
    const Json before = dynamodb.items(each.table);
    const Error error =
        error_of([&] { BlockingStore{dynamodb_store(dynamodb.client, each.table)}.open("audit", true); });
    EXPECT_TRUE(error.cause().contains(each.message)) << error.what();
    EXPECT_EQ(error.resource(), each.table);
    EXPECT_EQ(dynamodb.items(each.table), before);
  }
  EXPECT_EQ(error_of([&] { BlockingStore{dynamodb_store(dynamodb.client)}.open("g", true); }).code(),
            ErrorCode::invalid_argument);
}

TEST(SqliteStore, OpensTheFirstSchemaAndKeepsUnknownAttributes) {
  const TempDirectory directory;
  const std::string path = directory.path() / "leases.db";
  store::Sqlite file{path, true};
  file.run("PRAGMA application_id = 2003134834");
  file.run("PRAGMA user_version = 1");
  file.run("CREATE TABLE groups (name TEXT PRIMARY KEY) WITHOUT ROWID");
  file.run(
      "CREATE TABLE leases (group_name TEXT, lease_key TEXT, item TEXT NOT NULL,"
      " PRIMARY KEY (group_name, lease_key)) WITHOUT ROWID");
  file.run("INSERT INTO groups VALUES ('billing')");
  file.run("INSERT INTO leases VALUES ('billing', ?, ?)", {full_lease().key, full_item});

  const BlockingStore store{sqlite_store(path)};
  store.open("billing", false);
  EXPECT_EQ(store.scan().leases, std::vector{full_lease()});
  release(store, full_lease());
  EXPECT_TRUE(file.run("SELECT item FROM leases").at(0).contains("custom"));

  file.run("PRAGMA user_version = 2");
  EXPECT_TRUE(error_of([&] { store.open("billing", true); }).cause().contains("later release"));
}

TEST(SqliteStore, RefusesOtherFilesAndLeavesThemAsTheyWere) {
  const TempDirectory directory;
  const std::string database = directory.path() / "app.db";
  store::Sqlite{database, true}.run("CREATE TABLE customers (id)");
  for (const std::string& path : {database, directory.write("notes.txt", std::string(200, 'x'))}) {
    const std::string before = read_file(path);
    EXPECT_EQ(error_of([&] { BlockingStore{sqlite_store(path)}.open("g", true); }).code(),
              ErrorCode::conflict);
    EXPECT_EQ(read_file(path), before);
  }
  const Error error =
      error_of([&] { BlockingStore{sqlite_store(directory.path() / "no/x.db")}.open("g", true); });
  EXPECT_TRUE(error.cause().contains("No such file or directory")) << error.what();
}

TEST(SqliteStore, ScansGoOnAndWritesFailRetryablyWhileAPeerHoldsTheLock) {
  const TempDirectory directory;
  const std::string path = directory.path() / "leases.db";
  const auto store = sqlite_store(path);
  BlockingStore{store}.open("billing", true);
  store::Sqlite{path, false}.transaction([&] {
    EXPECT_TRUE(BlockingStore{store}.scan().leases.empty());
    std::promise<std::optional<Error>> outcome;
    store->write(LeaseWrite::create(full_lease()), {}, [&](const auto& error) { outcome.set_value(error); });
    EXPECT_TRUE(outcome.get_future().get().value().retryable());
  });
  EXPECT_TRUE(BlockingStore{store}.write(LeaseWrite::create(full_lease())));
}

}  // namespace
}  // namespace weir::test
