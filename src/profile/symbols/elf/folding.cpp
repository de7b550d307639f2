#include "profile/symbols/elf/folding.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "profile/symbols/demangle.hpp"

namespace perftally::profile {
namespace {

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Removes a symbol version, or the compiler's suffix for a clone.
std::string_view without_suffix(std::string_view symbol) {
  return symbol.substr(0, symbol.find_first_of(".@"));
}

std::string_view stem_of(std::string_view symbol) {
  symbol = without_suffix(symbol);
  return symbol.substr(std::min(symbol.find_first_not_of('_'), symbol.size()));
}

/// C reserves these names for the C library, which uses them as aliases: __libc_malloc, _IO_puts.
bool is_reserved(std::string_view name) {
  return name.size() > 1 && name[0] == '_' &&
         (name[1] == '_' || std::isupper(static_cast<unsigned char>(name[1])) != 0);
}

/// Libraries define aliases as weak symbols, and as symbols of old versions.
bool is_usually_alias(const Symbol& symbol) {
  return !is_mangled(symbol.name) && (symbol.binding == Symbol::Binding::weak ||
                                      (holds(symbol.name, "@") && !holds(symbol.name, "@@")));
}

}  // namespace

std::string source_function(std::string_view symbol) {
  return is_mangled(symbol) ? demangle_with_parameters(symbol) : std::string{stem_of(symbol)};
}

FoldedFunctions::FoldedFunctions(const ElfFile& file, const SymbolTable& symbols,
                                 std::function<DebugInfo&()> debug_info)
    : file_(file), symbols_(symbols), debug_info_(std::move(debug_info)) {
  const std::string_view tools = file.contents(".comment");
  folds_globals_ = holds(tools, "LLD") || holds(tools, "mold") || holds(tools, "Wild") ||
                   holds(tools, "rustc") || file.section(".note.gnu.gold-version") != nullptr;
}

/// Leaves out the names whose form shows that they are aliases.
std::vector<const Symbol*> FoldedFunctions::candidates(std::span<const Symbol> names) const {
  std::vector<const Symbol*> kept;
  std::set<std::string> seen;
  const auto extends_another = [names](const Symbol& symbol) {
    return std::ranges::any_of(names, [&symbol](const Symbol& other) {
      const std::string_view own = stem_of(symbol.name);
      const std::string_view shorter = stem_of(other.name);
      return own != shorter && holds(own, shorter);
    });
  };
  // Take strong symbols first, so that a function is represented by a strong symbol if it has one.
  for (const bool weak : {false, true}) {
    for (const Symbol& symbol : names) {
      if (is_usually_alias(symbol) != weak) continue;
      const bool is_internal = !is_mangled(symbol.name) && is_reserved(symbol.name) &&
                               (!folds_globals_ || extends_another(symbol));
      if (!is_internal && seen.insert(source_function(symbol.name)).second) kept.push_back(&symbol);
    }
  }
  return kept;
}

std::vector<std::string_view> FoldedFunctions::functions_at(std::uint64_t address) {
  std::vector<const Symbol*> functions = candidates(symbols_.names_at(address));
  // GCC folds two functions only if one of them is static, or they are C++ members.
  const bool may_be_folded =
      folds_globals_ || std::ranges::any_of(functions, [](const Symbol* one) {
        return one->binding == Symbol::Binding::local;
      });
  if (functions.size() < 2) return {};
  std::erase_if(functions, [&](const Symbol* symbol) {
    if (is_mangled(symbol->name)) return false;  // A mangled name identifies its function.
    if (!may_be_folded) return true;
    if (!debug_info_().has_function_at(address)) return is_usually_alias(*symbol);
    // An assembler emits DWARF for each alias as if it were a separate function.
    if (!folds_globals_ && debug_info_().is_assembly_at(address)) return true;
    return !debug_info_().defines(without_suffix(symbol->name));
  });
  if (functions.size() < 2) return {};
  std::vector<std::string_view> names(functions.size());
  std::ranges::transform(functions, names.begin(), &Symbol::name);
  return names;
}

/// Empty unless the whole function is a single x86 jump.
std::optional<std::uint64_t> FoldedFunctions::jump_target(const Symbol& function) const {
  constexpr std::string_view endbr64 = "\xf3\x0f\x1e\xfa";
  const std::uint64_t size = function.end - function.start;
  if (!function.sized || size > endbr64.size() + 5) return {};
  std::string_view code = file_.bytes_at(function.start).substr(0, size);
  if (code.starts_with(endbr64)) code.remove_prefix(endbr64.size());
  if (code.size() == 2 && code[0] == '\xeb')
    return function.end + static_cast<std::uint64_t>(static_cast<std::int8_t>(code[1]));
  if (code.size() == 5 && code[0] == '\xe9')
    return function.end + static_cast<std::uint64_t>(file_.fields(code.substr(1)).i32());
  return {};
}

/// Distinguishes a folded function from a function whose source code merely calls the target.
bool FoldedFunctions::was_folded_into(const Symbol& forwarder, const Symbol& target) {
  const bool is_thunk = std::string_view{forwarder.name}.starts_with("_ZT");
  if (is_thunk || !target.sized || source_function(forwarder.name) == source_function(target.name))
    return false;
  // DWARF has no address range for a folded function, although GCC keeps its name there.
  DebugInfo& dwarf = debug_info_();
  if (dwarf.has_function_at(forwarder.start)) return false;
  if (dwarf.has_function_at(target.start) && dwarf.defines(forwarder.name)) return true;
  // Otherwise, assume folding if nothing refers to the forwarder while other code calls the target.
  if (references(forwarder).has_others || !references(forwarder).calls.empty()) return false;
  return std::ranges::any_of(references(target).calls, [&](std::uint64_t call) {
    const Symbol* caller = symbols_.find(call);
    return caller != &forwarder && caller != &target;
  });
}

const x86::References& FoldedFunctions::references(const Symbol& function) {
  if (!references_) {
    std::unordered_set<std::uint64_t> functions;
    for (const auto& entry : *forwarders_) functions.insert(entry.first);
    references_ = x86::references_to(file_, functions);
  }
  return (*references_)[function.start];
}

void FoldedFunctions::find_forwarders() {
  forwarders_.emplace();
  for (const Symbol& symbol : symbols_.all()) {
    const auto to = jump_target(symbol);
    const Symbol* target = to ? symbols_.find(*to) : nullptr;
    if (target == nullptr || target->start != *to) continue;
    for (const Symbol* one : {&symbol, target})
      forwarders_->emplace(one->start, std::pair{&symbol, target});
  }
}

std::vector<std::string_view> FoldedFunctions::forwarding_pairs(std::uint64_t address) {
  if (file_.machine() != EM_X86_64) return {};
  if (!forwarders_) find_forwarders();
  std::vector<std::string_view> names;
  for (auto [entry, end] = forwarders_->equal_range(address); entry != end; ++entry) {
    const auto [forwarder, target] = entry->second;
    if (was_folded_into(*forwarder, *target))
      names.insert(names.end(), {forwarder->name, target->name});
  }
  return names;
}

}  // namespace perftally::profile
