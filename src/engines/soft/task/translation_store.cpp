#include "engines/soft/task/translation_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <vector>

#include "engines/soft/binaries.hpp"
#include "os/files/offered_file.hpp"
#include "os/files/output_file.hpp"

namespace perftally::soft {
namespace {

using translator::BatchHeader;
using translator::StoreIndex;

/// Differs for another build of the translator or of Zydis, and for settings that change the code.
std::uint64_t version_of(const translator::Settings& settings) {
  const std::hash<std::string_view> hash;
  struct stat decoder {};
  stat(settings.link.decoder.path, &decoder);
  return hash(fmt::format("{} {} {} {} {}",
                          hash({reinterpret_cast<const char*>(image().data()), image().size()}),
                          decoder.st_ino, decoder.st_size, decoder.st_ctime, settings.hot_passes));
}

/// A file with no name. It lies on a disk if possible, since a compiler's translations would add
/// tens of megabytes to the memory that the command needs.
os::Descriptor create_store(const std::optional<CacheDirectory>& cache, std::size_t size) {
  const auto create_in = [](int directory, const char* path) {
    constexpr int flags = O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC;
    return os::Descriptor{openat(directory, path, flags, S_IRUSR | S_IWUSR)};
  };
  if (auto file = cache ? create_in(cache->descriptor(), ".") : os::Descriptor{}) return file;
  std::error_code ignored;
  if (auto file = create_in(AT_FDCWD, std::filesystem::temp_directory_path(ignored).c_str()))
    return file;
  auto file = os::create_memory_file("perftally-translations", size);
  return file ? std::move(*file) : os::Descriptor{};
}

/// The batches of one key in the store.
struct NewBatches {
  struct Place {
    off_t offset;
    std::uint32_t size;
  };
  std::vector<Place> places;
  std::uint64_t bytes = 0;
  std::uint32_t follows = ~0U;
};

void copy_batches(int store, const NewBatches& batches, const os::Descriptor& file) {
  constexpr std::size_t write_size = 128 << 10;
  std::string buffer;
  buffer.reserve(write_size + BatchHeader::most_bytes);
  for (const auto& place : batches.places) {
    buffer.resize(buffer.size() + place.size);
    if (pread(store, &buffer[buffer.size() - place.size], place.size, place.offset) != place.size)
      return;
    if (buffer.size() < write_size && &place != &batches.places.back()) continue;
    if (!os::write_all(file.get(), buffer, "the cache")) return;
    buffer.clear();
  }
}

}  // namespace

TranslationStore::TranslationStore(const LedgerFile& ledger) : index_(ledger.ledger().store_index) {
  translator::Settings& settings = ledger.ledger();
  // These tools keep data about each block that is not saved with it.
  if (settings.by_function || settings.models != 0) return;
  const auto slots = static_cast<std::uint32_t>(std::min<std::size_t>(
      StoreIndex::most_slots, os::file_size_limit() / BatchHeader::most_bytes));
  directory_ = CacheDirectory::open();
  if (!directory_) placeholder_ = os::Descriptor{open("/", O_PATH | O_CLOEXEC)};
  file_ = create_store(directory_, std::size_t{slots} * BatchHeader::most_bytes);
  if (!file_ || !describe_own_file(settings.reuse.store, file_.get())) return;
  settings.reuse.slots = slots_ = slots;
  settings.reuse.version = version_of(settings);
  settings.reuse.user = geteuid();
  if (!directory_) return;
  const std::string_view store = settings.reuse.store.path;
  fmt::format("{}/{}", store.substr(0, store.rfind('/')), directory_->descriptor())
      .copy(settings.reuse.directory, sizeof settings.reuse.directory - 1);
}

void TranslationStore::keep() const {
  if (!directory_) return;
  std::map<std::uint64_t, NewBatches> by_key;
  for (std::uint32_t slot = 0, end = std::min(index_.claimed.load(), slots_); slot < end; ++slot) {
    const off_t offset = off_t{slot} * BatchHeader::most_bytes;
    BatchHeader header{};
    if (pread(file_.get(), &header, sizeof header, offset) != sizeof header ||
        !header.has_valid_size() || index_.tags[slot] != StoreIndex::tag_of(header.key))
      continue;
    NewBatches& batches = by_key[header.key];
    batches.places.push_back({offset, header.size});
    batches.bytes += header.size;
    batches.follows = std::min(batches.follows, header.follows);
  }
  for (const auto& [key, batches] : by_key) {
    // A write beyond `ulimit -f` would raise SIGXFSZ.
    if (batches.follows + batches.bytes > os::file_size_limit()) continue;
    directory_->make_room(batches.bytes);
    if (const os::Descriptor file = directory_->extend(key, batches.follows))
      copy_batches(file_.get(), batches, file);
  }
}

}  // namespace perftally::soft
