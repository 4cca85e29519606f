#include "sink/destination.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/random.hpp"
#include "base/text.hpp"
#include "sink/files.hpp"
#include "weir/s3.hpp"

namespace weir::sink {
namespace {

namespace fs = std::filesystem;

// A hidden file that is removed at the end of its scope. The name is this attempt's alone, so a worker that
// wakes from a freeze can never link a file that another is still writing.
class Draft {
 public:
  Draft(const fs::path& directory, std::string_view range_id)
      : path_{directory / cat(prefix(range_id), random_seed())},
        file_{open_file(path_, O_WRONLY | O_CREAT | O_EXCL)} {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  static std::string prefix(std::string_view range_id) { return cat(".draft-", range_id, "-"); }

  void publish(const std::vector<std::string>& pieces, const fs::path& target) {
    write_whole_file(file_, pieces, target.native());
    sync_file(file_, target.native());
    // Unlike rename, link never replaces a file.
    if (link(path_.c_str(), target.c_str()) != 0 && errno != EEXIST) throw_errno("link", target.native());
  }

 private:
  fs::path path_;
  Descriptor file_;
};

void sync_directory(const fs::path& path) {
  sync_file(open_file(path, O_RDONLY | O_DIRECTORY), path.native());
}

void create_durably(const fs::path& path) {
  if (access(path.c_str(), F_OK) == 0) return;
  if (path.has_relative_path()) create_durably(path.parent_path());
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) throw_errno("create directory", path.native());
  sync_directory(path.parent_path());
}

class Directory final : public Destination {
 public:
  explicit Directory(const std::string& path) : path_{fs::absolute(path)} {}

  void check(std::stop_token) override {
    create_durably(path_);
    if (access((path_ / ".").c_str(), W_OK | X_OK) != 0) throw_errno("write", path_.native());
  }

  void publish(const std::vector<File>& files, std::string_view range_id, std::stop_token stop) override {
    create_durably(path_);
    for (const File& file : files) {
      if (stop.stop_requested()) throw Error{ErrorCode::cancelled, "stopped", {.resource = path_}};
      if (!exists(file.name, stop)) Draft{path_, range_id}.publish(file.pieces, path_ / file.name);
    }
    sync_directory(path_);
  }

  bool exists(const std::string& name, std::stop_token) override {
    return access((path_ / name).c_str(), F_OK) == 0;
  }

  void clean_up(std::string_view range_id) override {
    const std::string prefix = Draft::prefix(range_id);
    std::error_code error;  // A draft that stays is only litter.
    for (fs::directory_iterator entry{path_, error}; entry != fs::directory_iterator{};
         entry.increment(error)) {
      if (entry->path().filename().native().starts_with(prefix)) unlink(entry->path().c_str());
    }
  }

 private:
  fs::path path_;
};

class Bucket final : public Destination {
 public:
  Bucket(const Client& client, const std::string& url) : s3_{client}, prefix_{S3Location::parse(url)} {}

  void check(std::stop_token stop) override {
    try {
      if (s3_.bucket_exists(prefix_.bucket, stop)) return;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::access_denied) return;  // Writing needs no right to list.
      throw;
    }
    throw Error{ErrorCode::not_found,
                "the bucket does not exist; create it, or check its name",
                {.resource = prefix_.url()}};
  }

  void publish(const std::vector<File>& files, std::string_view, std::stop_token stop) override {
    for (const File& file : files) {
      try {
        s3_.put(prefix_ / file.name, joined(file.pieces), {.create_only = true}, stop);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::condition_failed) throw;
      }
    }
  }

  bool exists(const std::string& name, std::stop_token stop) override {
    try {
      return s3_.exists(prefix_ / name, stop);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::access_denied)
        return false;  // How S3 says it without the right to list.
      throw;
    }
  }

  void clean_up(std::string_view) override {}  // A put leaves nothing until it is whole.

 private:
  static std::string joined(const std::vector<std::string>& pieces) {
    std::size_t size = 0;
    for (const std::string& piece : pieces) size += piece.size();
    std::string bytes;
    bytes.reserve(size);
    for (const std::string& piece : pieces) bytes += piece;
    return bytes;
  }

  S3 s3_;
  S3Location prefix_;
};

}  // namespace

std::unique_ptr<Destination> make_destination(const Client& client, const std::string& place) {
  if (place.starts_with("s3://")) return std::make_unique<Bucket>(client, place);
  if (place.empty() || place.contains("://") || place.starts_with("s3:"))
    throw Error{ErrorCode::invalid_argument,
                cat("'", place, "' is neither a directory nor s3://BUCKET/PREFIX")};
  return std::make_unique<Directory>(place);
}

}  // namespace weir::sink
