// The files and the generated code that the translator has met, with their symbols. The translator
// asks about each file before it runs any of it, so a file is opened while it is still there.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engines/soft/ledger/file.hpp"

namespace perftally::profile {
class FileImage;
}

namespace perftally::tool {

/// The function at a place. The texts live as long as the CodeModules.
struct PlaceName {
  std::string_view symbol;  ///< Mangled. Empty if there is none.
  std::string_view module;  ///< A file's name without its directory, "[vdso]" or "[JIT]".
  /// The same holds for the places up to here.
  translator::CodeLocation until = 0;
};

/// For one thread at a time.
class CodeModules {
 public:
  explicit CodeModules(const soft::LedgerFile& file);
  ~CodeModules();

  /// Is called with each file's index, before the program runs any of it.
  using Inspector = std::function<void(std::uint32_t, profile::FileImage&)>;
  void answer_questions(const Inspector& inspect);

  // Once the command has ended:

  PlaceName name_of(translator::CodeLocation place);
  /// Why code in the module may lack names. Empty if we know no reason.
  std::string why_nameless(std::uint32_t module);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace perftally::tool
