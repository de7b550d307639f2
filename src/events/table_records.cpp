#include "events/table_records.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "events/syntax.hpp"
#include "events/table_files.hpp"

namespace perftally::events {
namespace {

Error bad_table(const std::string& path, std::string_view why) {
  return malformed(fmt::format("{} is not an event table: {}", path, printable(why.substr(0, 200))),
                   "restore the file from the vendor's or the kernel's tables");
}

Record record_of(const nlohmann::json& entry) {
  Record record;
  for (const auto& [key, value] : entry.get_ref<const nlohmann::json::object_t&>()) {
    if (value.is_string()) {
      record[key] = trim(value.get_ref<const std::string&>());
    } else if (value.is_boolean()) {
      record[key] = value.get<bool>() ? "1" : "0";
    } else if (value.is_number()) {
      record[key] = value.dump();
    }
  }
  return record;
}

}  // namespace

Result<std::vector<Record>> read_records(const std::string& path) {
  const auto text = read_table_text(path);
  PERFTALLY_TRY(text);
  nlohmann::json document;
  try {
    document = nlohmann::json::parse(*text);
  } catch (const nlohmann::json::exception& failure) {
    const std::string_view message = failure.what();  // "[json.exception.KIND] what and where"
    return bad_table(path, message.substr(message.find(' ') + 1));
  }
  const nlohmann::json& entries = document.contains("Events") ? document["Events"] : document;
  if (!entries.is_array()) return bad_table(path, "it holds no array of events");
  std::vector<Record> records;
  for (const nlohmann::json& entry : entries) {
    if (!entry.is_object()) {
      return bad_table(path, fmt::format("entry {} is not an object", records.size() + 1));
    }
    records.push_back(record_of(entry));
  }
  return records;
}

}  // namespace perftally::events
