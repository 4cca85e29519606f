// Sums the amounts in a stream for each partition key, counting each exactly once even if it is killed.
// The totals and the reader's snapshot are committed in one SQLite transaction.
//
//   exact_totals STREAM DATABASE
#include <sqlite3.h>

#include <initializer_list>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "weir/reader.hpp"

namespace {

class Database {
 public:
  explicit Database(const char* path) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path, &opened);
    connection_.reset(opened);
    require(status == SQLITE_OK);
    sqlite3_busy_timeout(opened, 10'000);
  }

  // Returns the first value of the first row, if there is one.
  std::optional<std::string> run(const char* sql, std::initializer_list<std::string_view> values = {}) {
    sqlite3_stmt* statement = nullptr;
    require(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr) == SQLITE_OK);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner{statement, sqlite3_finalize};
    int index = 0;
    for (const std::string_view value : values) {
      sqlite3_bind_text(statement, ++index, value.empty() ? "" : value.data(), static_cast<int>(value.size()),
                        nullptr);
    }
    const int status = sqlite3_step(statement);
    require(status == SQLITE_ROW || status == SQLITE_DONE);
    if (status == SQLITE_DONE) return std::nullopt;
    return reinterpret_cast<const char*>(sqlite3_column_text(statement, 0));
  }

 private:
  void require(bool succeeded) const {
    if (!succeeded) throw std::runtime_error{sqlite3_errmsg(connection_.get())};
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

void sum(const std::string& stream, Database& database) {
  database.run("CREATE TABLE IF NOT EXISTS totals (key TEXT PRIMARY KEY, amount INTEGER)");
  database.run("CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, snapshot TEXT)");

  weir::ReaderOptions options{.streams = {stream},
                              .reading = {.until_now = true, .batch = {.max_records = 100}}};
  if (const auto stored = database.run("SELECT snapshot FROM progress"))
    options.restore = weir::Snapshot::parse(*stored);
  weir::Reader reader{weir::Client{}, options};

  while (auto batch = reader.next()) {
    database.run("BEGIN IMMEDIATE");
    for (const weir::Record& record : *batch) {
      database.run(
          "INSERT INTO totals VALUES (?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
          {record.partition_key(), record.data()});
    }
    // A Reader stores nothing, so this only moves the snapshot. If the commit fails, the program must stop.
    batch->ack();
    database.run("REPLACE INTO progress VALUES (1, ?)", {reader.snapshot().serialize()});
    database.run("COMMIT");
    std::cout << "added " << batch->size() << " records from " << batch->shard_id() << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error{"usage: exact_totals STREAM DATABASE"};
  Database database{argv[2]};
  sum(argv[1], database);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
