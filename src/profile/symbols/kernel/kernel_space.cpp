#include "profile/symbols/kernel/kernel_space.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/symbols/dwarf/debug_files.hpp"
#include "profile/symbols/elf/build_id.hpp"
#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/limits.hpp"
#include "profile/symbols/recorded_files.hpp"

namespace perftally::profile {
namespace {

constexpr std::string_view core_name = "[kernel.kallsyms]";

/// Turns "/lib/modules/6.1/snd-pcm.ko.xz" into "[snd_pcm]".
std::string module_name(std::string_view path) {
  if (path.starts_with('[')) return std::string{path};
  const std::string_view file = base_name(path);
  std::string name = fmt::format("[{}]", file.substr(0, file.rfind(".ko")));
  std::ranges::replace(name, '-', '_');
  return name;
}

/// Whether the kernel or module that runs has the recorded build id. Empty if either is unknown.
std::optional<bool> runs_build(const os::FileTree& machine, std::string_view module,
                               std::string_view recorded) {
  const std::string running = build_id_of_kernel(machine, module);
  if (recorded.empty() || running.empty()) return {};
  return same_build(recorded, running);
}

std::string_view recorded_build_id(const perfdata::Recording& recording, std::string_view path) {
  for (const perfdata::BuildId& id : recording.build_ids) {
    if (id.path == path && !only_zeros(id.bytes)) return id.bytes;
  }
  return {};
}

/// A BPF program or a trampoline. The recording names it, so it needs no kallsyms.
class GeneratedFunction final : public Image {
 public:
  explicit GeneratedFunction(std::string_view function)
      : Image(owner_of(function), owner_of(function), true), function_(function) {}

  std::optional<SymbolMatch> symbol(std::uint64_t position) override {
    return SymbolMatch{function_, position};
  }

 private:
  static std::string owner_of(std::string_view function) {
    return std::string{function.starts_with("bpf_") ? "[bpf]" : core_name};
  }

  std::string function_;
};

}  // namespace

/// The image of a kernel module or of the kernel proper. In the latter, positions are addresses.
class KernelSpace::Part final : public Image {
 public:
  Part(KernelSpace& space, std::string_view path, const std::string& name, std::uint64_t start)
      : Image(std::string{path}, name, true), space_(space), start_(start) {}

  std::optional<SymbolMatch> symbol(std::uint64_t position) override {
    const Kallsyms* table = space_.kallsyms();
    if (!std::exchange(placed_, true)) {
      if (table != nullptr) shift_ = space_.shift_of(*this, start_);
      set_problem(table != nullptr && !shift_ ? SymbolProblem::other_kernel : space_.problem_);
    }
    if (table == nullptr || !shift_) return {};
    const std::uint64_t address = start_ + position + *shift_;
    const Symbol* found = table->find(address);
    const std::string_view owner = name() == core_name ? std::string_view{} : name();
    if (found == nullptr || table->module_of(*found) != owner) return {};
    return SymbolMatch{found->name, address - found->start};
  }

 private:
  KernelSpace& space_;
  std::uint64_t start_;
  bool placed_ = false;
  std::optional<std::uint64_t> shift_;
};

KernelSpace::KernelSpace(const perfdata::Recording& recording, std::string kallsyms_path,
                         os::FileTree machine)
    : recording_(recording),
      kallsyms_path_(std::move(kallsyms_path)),
      machine_(std::move(machine)) {}

KernelSpace::~KernelSpace() = default;

MappedImage KernelSpace::part(std::string_view path, const std::string& name, std::uint64_t start) {
  std::unique_ptr<Part>& image = parts_[{name, start}];
  if (!image) image = std::make_unique<Part>(*this, path, name, start);
  return {image.get(), start};
}

void KernelSpace::map(const perfdata::Mapping& mapping) {
  if (mapping.path.starts_with("[guest.")) return;
  ++version_;
  // Old versions of perf record the kernel's start as 0, so ignore low addresses.
  constexpr std::uint64_t lowest_32_bit_kernel = 1ULL << 30;
  for (const std::uint64_t address : {mapping.start, mapping.file_offset}) {
    if (address >= lowest_32_bit_kernel) lowest_ = std::min(lowest_, address);
  }
  const std::uint64_t end = end_of(mapping.start, mapping.length);
  if (mapping.generated) {
    std::unique_ptr<Image>& image = generated_[std::string{mapping.path}];
    if (!image) image = std::make_unique<GeneratedFunction>(mapping.path);
    modules_.assign(mapping.start, end, {image.get(), mapping.start});
  } else if (mapping.path.starts_with(core_name)) {
    // The path ends with the anchor symbol's name, and the offset is that symbol's address.
    anchor_ = mapping.path.substr(core_name.size());
    anchor_address_ = mapping.file_offset;
    build_id_ = mapping.build_id;
  } else if (mapping.path.starts_with('/') || mapping.path.starts_with('[')) {
    modules_.assign(mapping.start, end,
                    part(mapping.path, module_name(mapping.path), mapping.start));
  }
}

MappedImage KernelSpace::find(std::uint64_t address) {
  if (const MappedImage* module = modules_.find(address)) return *module;
  // kallsyms also lists BPF programs that the recording does not name, if they are still loaded.
  const Kallsyms* table = kallsyms();
  const bool same_boot = table != nullptr && table->anchor().value_or(0) == anchor_address_;
  const Symbol* symbol = same_boot ? table->find(address) : nullptr;
  const std::string name{symbol != nullptr && symbol->owner != 0 ? table->module_of(*symbol)
                                                                 : core_name};
  return part(name, name, 0);
}

bool KernelSpace::runs_here() const {
  return runs_build(machine_, "", build_id_)
      .value_or(recorded_on_this_release(recording_) &&
                (!recording_.kernel.empty() || !recording_.host.empty()));
}

const Kallsyms* KernelSpace::kallsyms() {
  if (std::exchange(searched_, true)) return kallsyms_ ? &*kallsyms_ : nullptr;
  if (build_id_.empty()) build_id_ = recorded_build_id(recording_, core_name);
  const std::string own = machine_.locate("/proc/kallsyms");
  std::vector<std::string> paths{kallsyms_path_};
  problem_ = SymbolProblem::hidden_kernel;
  if (kallsyms_path_.empty()) {
    paths = paths_in_cache(build_id_, "kallsyms");
    if (runs_here()) {
      paths.insert(paths.begin(), own);
    } else {
      problem_ = SymbolProblem::other_kernel;
    }
  }
  for (const std::string& path : paths) {
    if (size_of(open_regular(path)) > max_kallsyms_bytes) {
      problem_ = SymbolProblem::huge_kallsyms;
      continue;
    }
    if (kallsyms_.emplace(path, anchor_address_ == 0 ? "" : anchor_).empty()) continue;
    live_ = path == own;
    const bool placed = anchor_address_ != 0 || !kallsyms_path_.empty();
    problem_ = placed ? SymbolProblem::none : SymbolProblem::unplaced_kernel;
    return &*kallsyms_;
  }
  kallsyms_.reset();
  return nullptr;
}

std::optional<std::uint64_t> KernelSpace::shift_of(const Image& image, std::uint64_t start) const {
  const std::uint64_t slide = kallsyms_->anchor().value_or(anchor_address_) - anchor_address_;
  if (image.name() == core_name) return slide;
  if (live_ && start != 0) {
    for (const LoadedModule& module : loaded_modules(machine_)) {
      if ('[' + module.name + ']' != image.name()) continue;
      const std::string_view recorded = recorded_build_id(recording_, image.path());
      if (!runs_build(machine_, module.name, recorded).value_or(true)) return {};
      return module.address - start;
    }
  }
  // Modules move with each boot, so their addresses hold only if the kernel has not moved.
  return slide == 0 ? std::optional<std::uint64_t>{0} : std::nullopt;
}

}  // namespace perftally::profile
