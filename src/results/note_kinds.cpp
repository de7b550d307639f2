#include "results/note_kinds.hpp"

#include <algorithm>
#include <array>

namespace perftally::tool {
namespace {

/// In the order of NoteKind.
constexpr std::array<std::string_view, 6> note_kind_names{"general",          "uncounted_work",
                                                          "never_called",     "started_others",
                                                          "repeatable_setup", "random_not_fixed"};

// The texts below are what released versions wrote. They must not follow changes to our messages.

NoteKind kind_of_old_note(std::string_view text) {
  const auto has = [&](std::string_view words) { return text.find(words) != text.npos; };
  if (text.starts_with("--repeatable fixed") || text.starts_with("--repeatable did not"))
    return NoteKind::repeatable_setup;
  if (text.starts_with("--repeatable: random")) return NoteKind::random_not_fixed;
  if (text.starts_with('\'') && has("' was never called;")) return NoteKind::never_called;
  if (text == "threads and programs that the function started are counted with it")
    return NoteKind::started_others;
  return has("not counted") && !has("kernel mode") ? NoteKind::uncounted_work : NoteKind::general;
}

void upgrade_rows(std::vector<SavedRow>& rows, bool partial) {
  for (SavedRow& row : rows) {
    row.counting_off = row.count.reason() == "not counted: counting was off";
    if (!partial || !row.count.value()) continue;
    row.count = with_flags(row.count, Flag::partial);
    row.lacks_only_ranks = false;
  }
}

}  // namespace

std::string_view name_of(NoteKind kind) {
  return note_kind_names.at(static_cast<std::size_t>(kind));
}

NoteKind note_kind_named(std::string_view name) {
  const auto* found = std::ranges::find(note_kind_names, name);
  return found != note_kind_names.end() ? static_cast<NoteKind>(found - note_kind_names.begin())
                                        : NoteKind::general;
}

void upgrade_untyped_notes(SavedResult& result) {
  bool left_running = false;
  bool lost_regions = false;
  const auto upgrade = [&](Note& note) {
    const auto has = [&](std::string_view words) { return note.text.find(words) != words.npos; };
    note.kind = kind_of_old_note(note.text);
    left_running |= has("still ran when the command ended, and the rest of its work");
    lost_regions |= has("some named regions are missing");
    if (has("--timeout ended the command")) result.controls["cut_short"] = "--timeout";
  };
  for (Note& note : result.notes) upgrade(note);
  for (SourceNote& shared : result.source_notes) upgrade(shared.note);

  upgrade_rows(result.total, left_running);
  upgrade_rows(result.parts, left_running);
  for (SavedRegion& region : result.regions) {
    upgrade_rows(region.counts, left_running || lost_regions);
    upgrade_rows(region.exclusive, left_running || lost_regions);
  }
}

}  // namespace perftally::tool
