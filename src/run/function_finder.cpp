#include "run/function_finder.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include "base/text.hpp"
#include "engines/soft/atlas_reader.hpp"
#include "profile/symbols/demangle.hpp"
#include "profile/symbols/user_images.hpp"
#include "run/function_match.hpp"

namespace perftally::run {
namespace {

using translator::Entries;

/// A part of the name that its mangled form holds too. Demangling all symbols would be slow.
std::string_view first_word(std::string_view name) {
  for (const std::string_view abbreviated : {"std::", "(anonymous namespace)::", "operator"}) {
    if (name.starts_with(abbreviated)) return "";
  }
  return name.substr(0, name.find_first_of(":<>[(.@ "));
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

std::string never_called_note(std::string_view function) {
  return fmt::format("'{}' was never called; if its calls were inlined, fix: mark it noinline",
                     function);
}

void FunctionFinder::answer_questions() {
  Entries& entries = file_.ledger().entries;
  if (entries.questions == questions_seen_) return;
  questions_seen_ = entries.questions;
  for (std::uint32_t module = 0; module < translator::Atlas::most_modules; ++module) {
    if (entries.modules[module] != Entries::asked) continue;
    search(module);
    entries.modules[module] = Entries::answered;
    ++entries.answers;
    syscall(SYS_futex, &entries.answers, FUTEX_WAKE, INT_MAX);
  }
}

void FunctionFinder::search(std::uint32_t module) {
  const auto code = soft::read_module(file_, module);
  if (!code || code->pid != 0) return;
  const perfdata::Recording here;
  profile::UserImages images{here, ""};
  profile::Image* image = images.region_of({.start = UINT64_MAX, .path = code->path}).file.image;
  if (image == nullptr) return;
  const std::string_view word = first_word(name_);
  const auto& functions = image->definitions();
  const bool is_go = std::ranges::any_of(functions, is_go_runtime);
  for (const profile::Definition& function : functions) {
    // A function's cold part is reached by a jump from within it.
    if (function.name.find(word) == std::string::npos || function.name.ends_with(".cold")) continue;
    const std::string plain = profile::demangle(function.name);
    if (!is_called(function.name, name_) && !is_called(plain, name_) &&
        (is_go || !is_copy_of(function.name, name_))) {
      if (has_last_name_of(plain, name_)) suggest(namesakes_, plain);
      if (plain.find(name_) != std::string::npos) suggest(near_ones_, plain);
    } else if (function.chooses) {
      is_chosen_at_load_ = true;
    } else if (++found_ <= Entries::most) {
      if (is_go) is_in_go_ = true;
      if (code->path.find("/ld-") == std::string::npos) found_outside_loader_ = true;
      file_.ledger().entries.add(translator::Place{module} << translator::position_bits |
                                 function.position);
    }
  }
  // The system's libraries are stripped too, and seldom the ones that are meant.
  const bool is_library = code->path.find(".so") != std::string::npos;
  if (image->problem() != profile::Problem::none && (stripped_.empty() || !is_library))
    stripped_ = code->path;
}

Result<void> FunctionFinder::check(int exit_status) const {
  const auto refuse = [this](std::string_view cause, std::string fix) {
    return Error{Errc::not_found, fmt::format("--only-in: '{}' {}", name_, cause), std::move(fix)};
  };
  if (found_ > Entries::most)
    return refuse("names too many functions", "give the template's arguments too");
  // The dynamic loader has a `strlen` of its own, for one, which nobody means.
  if (is_chosen_at_load_ && !(found_outside_loader_ && file_.ledger().entries.entered)) {
    return refuse("stands for one of several functions, chosen at start-up",
                  fmt::format("write {}@plt, or the name that --by function shows", name_));
  }
  if (found_ != 0) return {};
  std::string fix = "take a name from --by function; one that was inlined needs noinline";
  if (!stripped_.empty()) fix += fmt::format(", and {} has no symbol table", stripped_);
  if (!near_ones_.empty()) fix += "; or " + did_you_mean(near_ones_);
  if (!namesakes_.empty()) fix = did_you_mean(namesakes_);
  std::string cause = "is no function of the command or its libraries";
  if (exit_status != 0)
    cause += fmt::format(", as far as it got before it ended with status {}", exit_status);
  return refuse(cause, std::move(fix));
}

std::string FunctionFinder::loss() const {
  if (!is_in_go_ && file_.ledger().entries.handed_off) {
    return fmt::format(
        "'{}' may share its work with threads or processes that also work outside it; fix: name a "
        "function that those run, or use --by function alone",
        name_);
  }
  if (!is_in_go_ || !file_.ledger().entries.entered) return "";
  return "Go moves a call to another stack or thread at any time, and --only-in then loses it; "
         "fix: use --by function alone";
}

std::string FunctionFinder::note() const {
  if (is_chosen_at_load_) {
    return fmt::format(
        "a library's '{0}', which is chosen at start-up, was not counted; fix: {0}@plt", name_);
  }
  return file_.ledger().entries.entered ? "" : never_called_note(name_);
}

}  // namespace perftally::run
