// Makes each Module, Function and Site once, and finds the site of an address quickly.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "profile/symbols/image.hpp"
#include "profile/symbols/kernel/kernel_space.hpp"
#include "profile/symbols/processes.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

/// A Site, with what only we need of it.
struct Place : Site {
  Image* image = nullptr;
  std::uint64_t samples = 0;
  std::optional<const FrameRule*> rule;

  const FrameRule* frame_rule() {
    if (!rule) rule = image->frame_rule(position);
    return *rule;
  }
};

/// Whether that many of the samples deserve a warning. In a short recording, a sample or two of the
/// start-up are over 1% by chance.
inline bool is_weighty(std::uint64_t count, std::uint64_t samples) {
  return count * 100 > samples && (count >= 10 || count * 2 >= samples);
}

class Sites {
 public:
  Sites(const SymbolOptions& options, UserImages& images, KernelSpace& kernel);

  /// That of the sample at hand. Generated code changes over time.
  void set_time(std::uint64_t time_ns) { now_ns_ = time_ns; }

  Place& in_process(const AddressSpace& space, std::uint64_t address) {
    Recent& recent = recent_[slot_of(space.version, address)];
    if (!recent.is(space.version, address) || now_ns_ >= recent.until_ns)
      recent = look_up(space, address);
    return *recent.place;
  }

  Place& in_kernel(std::uint64_t address) {
    Recent& recent = recent_[slot_of(kernel_.version(), address)];
    if (!recent.is(kernel_.version(), address))
      recent = {kernel_.version(), address, &place(kernel_.find(address), address)};
    return *recent.place;
  }

  /// All unmapped addresses are one site: broken call chains would make millions.
  Place& nowhere() { return place({&nowhere_, 0}, 0); }
  [[nodiscard]] bool is_mapped(const Place& place) const { return place.image != &nowhere_; }

  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  struct Recent {
    std::uint64_t version = 0;
    std::uint64_t address = 0;
    Place* place = nullptr;
    std::uint64_t until_ns = 0;

    [[nodiscard]] bool is(std::uint64_t other_version, std::uint64_t other_address) const {
      return address == other_address && version == other_version && place != nullptr;
    }
  };
  /// Overloads and static functions share their names, so where they start tells them apart.
  template <class Name>
  using Functions = std::map<std::pair<std::uint64_t, Name>, const Function*>;
  static constexpr std::uint64_t start_of_inlined = UINT64_MAX;

  struct NamedModule : Module {
    Functions<std::string_view> functions;
    const Function* unknown = nullptr;
  };
  struct Contents {
    NamedModule* module = nullptr;
    std::unordered_map<std::uint64_t, Place*> places;
    Functions<const char*> by_symbol;  ///< Saves demangling again.
  };

  // The cache has a fixed size, so processes that come and go leave nothing behind.
  static constexpr unsigned slot_bits = 16;
  static std::size_t slot_of(std::uint64_t version, std::uint64_t address) {
    return (address + (version << 32)) * 0x9e3779b97f4a7c15 >> (64 - slot_bits);
  }

  Recent look_up(const AddressSpace& space, std::uint64_t address);
  Place& place(const MappedImage& mapped, std::uint64_t address);
  void describe(Place& place, Contents& contents);
  NamedModule& module_of(const Image& image);
  const Function* function(Contents& contents, std::string_view symbol, std::uint64_t start);
  const Function* add_function(const Module& module, std::string name, bool known);

  bool inlines_;
  bool lines_;
  std::uint64_t now_ns_ = 0;
  UserImages& images_;
  KernelSpace& kernel_;
  Image nowhere_{"[unknown]", "[unknown]"};
  std::vector<Recent> recent_;
  std::unordered_map<const Image*, Contents> contents_;
  std::map<std::pair<std::string, bool>, NamedModule> modules_;
  std::deque<Function> functions_;
  std::deque<Place> places_;
};

}  // namespace perftally::profile
