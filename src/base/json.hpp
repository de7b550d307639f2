// Parses untrusted JSON files, and reports where in the file a value is wrong.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perftally {

/// Thrown when a value is not what the reader expects. The message has the path to the value.
struct WrongJson : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class JsonKind : char { null, boolean, whole, real, string, list, object };

/// A value in a JsonDocument, which must outlive it. A missing key reads as null.
/// An accessor throws WrongJson if the value is of another kind.
class JsonNode {
 public:
  [[nodiscard]] JsonKind kind() const;
  [[nodiscard]] bool is(JsonKind wanted) const { return kind() == wanted; }
  [[nodiscard]] bool is_number() const { return is(JsonKind::whole) || is(JsonKind::real); }
  explicit operator bool() const { return !is(JsonKind::null); }

  /// Searches the members one by one. A key that is there twice is an error.
  JsonNode operator[](std::string_view key) const;

  [[nodiscard]] bool boolean() const;
  /// An unsigned integer of at most `most`, read exactly: a double would round large counts.
  [[nodiscard]] std::uint64_t whole(
      std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) const;
  [[nodiscard]] double number() const;
  /// A string value. The view is valid as long as the document is.
  [[nodiscard]] std::string_view view() const;
  [[nodiscard]] std::string text() const { return std::string{view()}; }

  /// A string of ASCII letters, digits, `-` and `_`. Returns it trimmed and in lower case.
  [[nodiscard]] std::string keyword() const;

  [[nodiscard]] std::optional<std::string> maybe_text() const {
    return *this ? std::optional{text()} : std::nullopt;
  }
  [[nodiscard]] std::optional<std::uint64_t> maybe_whole() const {
    return *this ? std::optional{whole()} : std::nullopt;
  }

  /// Visit the items of a list or the members of an object. Null counts as empty.
  void each_item(const std::function<void(const JsonNode&)>& visit) const;
  void each_member(const std::function<void(std::string_view, const JsonNode&)>& visit) const;

  template <class Read>
  [[nodiscard]] auto list(const Read& read) const {
    std::vector<std::invoke_result_t<Read, const JsonNode&>> items;
    each_item([&](const JsonNode& item) { items.push_back(std::invoke(read, item)); });
    items.shrink_to_fit();
    return items;
  }

  /// If `holds` is false, throws an error such as ".counts[2].value should be `what`, and is ...".
  void expect(bool holds, std::string_view what) const;

 private:
  friend class JsonDocument;
  JsonNode(const char* root, const char* at, std::string missing = {})
      : root_(root), at_(at), missing_(std::move(missing)) {}

  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string shown() const;

  const char* root_;
  const char* at_;
  std::string missing_;  ///< If a key was missing: its path, starting at the value `at_`.
};

/// A parsed JSON text. The values are packed into one buffer of about the size of the text.
class JsonDocument {
 public:
  static constexpr std::size_t most_bytes = std::size_t{1} << 30;
  static constexpr std::size_t most_depth = 64;
  static constexpr std::size_t most_items = 10'000'000;  ///< In one list or object.

  /// An error's cause, such as "is cut short", is worded to follow the file's name.
  static Result<JsonDocument> parse(std::string_view text);

  [[nodiscard]] JsonNode root() const { return {packed_.data(), packed_.data()}; }

 private:
  std::vector<char> packed_;
};

}  // namespace perftally
