#include "base/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

// A packed value is a byte for its kind, and then:
//   null            nothing
//   boolean, whole  a LEB128 number
//   real            a double
//   string          its length in LEB128, and its bytes
//   list, object    the size of its contents in 32 bits, then the items, or the keys and values

namespace perftally {
namespace {

using PackedSize = std::uint32_t;

template <class Plain>
Plain load_packed(const char* at) {
  Plain value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

std::uint64_t take_leb128(const char*& at) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(*at++);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

std::string_view packed_string(const char* value) {
  const std::size_t length = take_leb128(++value);
  return {value, length};
}

const char* contents_of(const char* container) { return container + 1 + sizeof(PackedSize); }

const char* end_of(const char* value) {
  switch (static_cast<JsonKind>(*value)) {
    case JsonKind::null:
      return value + 1;
    case JsonKind::boolean:
    case JsonKind::whole:
      take_leb128(++value);
      return value;
    case JsonKind::real:
      return value + 1 + sizeof(double);
    case JsonKind::string:
      return packed_string(value).end();
    default:
      return contents_of(value) + load_packed<PackedSize>(value + 1);
  }
}

/// Packs values as nlohmann's SAX parser reports them. nlohmann's tree can be 20 times the text.
class Packer final : public nlohmann::json::json_sax_t {
 public:
  Packer(std::string_view text, std::vector<char>& packed) : text_(text), packed_(packed) {}

  [[nodiscard]] const Error& error() const { return error_; }

  bool null() override { return begin(JsonKind::null); }
  bool boolean(bool value) override { return add_counted(JsonKind::boolean, value ? 1 : 0); }
  bool number_unsigned(std::uint64_t value) override { return add_counted(JsonKind::whole, value); }
  bool number_integer(std::int64_t value) override {
    return number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, const std::string& /*text*/) override {
    if (!begin(JsonKind::real)) return false;
    add_bytes(&value, sizeof value);
    return true;
  }
  bool string(std::string& value) override {
    if (!add_counted(JsonKind::string, value.size())) return false;
    add_bytes(value.data(), value.size());
    return true;
  }
  bool key(std::string& name) override {
    if (!string(name)) return false;
    --open_.back().items;  // A key and its value are one item.
    return true;
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return open(JsonKind::list); }
  bool start_object(std::size_t /*size*/) override { return open(JsonKind::object); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const nlohmann::json::exception& failure) override {
    if (byte > text_.size()) return refuse("is cut short", "copy the whole file");
    const std::string_view before = text_.substr(0, std::max<std::size_t>(byte, 1) - 1);
    const std::string place =
        fmt::format("see line {}, column {}", 1 + std::ranges::count(before, '\n'),
                    before.size() - before.rfind('\n'));
    if (dynamic_cast<const nlohmann::json::out_of_range*>(&failure) != nullptr)
      return refuse("holds a number that is too large: " + place);
    return refuse("is not one JSON value in UTF-8: " + place);
  }

 private:
  struct Open {
    std::size_t contents;
    std::size_t items = 0;
  };

  bool refuse(std::string cause, std::string fix = {}) {
    error_ = {Errc::invalid_argument, std::move(cause), std::move(fix)};
    return false;
  }

  void add_bytes(const void* bytes, std::size_t size) {
    const auto* first = static_cast<const char*>(bytes);
    packed_.insert(packed_.end(), first, first + size);
  }

  bool begin(JsonKind kind) {
    if (!open_.empty() && ++open_.back().items > JsonDocument::most_items) {
      return refuse(fmt::format("has a list or object beyond the limit of {} items",
                                group_digits(JsonDocument::most_items)));
    }
    packed_.push_back(static_cast<char>(kind));
    return true;
  }

  bool add_counted(JsonKind kind, std::uint64_t number) {
    if (!begin(kind)) return false;
    for (; number >= 0x80; number >>= 7) packed_.push_back(static_cast<char>(number | 0x80));
    packed_.push_back(static_cast<char>(number));
    return true;
  }

  bool open(JsonKind kind) {
    if (open_.size() == JsonDocument::most_depth) {
      return refuse(fmt::format("is nested too deeply: the limit is {} levels", open_.size()));
    }
    if (!begin(kind)) return false;
    packed_.resize(packed_.size() + sizeof(PackedSize));
    open_.push_back({packed_.size()});
    return true;
  }

  bool close() {
    const std::size_t contents = open_.back().contents;
    const auto size = static_cast<PackedSize>(packed_.size() - contents);
    std::memcpy(&packed_[contents - sizeof size], &size, sizeof size);
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::vector<char>& packed_;
  std::vector<Open> open_;
  Error error_;
};

}  // namespace

Result<JsonDocument> JsonDocument::parse(std::string_view text) {
  if (trim(text).empty()) return Error{Errc::invalid_argument, "is empty"};
  // No value packs to more than three times its text, so sizes fit in 32 bits.
  if (text.size() > most_bytes) {
    return Error{Errc::invalid_argument,
                 fmt::format("is larger than the limit of {}", byte_size(most_bytes))};
  }
  JsonDocument document;
  document.packed_.reserve(text.size());
  Packer packer{text, document.packed_};
  if (!nlohmann::json::sax_parse(text, &packer)) return packer.error();
  return document;
}

JsonKind JsonNode::kind() const {
  return missing_.empty() ? static_cast<JsonKind>(*at_) : JsonKind::null;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  const char* found = nullptr;
  if (*this) {
    expect(is(JsonKind::object), "an object");
    const char* const end = end_of(at_);
    for (const char* member = contents_of(at_); member != end;) {
      const std::string_view name = packed_string(member);
      if (name == key) {
        if (found != nullptr) throw WrongJson{fmt::format("{}.{} is there twice", path(), key)};
        found = name.end();
      }
      member = end_of(name.end());
    }
  }
  if (found != nullptr) return {root_, found};
  return {root_, at_, (missing_ + '.').append(key)};
}

bool JsonNode::boolean() const {
  expect(is(JsonKind::boolean), "true or false");
  return at_[1] != 0;
}

std::uint64_t JsonNode::whole(std::uint64_t most) const {
  if (is(JsonKind::whole)) {
    const char* digits = at_ + 1;
    if (const std::uint64_t value = take_leb128(digits); value <= most) return value;
  } else if (is(JsonKind::real)) {
    // Other programs write 12 as 12.0 or 1.2e1. Below 2^53 a double holds every integer.
    const auto value = load_packed<double>(at_ + 1);
    if (value >= 0 && value < 0x1p53 && value == std::floor(value) &&
        static_cast<std::uint64_t>(value) <= most)
      return static_cast<std::uint64_t>(value);
  }
  expect(false, fmt::format("an integer from 0 to {}", most));
  return 0;
}

double JsonNode::number() const {
  expect(is_number(), "a number");
  return is(JsonKind::whole) ? static_cast<double>(whole()) : load_packed<double>(at_ + 1);
}

std::string_view JsonNode::view() const {
  expect(is(JsonKind::string), "a string");
  return packed_string(at_);
}

std::string JsonNode::keyword() const {
  constexpr std::size_t longest = 64;
  std::string word = lowercase(trim(view()).substr(0, longest + 1));
  expect(!word.empty() && word.size() <= longest &&
             word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == word.npos,
         "one word in ASCII");
  return word;
}

void JsonNode::each_item(const std::function<void(const JsonNode&)>& visit) const {
  if (!*this) return;
  expect(is(JsonKind::list), "a list");
  const char* const end = end_of(at_);
  for (const char* item = contents_of(at_); item != end; item = end_of(item)) visit({root_, item});
}

void JsonNode::each_member(
    const std::function<void(std::string_view, const JsonNode&)>& visit) const {
  if (!*this) return;
  expect(is(JsonKind::object), "an object");
  const char* const end = end_of(at_);
  for (const char* key = contents_of(at_); key != end; key = end_of(end_of(key)))
    visit(packed_string(key), {root_, end_of(key)});
}

void JsonNode::expect(bool holds, std::string_view what) const {
  if (holds) return;
  const std::string place = path();
  throw WrongJson{
      fmt::format("{} should be {}, and is {}", place.empty() ? "it" : place, what, shown())};
}

/// Only errors need a path, so it is found afterwards, by descending from the root.
std::string JsonNode::path() const {
  std::string steps;
  for (const char* value = root_; value != at_;) {
    const bool is_object = static_cast<JsonKind>(*value) == JsonKind::object;
    const char* item = contents_of(value);
    for (std::size_t index = 0;; ++index, item = end_of(value)) {
      value = is_object ? end_of(item) : item;
      if (end_of(value) <= at_) continue;
      steps += is_object ? fmt::format(".{:.80}", packed_string(item)) : fmt::format("[{}]", index);
      break;
    }
  }
  return steps + missing_;
}

std::string JsonNode::shown() const {
  constexpr std::size_t longest = 40;
  switch (kind()) {
    case JsonKind::null:
      return "missing or null";
    case JsonKind::boolean:
      return boolean() ? "true" : "false";
    case JsonKind::whole:
      return std::to_string(whole());
    case JsonKind::real:
      return fmt::format("{}", number());
    case JsonKind::string:
      return fmt::format("\"{}{}\"", view().substr(0, longest),
                         view().size() > longest ? "..." : "");
    default:
      return is(JsonKind::list) ? "a list" : "an object";
  }
}

}  // namespace perftally
