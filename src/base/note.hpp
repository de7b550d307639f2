// A remark for the user that comes with a result, such as why some work was not counted.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace perftally {

/// What a note is about. Code decides by the kind and never by the text, which may be reworded.
enum class NoteKind : std::uint8_t {
  general,           ///< No code looks for this kind.
  uncounted_work,    ///< Explains why counts are flagged partial.
  never_called,      ///< The function named by --only-in never ran.
  started_others,    ///< The function named by --only-in started threads or programs.
  repeatable_setup,  ///< Lists what --repeatable held constant, or the variables it dropped.
  random_not_fixed,  ///< --repeatable could not make the random bytes constant.
};

struct Note {
  // Implicit, so that a plain string is a general note.
  Note(std::string words, NoteKind about = NoteKind::general)
      : text(std::move(words)), kind(about) {}
  Note(const char* words) : text(words) {}

  friend bool operator==(const Note&, const Note&) = default;

  std::string text;
  NoteKind kind = NoteKind::general;
};

inline std::vector<std::string> texts_of(std::span<const Note> notes) {
  std::vector<std::string> texts;
  texts.reserve(notes.size());
  for (const Note& note : notes) texts.push_back(note.text);
  return texts;
}

}  // namespace perftally
