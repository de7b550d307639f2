#include "engines/soft/functions/function_finder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "profile/symbols/demangle.hpp"
#include "profile/symbols/elf/file_image.hpp"

namespace perftally::soft {
namespace {

using translator::LocationSet;

/// A cold part is only entered by a jump from its own function, and an ifunc resolver only runs at
/// start-up.
bool is_never_an_entry(std::string_view symbol) {
  return symbol.ends_with(".cold") || symbol.find(".cold.") != std::string_view::npos ||
         symbol.ends_with(".resolver");
}

translator::CodeLocation place_in(std::uint32_t module, std::uint64_t position) {
  return translator::CodeLocation{module} << translator::position_bits | position;
}

bool is_go_runtime(const profile::Definition& function) {
  return function.name.starts_with("runtime.goexit");
}

void suggest(std::set<std::string>& names, const std::string& name) {
  if (names.size() < 3) names.insert(name);
}

std::string did_you_mean(const std::set<std::string>& names) {
  return "did you mean " + join(std::vector(names.begin(), names.end()), " or ") + "?";
}

}  // namespace

/// The best matches in one file. A shortened match is ignored once a full match has been found.
std::vector<profile::Definition> FunctionFinder::matches(
    const std::vector<profile::Definition>& functions, bool is_go) {
  using Match = FunctionPattern::Match;
  std::map<Match, std::vector<profile::Definition>> found;
  for (const profile::Definition& function : functions) {
    if (!pattern_.may_match(function.name) || (!is_go && is_never_an_entry(function.name)))
      continue;
    if (const Match match = pattern_.match(function.name, is_go); match != Match::none) {
      found[match].push_back(function);
      continue;
    }
    const std::string plain = profile::demangle(function.name);
    if (has_last_name_of(plain, name_)) suggest(same_last_name_, plain);
    if (plain.find(name_) != std::string::npos) suggest(containing_name_, plain);
  }
  if (found.empty()) return {};
  const auto& [match, best] = *found.rbegin();
  if (match == Match::shortened && found_ != 0 && !is_shortened_) return {};
  is_shortened_ = is_shortened_ || match == Match::shortened;
  for (const profile::Definition& function : best) {
    const std::string plain = profile::demangle(function.name);
    matched_.try_emplace(without_arguments(plain), plain);
  }
  return best;
}

void FunctionFinder::search(std::uint32_t module, profile::FileImage& image) {
  const std::vector<profile::Definition> functions = image.definitions();
  const bool is_go = std::ranges::any_of(functions, is_go_runtime);
  std::vector<std::uint64_t> starts;
  bool has_ifunc = false;
  for (const profile::Definition& function : matches(functions, is_go)) {
    has_ifunc = has_ifunc || function.is_ifunc;
    if (function.is_ifunc || ++found_ > LocationSet::most) continue;
    starts.push_back(function.position);
    file_.ledger().symbols.starts.add(place_in(module, function.position));
  }
  // With target_clones, the clones match the name too, so `starts` is not empty.
  if (has_ifunc && starts.empty()) is_chosen_at_load_ = true;
  if (!starts.empty() && is_go) is_in_go_ = true;
  if (!starts.empty() && !image.name().starts_with("ld-")) found_outside_loader_ = true;
  if (!is_go && !name_.ends_with("@plt")) {
    note_folded_functions(image, starts);
    for (const std::uint64_t start : starts)
      has_debug_info_ = has_debug_info_ && !image.source(start, false).empty();
    watch_inlined_copies(module, image, starts);
  }
  // Prefer to blame the program: system libraries are stripped too, but seldom hold the function.
  const bool is_library = image.name().find(".so") != std::string::npos;
  if (image.problem() != profile::SymbolProblem::none && (stripped_file_.empty() || !is_library))
    stripped_file_ = image.path();
}

void FunctionFinder::note_folded_functions(profile::FileImage& image,
                                           std::span<const std::uint64_t> starts) {
  for (const std::uint64_t start : std::set(starts.begin(), starts.end())) {
    for (const std::string_view symbol : image.folded_at(start)) {
      if (pattern_.match(symbol, false) != FunctionPattern::Match::none) continue;
      const std::scoped_lock lock{folded_mutex_};
      folded_.push_back(profile::demangle_with_parameters(symbol));
    }
  }
}

void FunctionFinder::watch_inlined_copies(std::uint32_t module, profile::FileImage& image,
                                          std::span<const std::uint64_t> starts) {
  using Match = FunctionPattern::Match;
  const Match least = is_shortened_ ? Match::shortened : Match::full;
  const auto is_wanted = [&](std::string_view symbol) {
    return pattern_.match(symbol, false) >= least;
  };
  translator::SymbolQueries& entries = file_.ledger().symbols;
  for (const std::uint64_t position : image.inlined_copies(starts, is_wanted)) {
    if (++inlined_copies_ > LocationSet::most) {
      entries.reached_inlined = true;  // With so many copies, assume that one runs.
    } else {
      entries.inlined.add(place_in(module, position));
    }
  }
}

Result<void> FunctionFinder::check(int exit_status) const {
  const auto refuse = [this](std::string_view cause, std::string fix) {
    return Error{Errc::not_found, fmt::format("--only-in: '{}' {}", name_, cause), std::move(fix)};
  };
  if (found_ > LocationSet::most)
    return refuse("names too many functions", "give the template's arguments too");
  if (is_shortened_ && matched_.size() > 1) {
    std::set<std::string> names;
    for (const auto& [key, name] : matched_) suggest(names, name);
    return refuse("stands for several functions", did_you_mean(names));
  }
  // Ignore matches in the dynamic loader, which has its own `strlen` and the like.
  if (is_chosen_at_load_ && (!found_outside_loader_ || file_.ledger().symbols.calls == 0)) {
    return refuse("stands for one of several functions, chosen at start-up",
                  fmt::format("write {}@plt, or the name that --by function shows", name_));
  }
  if (found_ != 0) return {};
  if (inlined_copies_ != 0)
    return refuse("was inlined into all of its callers", "mark it noinline");
  if (file_.ledger().symbols.ran_unsearched) {
    return refuse(
        "was not found, but some code ran from a file that could not be read, as in a "
        "sandbox without /proc",
        "run perftally inside the sandbox");
  }
  std::string fix = "take a name from --by function; one that was inlined needs noinline";
  if (!stripped_file_.empty()) fix += fmt::format(", and {} has no symbol table", stripped_file_);
  if (!containing_name_.empty()) fix += "; or " + did_you_mean(containing_name_);
  if (!same_last_name_.empty()) fix = did_you_mean(same_last_name_);
  std::string cause = "is no function of the command or its libraries";
  if (exit_status != 0)
    cause += fmt::format(", as far as it got before it ended with status {}", exit_status);
  return refuse(cause, std::move(fix));
}

std::string FunctionFinder::loss() const {
  const translator::SymbolQueries& entries = file_.ledger().symbols;
  if (const std::scoped_lock lock{folded_mutex_}; !folded_.empty()) {
    return fmt::format(
        "'{}' shares its code with {}, and their calls are not counted apart; fix: build without "
        "identical code folding (--icf=none, -fno-ipa-icf), or with -g if that is only an alias or "
        "a wrapper",
        name_, profile::any_of_names(folded_));
  }
  if (entries.reached_inlined) {
    return fmt::format("an inlined copy of '{}' ran, and is not counted; fix: mark it noinline",
                       name_);
  }
  if (entries.ran_unsearched) {
    return fmt::format(
        "some code ran from a file that could not be found, as in a chroot, so calls of '{}' there "
        "are not counted; fix: run perftally inside the sandbox",
        name_);
  }
  if (!is_in_go_ && entries.was_suspended) {
    return fmt::format(
        "a call of '{}' was suspended, as a coroutine is, and its rest was not counted; fix: name "
        "a function that does not yield, or use --by function alone",
        name_);
  }
  if (!is_in_go_ && entries.handed_off) {
    return fmt::format(
        "'{}' may share its work with threads or processes that also work outside it, so some is "
        "not counted or is not its own; fix: name a function that those run, or use --by function "
        "alone",
        name_);
  }
  if (!is_in_go_ || entries.calls == 0) return "";
  return "Go moves a call to another stack or thread at any time, and its rest is then not "
         "counted; fix: use --by function alone";
}

std::vector<Note> FunctionFinder::notes() const {
  std::vector<Note> notes;
  if (is_chosen_at_load_) {
    notes.emplace_back(
        fmt::format("a library's '{0}', which is chosen at start-up, was not counted; fix: {0}@plt",
                    name_),
        NoteKind::uncounted_work);
  } else if (file_.ledger().symbols.calls == 0) {
    notes.emplace_back(
        fmt::format("'{}' was never called; if its calls were inlined, fix: mark it noinline",
                    name_),
        NoteKind::never_called);
  }
  if (file_.ledger().symbols.started_others)
    notes.emplace_back("threads and programs that the function started are counted with it",
                       NoteKind::started_others);
  return notes;
}

}  // namespace perftally::soft
