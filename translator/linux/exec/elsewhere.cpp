// The launcher on a machine that is not x86-64, where no program can be translated.

#include "translator/abi/launch.hpp"

namespace perftally::translator {

ExecCheck inspect(const char* /*path*/) {
  return {.kind = ExecCheck::untranslatable, .why = NativeReason::not_64_bit};
}

ExecCheck launch(const Settings& /*settings*/, const char* path, const char* const* /*arguments*/,
                 const char* const* /*environment*/) {
  return inspect(path);
}

}  // namespace perftally::translator
