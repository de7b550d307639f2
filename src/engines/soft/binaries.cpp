#include "engines/soft/binaries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>

namespace perftally::soft {

#if defined(__x86_64__)

Result<std::string> decoder_path() {
  // Asking the dynamic loader means loading the library, which a launch should not pay for.
  if (access(PERFTALLY_ZYDIS, R_OK) == 0) return std::string{PERFTALLY_ZYDIS};

  std::string path;
  if (void* library = dlopen("libZydis.so.4.0", RTLD_LAZY | RTLD_LOCAL)) {
    const link_map* loaded = nullptr;
    std::error_code ignored;  // LD_LIBRARY_PATH may be relative.
    if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0)
      path = std::filesystem::absolute(loaded->l_name, ignored);
    dlclose(library);
  }
  if (!path.empty()) return path;
  dlerror();  // Or the program would find our error there.
  return Error{Errc::unsupported, "the soft engine needs libZydis.so.4.0, which is not installed",
               "sudo apt-get install libzydis4.0"};
}

#else

Result<std::string> decoder_path() {
  return Error{Errc::unsupported, "the soft engine is x86-64 only"};
}

#endif

}  // namespace perftally::soft
