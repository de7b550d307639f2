#include "engines/soft/image.hpp"

#ifdef PERFTALLY_IMAGE
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "perftally_image_begin: .incbin \"" PERFTALLY_IMAGE
    "\"\n"
    "perftally_image_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const std::byte perftally_image_begin[];
extern "C" [[gnu::visibility("hidden")]] const std::byte perftally_image_end[];
#endif

namespace perftally::soft {

std::span<const std::byte> image() {
#ifdef PERFTALLY_IMAGE
  return {perftally_image_begin, perftally_image_end};
#else
  return {};
#endif
}

}  // namespace perftally::soft
