#include "codec/compression.hpp"

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>
#include <new>
#include <span>

#include "base/text.hpp"
#include "codec/lz_utf8.hpp"

namespace weir {
namespace {

using Written = std::expected<std::size_t, RecordFault>;
constexpr std::unexpected malformed{RecordFault::bad_compression};
constexpr std::unexpected too_large{RecordFault::too_large};

constexpr std::string_view names[] = {"none", "zstd", "gzip", "lz-utf8"};
constexpr int gzip_level = 6;

// Contexts are costly to make, so each thread keeps its own.
template <auto create, auto destroy, auto... arguments>
auto* context() {
  using Context = std::remove_pointer_t<decltype(create(arguments...))>;
  thread_local const std::unique_ptr<Context, decltype(destroy)> held{create(arguments...), destroy};
  if (!held) throw std::bad_alloc{};
  return held.get();
}

// Lets `write` fill up to `room` more bytes, which are not cleared first. It must not throw.
template <class Write>
Written append_with(std::string& out, std::size_t room, Write write) {
  const std::size_t start = out.size();
  Written written;
  out.resize_and_overwrite(start + room, [&](char* bytes, std::size_t) {
    written = write(std::span{bytes + start, room});
    return start + written.value_or(0);
  });
  return written;
}

Written unzstd(ZSTD_DCtx* zstd, std::string_view data, std::span<char> out) {
  const std::size_t size = ZSTD_decompressDCtx(zstd, out.data(), out.size(), data.data(), data.size());
  if (ZSTD_isError(size) == 0) return data.empty() ? Written{malformed} : size;
  return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? too_large : malformed;
}

// Firehose joins gzip members end to end.
Written gunzip(libdeflate_decompressor* gzip, std::string_view data, std::span<char> out) {
  std::size_t size = 0;
  do {
    std::size_t read = 0;
    std::size_t written = 0;
    const auto status = libdeflate_gzip_decompress_ex(gzip, data.data(), data.size(), out.data() + size,
                                                      out.size() - size, &read, &written);
    if (status != LIBDEFLATE_SUCCESS) return status == LIBDEFLATE_INSUFFICIENT_SPACE ? too_large : malformed;
    data.remove_prefix(read);
    size += written;
  } while (!data.empty());
  return size;
}

Written decompress_within(Compression compression, std::string_view data, std::size_t room,
                          std::string& out) {
  if (compression == Compression::zstd) {
    auto* zstd = context<ZSTD_createDCtx, ZSTD_freeDCtx>();
    return append_with(out, room, [&](std::span<char> space) { return unzstd(zstd, data, space); });
  }
  if (compression == Compression::gzip) {
    auto* gzip = context<libdeflate_alloc_decompressor, libdeflate_free_decompressor>();
    return append_with(out, room, [&](std::span<char> space) { return gunzip(gzip, data, space); });
  }
  if (compression == Compression::lz_utf8) {
    return append_with(out, room, [&](std::span<char> space) { return lz_utf8::decompress(data, space); });
  }
  if (data.size() > room) return too_large;
  out += data;
  return data.size();
}

}  // namespace

std::string_view to_string(Compression compression) { return names[static_cast<std::size_t>(compression)]; }

std::optional<Compression> parse_compression(std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == std::end(names)) return std::nullopt;
  return static_cast<Compression>(found - std::begin(names));
}

Result<void> append_compressed(Compression compression, std::string_view payload, std::string& out) {
  Written written;
  if (compression == Compression::zstd) {
    auto* zstd = context<ZSTD_createCCtx, ZSTD_freeCCtx>();
    written = append_with(out, ZSTD_compressBound(payload.size()), [&](std::span<char> space) {
      const std::size_t size = ZSTD_compressCCtx(zstd, space.data(), space.size(), payload.data(),
                                                 payload.size(), ZSTD_CLEVEL_DEFAULT);
      return ZSTD_isError(size) == 0 ? Written{size} : malformed;
    });
  } else if (compression == Compression::gzip) {
    auto* gzip = context<libdeflate_alloc_compressor, libdeflate_free_compressor, gzip_level>();
    written =
        append_with(out, libdeflate_gzip_compress_bound(gzip, payload.size()), [&](std::span<char> space) {
          return libdeflate_gzip_compress(gzip, payload.data(), payload.size(), space.data(), space.size());
        });
  } else if (compression == Compression::lz_utf8) {
    if (!is_utf8(payload))
      return fail(ErrorCode::invalid_argument, "lz-utf8 carries only UTF-8 text; use zstd or gzip");
    lz_utf8::append_compressed(payload, out);
  } else {
    out += payload;
  }
  if (!written) throw std::bad_alloc{};  // With room for the worst case, nothing else can fail.
  return {};
}

// Sizes stated in the data are not trusted. The room grows by steps, so the work is linear in the real size.
RecordFault append_decompressed(Compression compression, std::string_view data, std::size_t max_bytes,
                                std::string& out) {
  for (std::size_t room = 8 * data.size() + 1024;; room *= 4) {
    const Written written = decompress_within(compression, data, std::min(room, max_bytes), out);
    if (written) return RecordFault::none;
    if (written.error() != RecordFault::too_large || room >= max_bytes) return written.error();
  }
}

std::string compress(Compression compression, std::string_view payload) {
  std::string out;
  value_or_throw(append_compressed(compression, payload, out));
  return out;
}

std::string decompress(Compression compression, std::string_view data, std::size_t max_bytes) {
  std::string out;
  const RecordFault fault = append_decompressed(compression, data, max_bytes, out);
  if (fault == RecordFault::too_large) {
    throw Error{ErrorCode::limit_exceeded, cat("the payload unpacks to more than ", max_bytes, " bytes")};
  }
  if (fault != RecordFault::none) {
    throw Error{ErrorCode::bad_data, cat("the payload is not valid ", to_string(compression), " data")};
  }
  return out;
}

}  // namespace weir
