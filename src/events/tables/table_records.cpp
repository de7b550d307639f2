#include "events/tables/table_records.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "events/names/syntax.hpp"
#include "events/tables/table_keys.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::events {
namespace {

constexpr std::size_t largest_table = std::size_t{64} << 20;

constexpr const char* restore_table = "restore the file from the vendor's or the kernel's tables";

/// The member whose key is `name` in any letter case.
JsonNode member_named(const JsonNode& object, std::string_view name) {
  std::string_view written = name;
  object.each_member([&](std::string_view key, const JsonNode&) {
    if (equal_ignoring_case(key, name)) written = key;
  });
  return object[written];
}

std::string scalar_text(const JsonNode& value) {
  if (value.is(JsonKind::boolean)) return value.boolean() ? "1" : "0";
  if (value.is(JsonKind::whole)) return std::to_string(value.whole());
  // Beyond 2^53 it was rounded, and must not read as an integer.
  if (value.is(JsonKind::real))
    return value.number() < 0x1p53 ? fmt::format("{}", value.number())
                                   : fmt::format("{:e}", value.number());
  return std::string{trim(value.view())};
}

void add_aliases(Record& record, std::string_view prefix, const JsonNode& list) {
  list.each_item([&](const JsonNode& item) {
    const JsonNode name = member_named(item, "Name");
    record[fmt::format("{}.{}", prefix, member_named(item, "Alias").view())] =
        scalar_text(name ? name : member_named(item, "Value"));
  });
}

/// One that may be a new field of the encoding is kept, so that only its own event is refused.
void add_unknown_key(Record& record, std::string_view key, const JsonNode& value) {
  if (const std::string guess = guess_table_key(key); !guess.empty())
    throw Exception{malformed(fmt::format("has the unknown key {}", quote(key)), guess)};
  if (!value || value.is(JsonKind::list) || value.is(JsonKind::object)) return;
  if (parse_unsigned(scalar_text(value)).value_or(0) != 0)
    record.emplace(unknown_key_field, quote(key));
}

void add_member(Record& record, std::string_view written, const JsonNode& value) {
  const auto [key, role] = TableKey::find(written);
  if (role == TableKey::Role::unknown) return add_unknown_key(record, written, value);
  if (role == TableKey::Role::ignored || (!value && role != TableKey::Role::decisive)) return;
  if (key == "Events" || key == "Constants") return add_aliases(record, key, value);
  const bool is_intels_threshold = key == "Threshold" && value.is(JsonKind::object);
  if (is_intels_threshold) add_aliases(record, key, member_named(value, "ThresholdMetrics"));
  const JsonNode scalar = is_intels_threshold ? member_named(value, "Formula") : value;
  if (is_intels_threshold && !scalar) return;

  std::string text = scalar_text(scalar);
  if (key == "Unit" && lowercase(text).starts_with("cpu")) text = lowercase(text);
  const auto [field, is_new] = record.emplace(key, text);
  if (!is_new && role == TableKey::Role::decisive && field->second != text) {
    throw Exception{malformed(
        fmt::format("has {} twice, as {} and as {}", key, quote(field->second), quote(text)),
        "keep one of them")};
  }
}

Result<std::vector<Record>> records_of(const std::string& path, const JsonNode& root) {
  const auto list_of_entries = [&] {
    if (!root.is(JsonKind::object)) return root;
    const JsonNode metrics = member_named(root, "Metrics");
    return metrics ? metrics : member_named(root, "Events");
  };
  std::vector<Record> records;
  std::size_t number = 0;
  try {
    const JsonNode entries = list_of_entries();
    if (!entries.is(JsonKind::list))
      return malformed(path + " is not an event table: it holds no array of events", restore_table);
    entries.each_item([&](const JsonNode& entry) {
      ++number;
      entry.expect(entry.is(JsonKind::object), "an object");
      Record record;
      entry.each_member(std::bind_front(add_member, std::ref(record)));
      if (!record.empty()) records.push_back(std::move(record));
    });
  } catch (const WrongJson& wrong) {
    return malformed(fmt::format("{}, entry {}: {}", path, number, printable(wrong.what())),
                     restore_table);
  } catch (const Exception& failure) {
    return malformed(fmt::format("{}, entry {} {}", path, number, failure.error().cause),
                     failure.error().fix);
  }
  return records;
}

}  // namespace

Result<std::vector<Record>> read_records(const std::string& path) {
  const auto text = os::read_text(path, largest_table);
  PERFTALLY_TRY(text);
  const auto document = JsonDocument::parse(*text);
  if (!document) return malformed(path + ' ' + document.error().cause, restore_table);
  return records_of(path, document->root());
}

}  // namespace perftally::events
