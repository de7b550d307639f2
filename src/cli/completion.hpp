// Works out shell completions from a command's flag table, for the scripts in
// packaging/completion/.
#pragma once

#include <span>
#include <string>

#include "cli/flags.hpp"

namespace perftally::tool {

/// `words` follow the command's name, and the last is being typed. The answer's first line is:
///   files, directories   the shell should complete a path itself;
///   command N            another command starts after N of the words;
///   words                each further line has a whole completion, a tab, and its description.
std::string complete_words(const Syntax& syntax, std::span<char*> words);

}  // namespace perftally::tool
