#include "engines/soft/region/loader.hpp"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>
#include <vector>

#include "engines/soft/image.hpp"
#include "os/mapping.hpp"

namespace perftally::soft {
namespace {

struct Loaded {
  os::Mapping memory;
  Attach attach = nullptr;
};

template <class T>
T read_image(std::size_t offset) {
  T value;
  std::memcpy(&value, image().subspan(offset, sizeof value).data(), sizeof value);
  return value;
}

std::vector<Elf64_Phdr> loadable_segments(const Elf64_Ehdr& header) {
  std::vector<Elf64_Phdr> segments;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read_image<Elf64_Phdr>(header.e_phoff + index * header.e_phentsize);
    if (segment.p_type == PT_LOAD) segments.push_back(segment);
  }
  return segments;
}

bool protect(std::byte* base, const Elf64_Phdr& segment) {
  const std::size_t into_page = segment.p_vaddr % static_cast<std::size_t>(getpagesize());
  const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  return mprotect(base + segment.p_vaddr - into_page, into_page + segment.p_memsz, protection) == 0;
}

Result<Loaded> map_image() {
  if (image().empty()) return Error{Errc::unsupported, "this build has no translator"};
  const auto header = read_image<Elf64_Ehdr>(0);
  const std::vector<Elf64_Phdr> segments = loadable_segments(header);
  auto memory = os::Mapping::anonymous(segments.back().p_vaddr + segments.back().p_memsz);
  PERFTALLY_TRY(memory);

  std::byte* const base = memory->bytes().data();
  for (const Elf64_Phdr& segment : segments) {
    std::ranges::copy(image().subspan(segment.p_offset, segment.p_filesz), base + segment.p_vaddr);
  }
  for (const Elf64_Phdr& segment : segments) {
    if (protect(base, segment)) continue;
    return system_error(errno, "cannot make the translator's memory executable",
                        "allow this program to generate code");
  }
  return Loaded{std::move(*memory),
                reinterpret_cast<Attach>(base + header.e_entry + PERFTALLY_ATTACH_OFFSET)};
}

}  // namespace

Result<Attach> load_translator() {
  // Set without a lock, since a fork could catch another thread holding one.
  static std::atomic<const Loaded*> the_translator{nullptr};
  const Loaded* known = the_translator;
  if (known != nullptr) return known->attach;

  auto mapped = map_image();
  PERFTALLY_TRY(mapped);
  auto ours = std::make_unique<const Loaded>(std::move(*mapped));
  if (the_translator.compare_exchange_strong(known, ours.get())) known = ours.release();
  return known->attach;
}

}  // namespace perftally::soft
