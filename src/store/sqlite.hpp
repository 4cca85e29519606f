#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace weir::store {

// A connection, for one thread at a time. Its calls throw Error; a locked file gives a retryable one.
class Sqlite {
 public:
  Sqlite(std::string path, bool create);

  // Runs one statement, which must be a literal, and returns the first column of each row.
  std::vector<std::string> run(std::string_view sql, std::initializer_list<std::string_view> parameters = {});
  // Holds the write lock around `work`, and undoes it all if it throws.
  void transaction(const std::function<void()>& work);

 private:
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepared(std::string_view sql);
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> database_;
  std::map<std::string_view, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace weir::store
