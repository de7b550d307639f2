// Finds the symbols of the files and JIT code that a translated program runs. The translator
// reports each file before it runs any of it, so the tool can open the file before it is deleted.
#pragma once

#include <functional>
#include <memory>

#include "engines/soft/ledger/file.hpp"

namespace perftally::profile {
class FileImage;
}

namespace perftally::soft {

/// The function at a code location. The strings live as long as the CodeModules.
struct PlaceName {
  std::string_view symbol;  ///< Mangled. Empty if there is none.
  std::string_view module;  ///< A file's name without its directory, "[vdso]" or "[JIT]".
  /// The function is the same from the location asked about up to, but not including, this one.
  translator::CodeLocation until = 0;
};

/// Not thread-safe.
class CodeModules {
 public:
  explicit CodeModules(const LedgerFile& file);
  ~CodeModules();

  /// Called with each file's module index, before the program runs any of the file.
  using Inspector = std::function<void(std::uint32_t, profile::FileImage&)>;
  /// Opens each newly reported file, and then wakes the translated processes that wait for that.
  void answer_questions(const Inspector& inspect);

  // Call the next two only after the command has ended.

  PlaceName name_of(translator::CodeLocation place);
  /// A note on why code in the module may lack names. Empty if no reason is known.
  std::string why_nameless(std::uint32_t module);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace perftally::soft
