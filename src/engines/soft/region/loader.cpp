#include "engines/soft/region/loader.hpp"

#include <elf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "engines/soft/binaries.hpp"
#include "os/files/offered_file.hpp"
#include "os/mapping.hpp"
#include "os/worker.hpp"

namespace perftally::soft {
namespace {

struct LoadedTranslator {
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

Result<LoadedTranslator> map_image() {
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
  return LoadedTranslator{std::move(*memory), reinterpret_cast<Attach>(base + header.e_entry +
                                                                       PERFTALLY_ATTACH_OFFSET)};
}

}  // namespace

Result<Attach> load_translator() {
  // Set without a lock, since a fork could catch another thread holding one.
  static std::atomic<const LoadedTranslator*> the_translator{nullptr};
  const LoadedTranslator* known = the_translator;
  if (known != nullptr) return known->attach;

  auto mapped = map_image();
  PERFTALLY_TRY(mapped);
  auto ours = std::make_unique<const LoadedTranslator>(std::move(*mapped));
  if (the_translator.compare_exchange_strong(known, ours.get())) known = ours.release();
  return known->attach;
}

translator::CodeLog* code_log() {
  using translator::CodeLog;
  // Set without a lock, since a fork could catch another thread holding one.
  static std::atomic<CodeLog*> the_log{nullptr};
  CodeLog* known = the_log;
  if (known != nullptr) return known;

  const os::Descriptor offered = os::open_from_ancestor(
      [](pid_t tool) { return os::open_memory_file_of(tool, CodeLog::file_name); });
  const int access = PROT_READ | PROT_WRITE | (offered ? 0 : PROT_EXEC);
  const int flags = MAP_SHARED | (offered ? 0 : MAP_ANONYMOUS | MAP_NORESERVE);
  void* const memory = mmap(nullptr, sizeof(CodeLog), access, flags, offered.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  if (the_log.compare_exchange_strong(known, static_cast<CodeLog*>(memory))) return the_log;
  munmap(memory, sizeof(CodeLog));
  return known;
}

void install_cancellation_handler() {
  static std::atomic_flag installed;
  if (__libc_single_threaded != 0 || installed.test_and_set()) return;

  // The thread must be alive when it is cancelled, so it waits for a mutex, which is not a
  // cancellation point.
  const auto wait = [](void* gate) -> void* {
    const std::lock_guard passed{*static_cast<std::mutex*>(gate)};
    return nullptr;
  };
  std::mutex gate;
  std::unique_lock closed{gate};
  if (const auto thread = os::start_thread(wait, &gate)) {
    pthread_cancel(*thread);
    closed.unlock();
    pthread_join(*thread, nullptr);
  }
}

}  // namespace perftally::soft
