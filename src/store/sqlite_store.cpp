#include <algorithm>
#include <filesystem>
#include <mutex>

#include "base/text.hpp"
#include "base/wait.hpp"
#include "store/item.hpp"
#include "store/own_store.hpp"
#include "store/reply.hpp"
#include "store/serial_thread.hpp"
#include "store/sqlite.hpp"
#include "weir/lease_store.hpp"

namespace weir::store {
namespace {

// The application id is "weir" in ASCII. The user version is that of the schema.
constexpr std::string_view schema[] = {
    "CREATE TABLE groups (name TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE leases (group_name TEXT, lease_key TEXT, item TEXT NOT NULL,"
    " PRIMARY KEY (group_name, lease_key)) WITHOUT ROWID",
    "PRAGMA application_id = 2003134834",
    "PRAGMA user_version = 1",
};

struct Change {
  LeaseWrite write;
  bool removes = false;
  std::stop_token stop;
  LeaseStore::Done done;
};

// The item with the written attributes replaced, so that those of a later release survive.
Json updated(const Json& stored, const LeaseWrite& write) {
  const Json fresh = to_item(write.lease);
  Json::Object item = stored.members();
  for (const std::string_view name : attributes_of(write.fields)) {
    std::erase_if(item, [&](const Json::Member& member) { return member.first == name; });
    if (!fresh[name].is_null()) item.emplace_back(name, fresh[name]);
  }
  return item;
}

// One group's rows in one file. Only the store's thread calls it, and it throws Error.
class GroupFile {
 public:
  explicit GroupFile(std::string path) : path_{std::move(path)} {}

  void open(const std::string& group, bool create) {
    database_.reset();
    group_ = group;
    if (path_.empty()) refuse(ErrorCode::invalid_argument, "the SQLite store needs a file name");
    if (std::error_code ignored; !create && !std::filesystem::exists(path_, ignored)) refuse_missing();
    Sqlite database{path_, create};
    if (is_blank(database)) {
      if (!create) refuse_missing();
      create_schema(database);
    }
    // A checkpoint that was confirmed must outlast a power cut, or a file sink could repeat a range.
    database.run("PRAGMA synchronous = FULL");
    if (database.run("SELECT 1 FROM groups WHERE name = ?", {group_}).empty()) {
      if (!create) refuse_missing();
      database.run("INSERT OR IGNORE INTO groups VALUES (?)", {group_});
    }
    database_ = std::move(database);
  }

  LeaseScan scan() {
    LeaseScan all;
    for (const std::string& text : database().run("SELECT item FROM leases WHERE group_name = ?", {group_})) {
      if (auto lease = to_lease(parse(text))) all.leases.push_back(std::move(*lease));
    }
    return all;
  }

  std::optional<Lease> get(const std::string& key) { return to_lease(find(key)); }

  // One transaction, so that many leases cost one sync of the disk.
  std::vector<Result<void>> apply(const std::vector<Change>& changes) {
    std::vector<Result<void>> outcomes;
    database().transaction([&] {
      for (const Change& change : changes) outcomes.push_back(apply(change));
    });
    return outcomes;
  }

  void destroy() {
    database().transaction([&] {
      database().run("DELETE FROM leases WHERE group_name = ?", {group_});
      database().run("DELETE FROM groups WHERE name = ?", {group_});
    });
  }

 private:
  [[noreturn]] void refuse(ErrorCode code, std::string_view cause) const {
    throw Error{code, cause, {.resource = path_}};
  }

  [[noreturn]] void refuse_missing() const {
    refuse(ErrorCode::not_found, cat("there is no group \"", group_, "\" in this file"));
  }

  // Refuses a file that is neither blank nor ours. One statement, as a peer may be creating the schema.
  bool is_blank(Sqlite& database) const {
    const std::string mark = database.run(
        "SELECT iif(EXISTS (SELECT 1 FROM sqlite_schema), application_id || ' ' || user_version, 'blank')"
        " FROM pragma_application_id, pragma_user_version")[0];
    if (mark == "blank" || mark == "2003134834 1") return mark == "blank";
    refuse(ErrorCode::conflict, mark.starts_with("2003134834 ")
                                    ? "a later release of weir wrote this lease store; upgrade to use it"
                                    : "this database is not a lease store; name another file");
  }

  void create_schema(Sqlite& database) const {
    use_write_ahead_log(database);
    database.transaction([&] {
      if (!is_blank(database)) return;
      for (const std::string_view statement : schema) database.run(statement);
    });
  }

  // Scans then never wait for a writer. SQLite fails this switch at once, without waiting, if a peer is at
  // it.
  static void use_write_ahead_log(Sqlite& database) {
    for (int tries_left = 50;; --tries_left) {
      try {
        database.run("PRAGMA journal_mode = WAL");
        return;
      } catch (const Error& error) {
        if (!error.retryable() || tries_left == 0) throw;
        sleep_for(20ms, {});
      }
    }
  }

  Sqlite& database() {
    if (!database_) refuse(ErrorCode::closed, "the lease store is not open");
    return *database_;
  }

  Json parse(const std::string& text) const {
    auto item = Json::parse(text);
    if (!item) refuse(ErrorCode::bad_data, cat("a lease is damaged: ", item.error().cause()));
    return std::move(*item);
  }

  std::optional<Lease> to_lease(const Json& item) const {
    auto lease = from_item(item);
    if (!lease) refuse(ErrorCode::bad_data, lease.error().cause());
    return std::move(*lease);
  }

  Json find(const std::string& key) {
    const auto rows =
        database().run("SELECT item FROM leases WHERE group_name = ? AND lease_key = ?", {group_, key});
    return rows.empty() ? Json{} : parse(rows[0]);
  }

  Result<void> apply(const Change& change) {
    if (change.stop.stop_requested()) return fail(ErrorCode::cancelled, "stopped", {.resource = path_});
    const LeaseWrite& write = change.write;
    const std::string& key = write.lease.key;
    const Json stored = find(key);
    const auto row = to_lease(stored);
    if (write.condition ? !row || !write.condition->holds_for(*row) : !stored.is_null()) {
      return fail(ErrorCode::condition_failed, cat("lease ", key, " is not as expected"),
                  {.resource = path_});
    }
    if (change.removes) {
      database().run("DELETE FROM leases WHERE group_name = ? AND lease_key = ?", {group_, key});
    } else {
      const Json item = write.condition ? updated(stored, write) : to_item(write.lease);
      database().run("REPLACE INTO leases VALUES (?, ?, ?)", {group_, key, item.dump()});
    }
    return {};
  }

  std::string path_;
  std::string group_;
  std::optional<Sqlite> database_;
};

template <class Work>
auto attempt(Work work) -> Result<decltype(work())> {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return {};
    } else {
      return work();
    }
  } catch (const Error& error) {
    return std::unexpected{error};
  }
}

class SqliteStore final : public OwnStore {
 public:
  explicit SqliteStore(std::string path)
      : name_{cat("sqlite:", path)}, shared_{std::make_shared<Shared>(std::move(path))} {}

  std::string name() const override { return name_; }

  void open(const std::string& group, bool create, std::stop_token stop, Done done) override {
    run(std::move(stop), std::move(done), [group, create](GroupFile& file) { file.open(group, create); });
  }

  void scan(std::stop_token stop, Scanned done) override {
    run(std::move(stop), std::move(done), [](GroupFile& file) { return file.scan(); });
  }

  void get(const std::string& key, std::stop_token stop, Found done) override {
    run(std::move(stop), std::move(done), [key](GroupFile& file) { return file.get(key); });
  }

  void write(LeaseWrite write, std::stop_token stop, Done done) override {
    enqueue({std::move(write), false, std::move(stop), std::move(done)});
  }

  void remove(const std::string& key, LeaseCondition condition, std::stop_token stop, Done done) override {
    enqueue({{{.key = key}, std::move(condition), {}}, true, std::move(stop), std::move(done)});
  }

  void destroy(std::stop_token stop, Done done) override {
    run(std::move(stop), std::move(done), [](GroupFile& file) { file.destroy(); });
  }

 private:
  // Tasks hold this, because they can outlive the store.
  struct Shared {
    explicit Shared(std::string path) : file{std::move(path)} {}

    void flush() {
      std::unique_lock lock{mutex};
      const std::vector<Change> changes = std::exchange(waiting, {});
      lock.unlock();
      const auto outcomes = attempt([&] { return file.apply(changes); });
      for (std::size_t i = 0; i < changes.size(); ++i) {
        reply(changes[i].done, outcomes.and_then([&](const auto& each) { return each[i]; }));
      }
    }

    GroupFile file;
    std::mutex mutex;
    std::vector<Change> waiting;
  };

  template <class Reply, class Work>
  void run(std::stop_token stop, Reply done, Work work) {
    thread_.post([shared = shared_, stop = std::move(stop), done = std::move(done), work = std::move(work)] {
      reply(done, attempt([&] {
              if (stop.stop_requested()) throw Error{ErrorCode::cancelled, "stopped"};
              return work(shared->file);
            }));
    });
  }

  void enqueue(Change change) {
    const std::scoped_lock lock{shared_->mutex};
    if (shared_->waiting.empty()) thread_.post([shared = shared_] { shared->flush(); });
    shared_->waiting.push_back(std::move(change));
  }

  std::string name_;
  std::shared_ptr<Shared> shared_;
  SerialThread thread_;
};

}  // namespace
}  // namespace weir::store

std::shared_ptr<weir::LeaseStore> weir::sqlite_store(std::string path) {
  return std::make_shared<store::SqliteStore>(std::move(path));
}
