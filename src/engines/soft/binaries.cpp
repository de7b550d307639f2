#include "engines/soft/binaries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>

namespace perftally::soft {

#if defined(__x86_64__)

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "perftally_image_begin: .incbin \"" PERFTALLY_IMAGE
    "\"\n"
    "perftally_image_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const std::byte perftally_image_begin[];
extern "C" [[gnu::visibility("hidden")]] const std::byte perftally_image_end[];

std::span<const std::byte> image() { return {perftally_image_begin, perftally_image_end}; }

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
  dlerror();  // Clears the error, which the host program would otherwise find.
  return Error{Errc::unsupported, "the soft engine needs libZydis.so.4.0, which is not installed",
               "sudo apt-get install libzydis4.0"};
}

#else

std::span<const std::byte> image() { return {}; }

Result<std::string> decoder_path() {
  return Error{Errc::unsupported, "the soft engine is x86-64 only"};
}

#endif

}  // namespace perftally::soft
