#include "profile/symbols/elf/elf_file.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "perfdata/reading/decompressor.hpp"
#include "profile/symbols/elf/build_id.hpp"
#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/limits.hpp"

namespace perftally::profile {
namespace {

std::string_view bytes_of(const Elf_Data* data) {
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string unpacks_to_over(std::uint64_t limit) {
  return fmt::format("unpacks to more than the limit of {}", byte_size(limit));
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path, Access access) {
  const os::Descriptor descriptor = open_on_disk(path);
  if (!descriptor) return nullptr;
  auto file = std::make_unique<ElfFile>();
  file->path_ = path;
  file->elf_ = elfutils().elf_begin(
      descriptor.get(), access == Access::mapped ? ELF_C_READ_MMAP : ELF_C_READ, nullptr);
  if (!file->read_headers() || elfutils().elf_cntl(file->elf_, ELF_C_FDREAD) != 0) return nullptr;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::from_bytes(std::string bytes) {
  auto file = std::make_unique<ElfFile>();
  file->bytes_ = std::move(bytes);
  file->elf_ = elfutils().elf_memory(file->bytes_.data(), file->bytes_.size());
  if (!file->read_headers()) return nullptr;
  return file;
}

ElfFile::~ElfFile() { elfutils().elf_end(elf_); }

bool ElfFile::read_headers() {
  if (elfutils().gelf_getehdr(elf_, &header_) == nullptr) return false;
  read_segments();
  read_sections();
  // Try the section first: a debug file's program headers may point at stripped contents.
  build_id_ = build_id_in_notes(contents(".note.gnu.build-id"));
  if (!build_id_.empty()) return true;
  build_id_ = build_id_in_segments([this](std::uint64_t offset, std::size_t size) {
    return std::string{fields(bytes()).skip(offset).rest().substr(0, size)};
  });
  return true;
}

void ElfFile::read_sections() {
  const Elfutils& lib = elfutils();
  std::size_t names = 0;
  if (lib.elf_getshdrstrndx(elf_, &names) != 0) return;
  sections_.emplace_back();
  for (Elf_Scn* next = nullptr; (next = lib.elf_nextscn(elf_, next)) != nullptr;) {
    Section& added = sections_.emplace_back(Section{.handle = next});
    if (lib.gelf_getshdr(next, &added.header) == nullptr) continue;
    if (const char* name = lib.elf_strptr(elf_, names, added.header.sh_name)) added.name = name;
  }
}

void ElfFile::read_segments() {
  const Elfutils& lib = elfutils();
  std::size_t count = 0;
  if (lib.elf_getphdrnum(elf_, &count) != 0) return;
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Phdr segment{};
    if (lib.gelf_getphdr(elf_, static_cast<int>(index), &segment) == nullptr) return;
    if (segment.p_type == PT_LOAD) loads_.push_back(segment);
  }
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t offset) const {
  for (const GElf_Phdr& load : loads_) {
    if (offset - load.p_offset < load.p_filesz) return offset - load.p_offset + load.p_vaddr;
  }
  return {};
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  for (const GElf_Phdr& load : loads_) {
    if (address - load.p_vaddr < load.p_filesz) return address - load.p_vaddr + load.p_offset;
  }
  return {};
}

std::string_view ElfFile::bytes() const {
  std::size_t size = 0;
  const char* start = elfutils().elf_rawfile(elf_, &size);
  return {start, start == nullptr ? 0 : size};
}

std::string_view ElfFile::bytes_at(std::uint64_t address) const {
  for (const GElf_Phdr& load : loads_) {
    const std::uint64_t into = address - load.p_vaddr;
    if (into < load.p_filesz)
      return fields(bytes()).skip(load.p_offset + into).rest().substr(0, load.p_filesz - into);
  }
  return {};
}

perfdata::FieldReader ElfFile::fields(std::string_view bytes) const {
  using perfdata::ByteOrder;
  return {bytes, header_.e_ident[EI_DATA] == ELFDATA2MSB ? ByteOrder::big : ByteOrder::little};
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  for (const Section& candidate : sections_) {
    if (candidate.name == name && candidate.header.sh_type != SHT_NOBITS) return &candidate;
  }
  return nullptr;
}

std::string_view ElfFile::contents(std::string_view section_name) const {
  const Section* found = section(section_name);
  return found == nullptr ? "" : bytes_of(elfutils().elf_getdata(found->handle, nullptr));
}

const ElfFile::Section* ElfFile::debug_section(const std::string& name) const {
  const Section* plain = section(".debug_" + name);
  return plain != nullptr ? plain : section(".zdebug_" + name);
}

Error ElfFile::unreadable(std::string_view section, std::string_view why) const {
  return {Errc::unsupported, fmt::format("{} of {} {}", section, path_, why),
          "build or install the file again, with that section uncompressed"};
}

Result<std::string_view> ElfFile::unpacked(const Section& section) const {
  const auto known = unpacked_.find(&section);
  if (known != unpacked_.end()) return known->second;
  return unpacked_.emplace(&section, unpack(section)).first->second;
}

Result<std::string_view> ElfFile::unpack(const Section& section) const {
  const Elfutils& lib = elfutils();
  const auto contents = [&] { return bytes_of(lib.elf_getdata(section.handle, nullptr)); };
  const bool old_form = section.name.starts_with(".zdebug_");
  GElf_Chdr header{.ch_type = ELFCOMPRESS_ZLIB};
  if (old_form) {  // "ZLIB", and the size.
    header.ch_size = perfdata::FieldReader{contents(), perfdata::ByteOrder::big}.skip(4).u64();
  } else if ((section.header.sh_flags & SHF_COMPRESSED) == 0) {
    if (contents().size() == section.header.sh_size) return contents();
    return unreadable(section.name, "is cut off");
  } else if (lib.gelf_getchdr(section.handle, &header) == nullptr) {
    return unreadable(section.name, "is damaged");
  }
  if (header.ch_size > max_section_bytes)
    return unreadable(section.name, unpacks_to_over(max_section_bytes));
  constexpr std::uint32_t zstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.
  if (header.ch_type == zstd) return unpack_zstd(section, header.ch_size);
  if (header.ch_type != ELFCOMPRESS_ZLIB)
    return unreadable(section.name, fmt::format("has unknown compression {}", header.ch_type));
  if ((old_form ? lib.elf_compress_gnu : lib.elf_compress)(section.handle, 0, 0) < 0)
    return unreadable(section.name, "is compressed with zlib, and damaged");
  return contents();
}

Result<std::string_view> ElfFile::unpack_zstd(const Section& section, std::uint64_t size) const {
  const std::string_view packed =
      fields(bytes_of(elfutils().elf_getdata(section.handle, nullptr)))
          .skip(word_size() == 4 ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr))
          .rest();
  // The buffer is not zeroed, so a false size in the header costs no memory.
  char* room = zstd_buffers_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get();
  const auto written = perfdata::decompress_zstd(packed, {room, size});
  if (!written) {
    return Error{Errc::unsupported,
                 fmt::format("{} is compressed with zstd, and libzstd is missing", path_),
                 "install libzstd (Debian: libzstd1)"};
  }
  if (*written != size) return unreadable(section.name, "is compressed with zstd, and damaged");
  return std::string_view{room, size};
}

Result<std::unique_ptr<ElfFile>> ElfFile::mini_debug_file() const {
  constexpr std::string_view name = ".gnu_debugdata";
  const std::string_view packed = contents(name);
  if (packed.empty()) return std::unique_ptr<ElfFile>{};
  if (elfutils().lzma_stream_buffer_decode == nullptr)
    return unreadable(name, "is compressed with xz, and libdw was built without liblzma");
  constexpr std::size_t most = max_mini_debug_bytes;
  for (std::size_t room = packed.size() * 4; room < most;) {
    room = std::min(room * 2, most);
    std::string bytes(room, '\0');
    std::uint64_t memory_limit = most;
    std::size_t taken = 0;
    std::size_t made = 0;
    const lzma_ret outcome = elfutils().lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &taken,
        packed.size(), reinterpret_cast<std::uint8_t*>(bytes.data()), &made, room);
    if (outcome == LZMA_BUF_ERROR) continue;
    if (auto file = from_bytes(bytes.substr(0, made)); file && outcome == LZMA_OK) return file;
    return unreadable(name, "is damaged");
  }
  return unreadable(name, unpacks_to_over(most));
}

}  // namespace perftally::profile
