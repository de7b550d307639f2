// The kinds of notes survive saving, and files of earlier releases get them from their texts.

#include "results/note_kinds.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

namespace perftally::tool {
namespace {

using nlohmann::json;

Result<SavedResult> load_with(const json& keys) {
  json file = json::parse(R"({"format": 1, "elapsed_ns": 1,
    "counts": [{"event": "a", "value": 1, "status": "exact"},
               {"event": "b", "status": "unavailable", "reason": "not counted: counting was off"}],
    "regions": [{"name": "r", "calls": 1,
                 "counts": [{"event": "a", "value": 1, "status": "exact"}]}]})");
  file.update(keys);
  return parse_saved_result("file", file.dump());
}

SavedResult old_file_with(const char* note) { return load_with({{"notes", {note}}}).value(); }

TEST(NoteKinds, SurviveSaving) {
  RunResult result;
  for (int kind = 0; kind <= static_cast<int>(NoteKind::random_not_fixed); ++kind)
    result.note({"--timeout ended the command", static_cast<NoteKind>(kind)});
  result.total.counts = {{std::make_shared<const EventLabel>(EventLabel{"a"}), unavailable("any")}};
  result.total.counting_off = true;
  const SavedResult loaded = parse_saved_result("file", saved_result(result)).value();
  EXPECT_EQ(loaded.notes, result.notes);
  EXPECT_FALSE(loaded.controls.contains("cut_short"));
  EXPECT_TRUE(loaded.total.at(0).counting_off);
}

TEST(NoteKinds, AnUnknownKindIsGeneralAndAMissingOneIsDamage) {
  EXPECT_EQ(load_with({{"notes", {"x"}}, {"note_kinds", {"later"}}}).value().notes.at(0),
            Note{"x"});
  EXPECT_FALSE(load_with({{"notes", {"x", "y"}}, {"note_kinds", {"general"}}}));
  EXPECT_FALSE(load_with({{"notes", {"x"}}, {"note_kinds", {"general", "general"}}}));
}

TEST(NoteKinds, OldFilesGetThemFromTheTexts) {
  const std::pair<const char*, NoteKind> notes[] = {
      {"--repeatable fixed the environment, addresses", NoteKind::repeatable_setup},
      {"--repeatable did not pass on A; --env NAME passes a variable on",
       NoteKind::repeatable_setup},
      {"--repeatable passed on A, so counts depend on that", NoteKind::general},
      {"--repeatable: random bytes still differ from run to run", NoteKind::random_not_fixed},
      {"'f' was never called; if its calls were inlined, fix: mark it noinline",
       NoteKind::never_called},
      {"threads and programs that the function started are counted with it",
       NoteKind::started_others},
      {"su ran natively and was not counted", NoteKind::uncounted_work},
      {"kernel mode is not counted: perf_event_paranoid is 2", NoteKind::general}};
  for (const auto& [text, kind] : notes)
    EXPECT_EQ(old_file_with(text).notes.at(0).kind, kind) << text;
}

TEST(NoteKinds, OldFilesGetTheFlagsAndControlsThatTheirTextsImply) {
  const auto partial = [](const char* note) {
    const SavedResult file = old_file_with(note);
    return std::pair{file.total.at(0).count.flags().has(Flag::partial),
                     file.regions.at(0).counts.at(0).count.flags().has(Flag::partial)};
  };
  EXPECT_EQ(partial("anything else"), std::pair(false, false));
  EXPECT_EQ(partial("some named regions are missing: there were too many names"),
            std::pair(false, true));
  EXPECT_EQ(partial("x still ran when the command ended, and the rest of its work is not counted"),
            std::pair(true, true));
  EXPECT_EQ(old_file_with("--timeout ended the command").controls.at("cut_short"), "--timeout");
  EXPECT_TRUE(old_file_with("anything else").total.at(1).counting_off);
}

}  // namespace
}  // namespace perftally::tool
