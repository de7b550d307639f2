#include "profile/symbols/dwarf/debug_files.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "profile/symbols/elf/build_id.hpp"

namespace perftally::profile {
namespace {

/// Returns ".build-id/ab/cdef" for the whole id, and for the id without possible zero padding.
std::vector<std::string> build_id_names(std::string_view build_id) {
  std::vector<std::string> names;
  for (const std::size_t size : {build_id.size(), std::size_t{16}, std::size_t{8}}) {
    if (size < 2 || size > build_id.size() || !only_zeros(build_id.substr(size))) continue;
    std::string hex;
    for (const char byte : build_id.substr(0, size))
      hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    names.push_back(".build-id/" + hex.insert(2, 1, '/'));
  }
  return names;
}

/// Where a separate debug file with this build id may be.
std::vector<std::string> debug_paths_by_id(const std::string& root, std::string_view build_id) {
  std::vector<std::string> paths = paths_in_cache(build_id, "debug");
  for (const std::string& name : build_id_names(build_id)) {
    if (!root.empty()) paths.push_back(fmt::format("{}/usr/lib/debug/{}.debug", root, name));
    paths.push_back(fmt::format("/usr/lib/debug/{}.debug", name));
  }
  return paths;
}

/// The checksum that .gnu_debuglink stores.
std::uint64_t crc32_of(std::string_view bytes) {
  return elfutils().crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

struct SupplementLink {
  std::string_view path;
  std::string_view id;
};

/// Reads DWARF 5's link to a supplementary file. That file has a .debug_sup too, with the same id.
SupplementLink debug_sup(const ElfFile& file) {
  const ElfFile::Section* section = file.debug_section("sup");
  const auto contents = section != nullptr ? file.unpacked(*section) : std::string_view{};
  perfdata::FieldReader fields = file.fields(contents ? *contents : "");
  const std::string_view path = fields.skip(3).text();  // After the version and a flag.
  return {path, fields.take(fields.u8())};
}

SupplementLink supplement_of(const ElfFile& file) {
  perfdata::FieldReader link = file.fields(file.contents(".gnu_debugaltlink"));
  const std::string_view path = link.text();
  return path.empty() ? debug_sup(file) : SupplementLink{path, link.rest()};
}

}  // namespace

std::vector<std::string> paths_in_cache(std::string_view build_id, std::string_view kind) {
  const char* chosen = std::getenv("PERF_BUILDID_DIR");
  const char* home = std::getenv("HOME");
  if (chosen != nullptr ? *chosen == '\0' : home == nullptr) return {};
  const std::string directory = chosen != nullptr ? chosen : std::string{home} + "/.debug";
  std::vector<std::string> paths = build_id_names(build_id);
  for (std::string& path : paths) path = fmt::format("{}/{}/{}", directory, path, kind);
  return paths;
}

std::unique_ptr<ElfFile> open_by_build_id(const std::vector<std::string>& paths,
                                          std::string_view build_id) {
  for (const std::string& path : paths) {
    auto file = ElfFile::open(path);
    if (file && same_build(build_id, file->build_id())) return file;
  }
  return nullptr;
}

std::string_view debug_link(const ElfFile& file) {
  return file.fields(file.contents(".gnu_debuglink")).text();
}

std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& root,
                                         const std::string& path) {
  const std::string_view id = file.build_id();
  if (auto found = open_by_build_id(debug_paths_by_id(root, id), id)) return found;

  // The section holds a file name, padding, and a checksum.
  const std::string_view link = file.contents(".gnu_debuglink");
  if (link.size() <= 4) return nullptr;
  const std::uint32_t checksum = file.fields(link).skip(link.size() - 4).u32();
  const std::string directory = path.substr(0, path.rfind('/'));
  for (const std::string& tried :
       {directory, directory + "/.debug", "/usr/lib/debug" + directory}) {
    const std::string place = fmt::format("{}{}/{}", root, tried, debug_link(file));
    auto found = place == file.path() ? nullptr : ElfFile::open(place);
    if (found && (id.empty() ? crc32_of(found->bytes()) == checksum : id == found->build_id()))
      return found;
  }
  return nullptr;
}

Result<std::unique_ptr<ElfFile>> find_supplement(const ElfFile& file, const std::string& root) {
  const auto [name, id] = supplement_of(file);
  if (name.empty()) return std::unique_ptr<ElfFile>{};
  const std::string directory = file.path().substr(0, file.path().rfind('/') + 1);
  auto paths = debug_paths_by_id(root, id);
  paths.push_back((name.starts_with('/') ? root : directory) + std::string{name});
  for (const std::string& path : paths) {
    auto found = ElfFile::open(path);
    if (found && (found->build_id() == id || debug_sup(*found).id == id)) return found;
  }
  return Error{Errc::not_found, fmt::format("{} is missing, or of another build", paths.back()),
               "install the file that dwz made along with the debug information"};
}

}  // namespace perftally::profile
