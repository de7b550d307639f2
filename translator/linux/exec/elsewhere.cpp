// The launcher on a machine that is not x86-64, where no program can be translated.

#include "translator/abi/launch.hpp"

namespace perftally::translator {

Verdict inspect(const char* /*path*/) {
  return {.kind = Verdict::untranslatable, .why = Escape::not_64_bit};
}

Verdict launch(const Settings& /*settings*/, const char* path, const char* const* /*arguments*/,
               const char* const* /*environment*/) {
  return inspect(path);
}

}  // namespace perftally::translator
