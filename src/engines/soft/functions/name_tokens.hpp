// Cuts the names of C++, Rust and Go functions into tokens, and spells them as their source may.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally::tool {

using Tokens = std::vector<std::string>;
using TokenSpan = std::span<const std::string>;

/// Words, "::", "->", operators' names such as "operator<<", and single marks. What two spellings
/// of a name may differ in is left out: spaces, a number's suffix, and the "::" in Rust's "f::<T>".
Tokens name_tokens(std::string_view name);
bool is_word(std::string_view token);
/// How many tokens the brackets at the start hold, themselves included. 0 if they are not closed.
std::size_t size_of_brackets(TokenSpan tokens);

/// For "<Type as Trait>::f", "m::<impl Trait for Type>::f" and their kin: "Type::f" first, and then
/// the other ways to write it. Empty for any other name.
std::vector<Tokens> rust_method_spellings(TokenSpan name);

/// "a/b.(*T).F" is "a/b.T.F", and so is the method expression "(*a/b.T).F".
std::string without_go_receiver_marks(std::string_view name);
/// With the package's name for its path, and a method also with no package at all.
std::vector<std::string> short_go_spellings(std::string_view name);

}  // namespace perftally::tool
