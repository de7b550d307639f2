#include "profile/symbols/elf/elfutils.hpp"

#include <dlfcn.h>

namespace perftally::profile {
namespace {

Elfutils bind_functions() {
  // dlsym also searches the libraries that libdw depends on: libelf, zlib and liblzma.
  void* handle = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return {};
  Elfutils library;
#define PERFTALLY_BIND(name) \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, #name));
#define PERFTALLY_REQUIRE(name) \
  PERFTALLY_BIND(name)          \
  if (library.name == nullptr) return {};
  PERFTALLY_ELFUTILS_FUNCTIONS(PERFTALLY_REQUIRE)
  PERFTALLY_BIND(lzma_stream_buffer_decode)
#undef PERFTALLY_REQUIRE
#undef PERFTALLY_BIND
  library.loaded = library.elf_version(EV_CURRENT) != EV_NONE;
  return library;
}

}  // namespace

const Elfutils& elfutils() {
  static const Elfutils library = bind_functions();
  return library;
}

}  // namespace perftally::profile
