#include "perfdata/reading/decompressor.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <zstd.h>

#include "base/text.hpp"
#include "perfdata/limits.hpp"

namespace perftally::perfdata {
namespace {

/// libzstd is loaded on first use, so that it does not slow the start of other commands.
struct Libzstd {
  void* handle = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL);
  bool complete = handle != nullptr;

  template <class Function>
  Function* find(const char* name) {
    void* address = complete ? dlsym(handle, name) : nullptr;
    complete = address != nullptr;
    return reinterpret_cast<Function*>(address);
  }

// NOLINTBEGIN(*-macro-parentheses)
#define PERFTALLY_FIND(name) \
  decltype(&::ZSTD_##name) name = find<decltype(::ZSTD_##name)>("ZSTD_" #name)
  // NOLINTEND(*-macro-parentheses)
  PERFTALLY_FIND(createDCtx);
  PERFTALLY_FIND(freeDCtx);
  PERFTALLY_FIND(DCtx_setParameter);
  PERFTALLY_FIND(decompress);
  PERFTALLY_FIND(decompressStream);
  PERFTALLY_FIND(isError);
  PERFTALLY_FIND(getErrorName);
#undef PERFTALLY_FIND
};

const Libzstd& zstd() {
  static const Libzstd library;
  return library;
}

}  // namespace

std::optional<std::size_t> decompress_zstd(std::string_view frames, std::span<char> into) {
  if (!zstd().complete) return {};
  return zstd().decompress(into.data(), into.size(), frames.data(), frames.size());
}

void Decompressor::Free::operator()(ZSTD_DCtx_s* context) const { zstd().freeDCtx(context); }

Result<void> Decompressor::feed(std::string_view chunk, FilePosition position) {
  if (!context_) {
    if (!zstd().complete) {
      return Error{Errc::unsupported,
                   fmt::format("{} is compressed, and libzstd is missing", *position.file),
                   "install libzstd 1.4 or later (Debian: libzstd1)"};
    }
    context_.reset(zstd().createDCtx());
    if (!context_) return Error{Errc::resources, "there is no memory for decompressing"};
    zstd().DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, limits::zstd_window_log);
  }
  chunk_ = chunk;
  place_ = position;
  compressed_ += chunk.size();
  return {};
}

Result<std::size_t> Decompressor::decompress(std::span<char> into) {
  ZSTD_outBuffer output{into.data(), into.size(), 0};
  // Stop when there is nothing to do: zstd reports an error after many calls without progress.
  while (output.pos == 0 && (!chunk_.empty() || output_was_full_)) {
    ZSTD_inBuffer input{chunk_.data(), chunk_.size(), 0};
    const std::size_t status = zstd().decompressStream(context_.get(), &output, &input);
    if (zstd().isError(status) != 0) {
      return damaged(place_, "zstd says: " + lowercase(zstd().getErrorName(status)));
    }
    chunk_.remove_prefix(input.pos);
    output_was_full_ = output.pos == output.size;
  }
  decompressed_ += output.pos;
  if (decompressed_ > limits::expansion_allowance + compressed_ * limits::expansion) {
    return beyond_limit(place_, limits::expansion, "bytes of records for each compressed byte");
  }
  return output.pos;
}

}  // namespace perftally::perfdata
