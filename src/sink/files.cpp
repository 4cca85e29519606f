#include "sink/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "weir/error.hpp"

namespace weir::sink {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void throw_io(std::error_code error, std::string_view action, std::string_view path) {
  throw Error{ErrorCode::io, error.message(), {.resource = std::string{path}, .action = std::string{action}}};
}

}  // namespace

std::error_code write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd watched{.fd = file, .events = POLLOUT};
      poll(&watched, 1, -1);
    } else if (errno != EINTR) {
      return last_error();
    }
  }
  return {};
}

void throw_errno(std::string_view action, std::string_view path) { throw_io(last_error(), action, path); }

Descriptor open_file(const std::string& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (file < 0) throw_errno("open", path);
  return Descriptor{file};
}

void write_file(const Descriptor& file, std::string_view bytes, std::string_view path) {
  if (const std::error_code error = write_all(file.get(), bytes)) throw_io(error, "write", path);
}

void sync_file(const Descriptor& file, std::string_view path) {
  // EINVAL means a pipe or a device, which has nothing to sync.
  if (fsync(file.get()) != 0 && errno != EINVAL) throw_errno("sync", path);
}

}  // namespace weir::sink
