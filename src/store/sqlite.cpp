#include "store/sqlite.hpp"

#include <sqlite3.h>

#include <filesystem>
#include <system_error>

#include "base/text.hpp"
#include "weir/error.hpp"

namespace weir::store {
namespace {

constexpr int lock_wait_ms = 2000;

}  // namespace

void Sqlite::Close::operator()(sqlite3* database) const { sqlite3_close(database); }

void Sqlite::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Sqlite::Sqlite(std::string path, bool create) : path_{std::move(path)} {
  // Behind "./", names such as ":memory:" and "file:x" are plain files. An absolute path replaces it.
  const std::filesystem::path file = std::filesystem::path{"."} / path_;
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &database,
                                     SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0), nullptr);
  database_.reset(database);
  check(status);
  sqlite3_busy_timeout(database, lock_wait_ms);
}

std::vector<std::string> Sqlite::run(std::string_view sql,
                                     std::initializer_list<std::string_view> parameters) {
  sqlite3_stmt* statement = prepared(sql);
  int index = 0;
  for (const std::string_view text : parameters) {
    check(sqlite3_bind_text64(statement, ++index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
  }
  std::vector<std::string> rows;
  while (sqlite3_step(statement) == SQLITE_ROW) {
    const auto* text = static_cast<const char*>(sqlite3_column_blob(statement, 0));
    rows.emplace_back(text, text + sqlite3_column_bytes(statement, 0));
  }
  check(sqlite3_reset(statement));  // It repeats the error of the last step.
  return rows;
}

void Sqlite::transaction(const std::function<void()>& work) {
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr,
                 nullptr);  // Some errors have already done so.
    throw;
  }
}

sqlite3_stmt* Sqlite::prepared(std::string_view sql) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
    kept.reset(statement);
  }
  return kept.get();
}

void Sqlite::check(int status) const {
  const ErrorContext context{.resource = status == SQLITE_OK ? "" : path_};
  switch (status) {
    case SQLITE_OK:
      return;
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
      throw Error{ErrorCode::timeout, "another process keeps the file locked", context};
    case SQLITE_NOTADB:
      throw Error{ErrorCode::conflict, "this file is not a lease store; name another one", context};
    case SQLITE_CANTOPEN: {
      const std::string why = std::generic_category().message(sqlite3_system_errno(database_.get()));
      throw Error{ErrorCode::io, cat("cannot open the lease store: ", why), context};
    }
    default:
      throw Error{ErrorCode::io, sqlite3_errmsg(database_.get()), context};
  }
}

}  // namespace weir::store
