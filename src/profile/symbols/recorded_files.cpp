#include "profile/symbols/recorded_files.hpp"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "os/process_info.hpp"
#include "profile/symbols/dwarf/debug_files.hpp"
#include "profile/symbols/elf/build_id.hpp"

namespace perftally::profile {
namespace {

std::unique_ptr<ElfFile> own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return nullptr;
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return ElfFile::from_bytes({reinterpret_cast<const char*>(header), size});
}

utsname this_machine() {
  utsname machine{};
  uname(&machine);
  return machine;
}

bool runs_on(std::string_view arch, unsigned machine) {
  if (arch == "x86_64" || arch == "i686") return machine == EM_X86_64 || machine == EM_386;
  if (arch == "aarch64" || arch.starts_with("arm"))
    return machine == EM_AARCH64 || machine == EM_ARM;
  return true;
}

}  // namespace

bool recorded_on_this_release(const perfdata::Recording& recording) {
  const utsname machine = this_machine();
  return (recording.kernel.empty() || recording.kernel == machine.release) &&
         (recording.arch.empty() || recording.arch == machine.machine);
}

std::string path_on_disk(std::string_view path) {
  if (path.ends_with(os::deleted_mark)) path.remove_suffix(os::deleted_mark.size());
  return std::string{path};
}

std::string_view RecordedFiles::build_id_in_header(const std::string& path) {
  for (; ids_indexed_ < recording_.build_ids.size(); ++ids_indexed_) {
    const perfdata::BuildId& id = recording_.build_ids[ids_indexed_];
    if (!only_zeros(id.bytes)) ids_.try_emplace(id.path, id.bytes);
  }
  const auto found = ids_.find(path);
  return found == ids_.end() ? std::string_view{} : found->second;
}

RecordedFiles::Opened RecordedFiles::open_vdso(const std::string& path,
                                               std::string_view build_id) const {
  auto own = path == vdso_path ? own_vdso() : nullptr;
  if (own && (build_id.empty() ? recorded_on_this_release(recording_)
                               : same_build(build_id, own->build_id())))
    return {std::move(own)};
  if (auto copy = open_by_build_id(paths_in_cache(build_id, "vdso"), build_id))
    return {std::move(copy)};
  return {nullptr, SymbolProblem::missing};
}

SymbolProblem RecordedFiles::mismatch_of(const ElfFile& file, bool deleted,
                                         std::string_view build_id) const {
  if (!build_id.empty())
    return same_build(build_id, file.build_id()) ? SymbolProblem::none : SymbolProblem::changed;
  if (deleted || !runs_on(recording_.arch, file.machine())) return SymbolProblem::changed;
  if (!root_.empty()) return SymbolProblem::none;
  const bool same_host = recording_.host.empty() ? recorded_on_this_release(recording_)
                                                 : recording_.host == this_machine().nodename;
  if (!same_host) return SymbolProblem::other_host;
  struct stat status {};
  const bool newer = recording_.written && stat(file.path().c_str(), &status) == 0 &&
                     status.st_mtime > *recording_.written;
  return newer ? SymbolProblem::newer : SymbolProblem::none;
}

RecordedFiles::Opened RecordedFiles::open(const std::string& path, std::string_view build_id,
                                          ElfFile::Access access) {
  if (!elfutils().loaded) return {nullptr, SymbolProblem::no_elfutils};
  if (build_id.empty()) build_id = build_id_in_header(path);
  if (path == vdso_path || path == vdso32_path) return open_vdso(path, build_id);
  const bool deleted = path.ends_with(os::deleted_mark);
  const std::string place = root_ + path_on_disk(path);
  auto file = ElfFile::open(place, access);
  SymbolProblem fault = SymbolProblem::missing;
  if (file) {
    fault = mismatch_of(*file, deleted, build_id);
  } else if (::access(place.c_str(), F_OK) == 0) {
    fault = SymbolProblem::unreadable;
  }
  if (fault == SymbolProblem::none) return {std::move(file)};
  if (auto copy = open_by_build_id(paths_in_cache(build_id, "elf"), build_id))
    return {std::move(copy)};
  return {nullptr, deleted ? SymbolProblem::deleted : fault};
}

}  // namespace perftally::profile
