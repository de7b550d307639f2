// Creates each Module, Function and CodeSite once, and caches the lookup from address to site.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "profile/symbols/image.hpp"
#include "profile/symbols/kernel/kernel_space.hpp"
#include "profile/symbols/process_table.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

/// A CodeSite, plus the fields that only the symbolizer's internals use.
struct CachedSite : CodeSite {
  Image* image = nullptr;
  std::uint64_t samples = 0;
  std::optional<const FrameRule*> rule;

  const FrameRule* frame_rule() {
    if (!rule) rule = image->frame_rule(position);
    return *rule;
  }
};

/// Whether a problem that affects `count` of the samples deserves a warning. Exceeding 1% is not
/// enough: in a short recording, one or two samples from the program's start-up do so by chance.
inline bool deserves_warning(std::uint64_t count, std::uint64_t samples) {
  return count * 100 > samples && (count >= 10 || count * 2 >= samples);
}

class SiteTable {
 public:
  SiteTable(const SymbolOptions& options, UserImages& images, KernelSpace& kernel)
      : inlines_(options.inlines), lines_(options.lines), images_(images), kernel_(kernel) {}

  /// Sets the current sample's time, which matters because JIT code changes.
  void set_time(std::uint64_t time_ns) { now_ns_ = time_ns; }

  CachedSite& in_process(const AddressSpace& space, std::uint64_t address) {
    CacheSlot& slot = cache_[slot_of(space.version, address)];
    if (!slot.is(space.version, address) || now_ns_ >= slot.until_ns)
      slot = look_up(space, address);
    return *slot.site;
  }

  CachedSite& in_kernel(std::uint64_t address) {
    CacheSlot& slot = cache_[slot_of(kernel_.version(), address)];
    if (!slot.is(kernel_.version(), address))
      slot = {kernel_.version(), address, &site_at(kernel_.find(address), address)};
    return *slot.site;
  }

  /// All unmapped addresses share one site, or broken call chains would create millions.
  CachedSite& unmapped() { return site_at({&unmapped_, 0}, 0); }
  [[nodiscard]] bool is_mapped(const CachedSite& site) const { return site.image != &unmapped_; }

  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  struct CacheSlot {
    std::uint64_t version = 0;
    std::uint64_t address = 0;
    CachedSite* site = nullptr;
    std::uint64_t until_ns = 0;

    [[nodiscard]] bool is(std::uint64_t other_version, std::uint64_t other_address) const {
      return address == other_address && version == other_version && site != nullptr;
    }
  };
  /// Overloads and static functions can share a name, so the key includes the start position.
  template <class Name>
  using Functions = std::map<std::pair<std::uint64_t, Name>, const Function*>;
  static constexpr std::uint64_t start_of_inlined = UINT64_MAX;

  struct NamedModule : Module {
    Functions<std::string_view> functions;
    const Function* unknown = nullptr;
  };
  struct ImageSites {
    NamedModule* module = nullptr;
    std::unordered_map<std::uint64_t, CachedSite*> sites;
    Functions<const char*> by_symbol;  ///< Avoids demangling a symbol again.
  };

  // The cache has a fixed size, so short-lived processes do not make it grow.
  static constexpr unsigned slot_bits = 16;
  static std::size_t slot_of(std::uint64_t version, std::uint64_t address) {
    return (address + (version << 32)) * 0x9e3779b97f4a7c15 >> (64 - slot_bits);
  }

  CacheSlot look_up(const AddressSpace& space, std::uint64_t address);
  CachedSite& site_at(const MappedImage& mapped, std::uint64_t address);
  void describe(CachedSite& site, ImageSites& contents);
  NamedModule& module_of(const Image& image);
  const Function* function(ImageSites& contents, std::string_view symbol, std::uint64_t start);
  const Function* add_function(const Module& module, std::string name, bool known);

  bool inlines_;
  bool lines_;
  std::uint64_t now_ns_ = 0;
  UserImages& images_;
  KernelSpace& kernel_;
  Image unmapped_{"[unknown]", "[unknown]"};
  std::vector<CacheSlot> cache_ = std::vector<CacheSlot>(std::size_t{1} << slot_bits);
  std::unordered_map<const Image*, ImageSites> contents_;
  std::map<std::pair<std::string, bool>, NamedModule> modules_;
  std::deque<Function> functions_;
  std::deque<CachedSite> sites_;
};

}  // namespace perftally::profile
