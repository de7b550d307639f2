// Works out shell completions from a command's flag table, for the scripts in
// packaging/completion/.
#pragma once

#include <span>
#include <string>

#include "cli/flags.hpp"

namespace perftally::tool {

/// `words` follow the command's name, and the last is being typed. The answer's first line is
///   files, directories   the shell knows them;
///   command N            another command starts after N of the words;
///   words                a line follows for each: the whole word, a tab, and what it means.
std::string complete_words(const Syntax& syntax, std::span<char*> words);

}  // namespace perftally::tool
