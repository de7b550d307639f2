// Reads an ELF file through libelf. No descriptor is kept: a recording may name thousands of files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/field_reader.hpp"
#include "profile/symbols/elf/elfutils.hpp"

namespace perftally::profile {

class ElfFile {
 public:
  struct Section {
    std::string_view name;
    GElf_Shdr header{};
    Elf_Scn* handle = nullptr;
  };

  /// Mapped contents change if the file is overwritten. Copied contents do not.
  enum class Access { mapped, copied };

  /// Null unless `path` is a regular ELF file. Both functions require `elfutils().loaded`.
  static std::unique_ptr<ElfFile> open(const std::string& path, Access access = Access::mapped);
  static std::unique_ptr<ElfFile> from_bytes(std::string bytes);

  ElfFile() = default;
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] Elf* handle() const { return elf_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] unsigned machine() const { return header_.e_machine; }
  [[nodiscard]] std::string_view build_id() const { return build_id_; }
  /// The link-time address of the byte at a file offset. Empty if no segment loads that byte.
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  [[nodiscard]] std::string_view bytes() const;
  /// The bytes from a link-time address to the end of its segment.
  [[nodiscard]] std::string_view bytes_at(std::uint64_t address) const;
  /// A reader of `bytes` that uses this file's byte order.
  [[nodiscard]] perfdata::FieldReader fields(std::string_view bytes) const;
  [[nodiscard]] unsigned word_size() const {
    return header_.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
  }

  /// Indexed by section number.
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  /// Null if the section is missing, or has no contents in this file.
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] std::string_view contents(std::string_view section_name) const;
  /// Given "info", finds .debug_info or its old compressed form, .zdebug_info.
  [[nodiscard]] const Section* debug_section(const std::string& name) const;
  /// The contents of a section, decompressed if necessary.
  [[nodiscard]] Result<std::string_view> unpacked(const Section& section) const;
  /// The small ELF file in .gnu_debugdata, which keeps the stripped symbols. Null if there is none.
  [[nodiscard]] Result<std::unique_ptr<ElfFile>> mini_debug_file() const;

 private:
  bool read_headers();
  void read_segments();
  void read_sections();
  Result<std::string_view> unpack(const Section& section) const;
  Result<std::string_view> unpack_zstd(const Section& section, std::uint64_t size) const;
  [[nodiscard]] Error unreadable(std::string_view section, std::string_view why) const;

  std::string path_;
  std::string bytes_;
  Elf* elf_ = nullptr;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> loads_;
  std::vector<Section> sections_;
  std::string build_id_;
  mutable std::map<const Section*, Result<std::string_view>> unpacked_;
  mutable std::vector<std::unique_ptr<char[]>> zstd_buffers_;
};

}  // namespace perftally::profile
