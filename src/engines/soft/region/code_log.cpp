#include "engines/soft/region/code_log.hpp"

#include <sys/mman.h>

#include "os/files/offered_file.hpp"

namespace perftally::soft {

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

}  // namespace perftally::soft
