// Matches a function name that the user typed against the symbols of C, C++, Rust and Go programs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/soft/functions/name_tokens.hpp"

namespace perftally::soft {

/// Whether `name` equals `symbol`, less any template arguments, ABI tags or unnamed namespaces.
bool is_called(std::string_view symbol, std::string_view name);

/// Whether the two are equal once their scopes, and the parameters of `name`, are ignored.
bool has_last_name_of(std::string_view symbol, std::string_view name);

/// A key that is the same for all instances of a template, and for all overloads.
std::string without_arguments(std::string_view symbol);

class FunctionPattern {
 public:
  /// A match is `shortened` if the name omits something that source code may omit, such as an
  /// enclosing namespace. Such a name can match several unrelated functions.
  enum class Match { none, shortened, full };

  explicit FunctionPattern(std::string_view name);

  /// A quick filter that rejects no true match. Demangling all symbols would be slow.
  [[nodiscard]] bool may_match(std::string_view mangled) const;
  [[nodiscard]] Match match(std::string_view mangled, bool in_go_program) const;

 private:
  struct Name {
    std::string text;
    Tokens tokens;
    std::string word;          ///< A word that also appears in the mangled form.
    bool is_absolute = false;  ///< It started with "::".
  };
  static Match match_one(const Name& name, std::string_view mangled, bool in_go_program);

  std::vector<Name> names_;  ///< Several if the user typed "a or b", for folded functions.
};

}  // namespace perftally::soft
