#include "profile/symbols/site_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/symbols/demangle.hpp"

namespace perftally::profile {
namespace {

/// Nearly every program has these problems somewhere, so they matter only in hot modules.
bool is_common(SymbolProblem problem) {
  return problem == SymbolProblem::stripped || problem == SymbolProblem::no_debug_file ||
         problem == SymbolProblem::no_jit_map;
}

/// Adds the read errors of the three modules with the most samples.
void add_read_errors(const std::unordered_map<const Image*, std::uint64_t>& samples,
                     std::vector<Error>& warnings) {
  std::vector<std::pair<std::uint64_t, Error>> all;
  for (const auto& [image, count] : samples) {
    if (auto error = image->read_error()) all.emplace_back(count, std::move(*error));
  }
  std::ranges::sort(all, [](const auto& a, const auto& b) {
    return std::tie(b.first, a.second.cause) < std::tie(a.first, b.second.cause);
  });
  const std::size_t shown = std::min<std::size_t>(all.size(), 3);
  for (auto& [count, error] : std::span{all}.first(shown)) warnings.push_back(std::move(error));
  if (all.size() > shown)
    warnings.back().cause += fmt::format(" (and the like for {} more)", all.size() - shown);
}

}  // namespace

SiteTable::CacheSlot SiteTable::look_up(const AddressSpace& space, std::uint64_t address) {
  const CodeMapping* mapping = space.mappings.find(address);
  if (mapping == nullptr) return {space.version, address, &unmapped(), UINT64_MAX};
  const JitLookup found = images_.locate(*mapping, *space.jit, address, now_ns_);
  return {space.version, address, &site_at(found.mapped, address), found.until_ns};
}

CachedSite& SiteTable::site_at(const MappedImage& mapped, std::uint64_t address) {
  ImageSites& contents = contents_[mapped.image];
  if (contents.module == nullptr) contents.module = &module_of(*mapped.image);
  const std::uint64_t position = address - mapped.bias;
  CachedSite*& known = contents.sites[position];
  if (known == nullptr) {
    known = &sites_.emplace_back();
    known->id = static_cast<std::uint32_t>(sites_.size() - 1);
    known->image = mapped.image;
    known->position = position;
    describe(*known, contents);
  }
  return *known;
}

void SiteTable::describe(CachedSite& site, ImageSites& contents) {
  const auto symbol = site.image->symbol(site.position);
  site.offset = symbol ? symbol->offset : site.position;
  site.function = function(contents, symbol ? symbol->name : "", site.position - site.offset);
  if (inlines_ || lines_) {
    const std::vector<SourceFrame> frames = site.image->source(site.position, inlines_);
    site.frames.reserve(frames.size());
    for (const SourceFrame& frame : frames) {
      const bool inlined = &frame != &frames.back();
      site.frames.push_back(
          {.function = inlined ? function(contents, frame.inlined_function, start_of_inlined)
                               : site.function,
           .file = lines_ ? frame.file : "",
           .line = lines_ ? frame.line : 0,
           .inlined = inlined});
    }
  }
  if (site.frames.empty()) site.frames.push_back({.function = site.function});
}

SiteTable::NamedModule& SiteTable::module_of(const Image& image) {
  const auto [entry, added] = modules_.try_emplace({image.path(), image.kernel()});
  if (added) {
    static_cast<Module&>(entry->second) = {static_cast<std::uint32_t>(modules_.size() - 1),
                                           image.path(), image.name(), image.kernel()};
  }
  return entry->second;
}

const Function* SiteTable::add_function(const Module& module, std::string name, bool known) {
  const auto id = static_cast<std::uint32_t>(functions_.size());
  return &functions_.emplace_back(Function{id, std::move(name), &module, known});
}

const Function* SiteTable::function(ImageSites& contents, std::string_view symbol,
                                    std::uint64_t start) {
  NamedModule& module = *contents.module;
  if (symbol.empty()) {
    if (module.unknown == nullptr) module.unknown = add_function(module, "[unknown]", false);
    return module.unknown;
  }
  const Function*& known = contents.by_symbol[{start, symbol.data()}];
  if (known != nullptr) return known;
  std::string name = demangle(symbol);
  const auto namesake = module.functions.find({start, name});
  if (namesake != module.functions.end()) return known = namesake->second;
  known = add_function(module, std::move(name), true);
  module.functions[{start, known->name}] = known;
  return known;
}

std::vector<Error> SiteTable::warnings() const {
  std::uint64_t samples = 0;
  std::map<SymbolProblem, std::map<std::string, std::uint64_t>> affected;
  std::unordered_map<const Image*, std::uint64_t> by_image;
  for (const CachedSite& site : sites_) {
    samples += site.samples;
    by_image[site.image] += site.samples;
    const SymbolProblem problem = site.image->problem();
    if (problem == SymbolProblem::none ||
        (problem == SymbolProblem::stripped && site.function->known))
      continue;
    affected[problem][site.image->kernel() ? site.image->name() : site.image->path()] +=
        site.samples;
  }
  std::vector<Error> warnings;
  for (const auto& [problem, modules] : affected) {
    std::multimap<std::uint64_t, std::string, std::greater<>> ranked;
    for (const auto& [path, count] : modules) {
      if (!is_common(problem) || deserves_warning(count, samples)) ranked.emplace(count, path);
    }
    std::vector<std::string> paths;
    for (const auto& entry : ranked) paths.push_back(entry.second);
    if (!paths.empty()) warnings.push_back(warning_for(problem, paths));
  }
  add_read_errors(by_image, warnings);
  return warnings;
}

}  // namespace perftally::profile
