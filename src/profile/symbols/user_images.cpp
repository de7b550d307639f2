#include "profile/symbols/user_images.hpp"

#include <algorithm>

#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/elf/file_image.hpp"

namespace perftally::profile {

bool is_anonymous(std::string_view path) {
  constexpr std::string_view starts[] = {
      "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[anon", "[heap]", "[stack"};
  return path.empty() || std::ranges::any_of(starts, [&](std::string_view start) {
           return path.starts_with(start);
         });
}

CodeMapping UserImages::mapping_of(const perfdata::Mapping& mapping) {
  if (is_anonymous(mapping.path)) return {.pid = mapping.pid};
  const bool vdso = mapping.path == vdso_path;
  const std::string path{vdso && mapping.start <= UINT32_MAX ? vdso32_path : mapping.path};
  const std::string build_id{mapping.build_id};
  std::unique_ptr<Image>& image = by_path_and_id_[{path, build_id}];
  if (!image) {
    image = vdso || path.starts_with('/') ? std::make_unique<FileImage>(files_, path, build_id)
                                          : std::make_unique<Image>(path, path);
  }
  // Old kernels give the vDSO's address as its offset.
  return {.file = {image.get(), mapping.start - (vdso ? 0 : mapping.file_offset)},
          .pid = mapping.pid};
}

JitImage& UserImages::generated_by(const JitProcess& process) {
  std::unique_ptr<JitImage>& image = by_pid_[process.pid];
  if (!image) image = std::make_unique<JitImage>(files_.root(), process.pid);
  for (const std::string& path : process.jitdumps) image->add_jitdump(path, jitdumps_);
  return *image;
}

bool UserImages::has_jit_files(const JitProcess& process) const {
  if (!process.has_perf_map) {
    process.has_perf_map =
        static_cast<bool>(open_on_disk(files_.root() + JitImage::perf_map_path(process.pid)));
  }
  return *process.has_perf_map || !process.jitdumps.empty();
}

/// Whether the samples use a clock that JITs can read. The kernel's default clock is not one.
bool UserImages::has_jit_clock() const {
  const auto clock = files_.recording().clock();
  return clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME;
}

JitLookup UserImages::locate_generated(const CodeMapping& mapping, const JitProcess& process,
                                       std::uint64_t address, const JitTime& when) {
  JitLookup found;
  const auto take = [&found](const JitLookup& other) {
    const std::uint64_t until_ns = std::min(found.until_ns, other.until_ns);
    if (other.is_named() || found.mapped.image == nullptr) found = other;
    found.until_ns = until_ns;
    return found.is_named();
  };
  if (has_jit_files(process) && take(generated_by(process).locate(address, when))) {
    process.min_map_size = std::max(process.min_map_size, found.min_map_size);
    return found;
  }
  bool inherited = true;
  for (const JitProcess* child = &process; child->parent; child = child->parent.get()) {
    inherited = inherited && child->pid != mapping.pid;
    if (!has_jit_files(*child->parent)) continue;
    JitImage& parent = generated_by(*child->parent);
    JitTime fork = child->fork;
    if (!when.time_ns && !fork.map_size) fork.time_ns.reset();
    if (take(parent.locate_for_child(process.pid, address, when)) ||
        (inherited && take(parent.locate_inherited(address, fork))))
      break;
  }
  return found;
}

JitLookup UserImages::locate(const CodeMapping& mapping, const JitProcess& process,
                             std::uint64_t address, std::uint64_t time_ns) {
  const MappedImage& file = mapping.file;
  if (file.image != nullptr && file.image->symbol(address - file.bias)) return {file};
  JitTime when;
  if (has_jit_clock() && time_ns != 0) when.time_ns = time_ns;
  JitLookup found = locate_generated(mapping, process, address, when);
  if (!found.is_named())
    found.mapped = file.image != nullptr ? file : MappedImage{&generated_by(process)};
  return found;
}

}  // namespace perftally::profile
