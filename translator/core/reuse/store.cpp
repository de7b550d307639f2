#include "translator/core/reuse/store.hpp"

#include "translator/linux/exec/launcher.hpp"
#include "translator/linux/files.hpp"

namespace perftally::translator {
namespace {

StoreIndex& store_index() { return process.ledger->store_index; }
Word offset_of(std::uint32_t slot) { return Word{slot} * BatchHeader::most_bytes; }

}  // namespace

void open_cache_file(File& file, Word key) {
  const Settings::Reuse& settings = process.settings.reuse;
  if (settings.directory[0] == 0) return;
  char path[sizeof settings.directory + 32];
  TextWriter{path} << settings.directory << "/" << Hex{key} << BatchHeader::file_suffix;
  file.reset(sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  if (!file) return;
  const struct stat status = status_of(file.get());
  if (!S_ISREG(status.st_mode) || !is_private_to(settings.user, status)) file.reset(-1);
}

std::uint32_t Store::size() {
  return std::min(store_index().claimed.load(), process.settings.reuse.slots);
}

bool Store::open() {
  if (!file_) open_for_writing(file_, process.settings.reuse.store);
  return static_cast<bool>(file_);
}

bool Store::read_next(Batch& batch, Word key, std::uint32_t& slot, std::uint32_t end) {
  while (slot < end) {
    const std::uint32_t next = slot++;
    if (store_index().tags[next] == StoreIndex::tag_of(key) && open() &&
        batch.read(file_.get(), offset_of(next), key))
      return true;
  }
  return false;
}

std::uint32_t Store::write(const Batch& batch) {
  const std::uint32_t slots = process.settings.reuse.slots;
  // A write beyond `ulimit -f` would raise SIGXFSZ.
  if (size() == slots || limit_on(RLIMIT_FSIZE).rlim_cur < offset_of(slots) || !open()) return 0;
  const std::uint32_t slot = store_index().claimed++;
  if (slot >= slots ||
      sys(SYS_pwrite64, file_.get(), &batch, batch.size(), offset_of(slot)) != batch.size())
    return 0;
  store_index().tags[slot] = StoreIndex::tag_of(batch.key());
  return slot + 1;
}

}  // namespace perftally::translator
