#include "translator/core/stale_code.hpp"

#include <fcntl.h>

#include <utility>

#include "translator/core/code_cache.hpp"
#include "translator/support/private_pages.hpp"

namespace perftally::translator {
namespace {

/// Compares a Source's hash with memory, which is unreadable if its file has been truncated.
class SourceChecker {
 public:
  void operator()(const CodeCache::Source& source) {
    if (source.hash == 0) return;
    if (!is_readable(source.start) || !is_readable(source.start + source.size - 1) ||
        hash_of_code(pointer<std::uint8_t>(source.start), source.size) != source.hash)
      report_stale_code();
  }

 private:
  /// Asks the kernel about each page only once, as a rule.
  bool is_readable(Address address) {
    Address& known = readable_pages_[address / page_size % remembered_pages];
    if (known != page_floor(address) && !readable(address, 1)) return false;
    known = page_floor(address);
    return true;
  }

  static constexpr std::size_t remembered_pages = 1024;
  Address readable_pages_[remembered_pages] = {};
};

/// The pages that hold unchecked code. There are far fewer of them than of sources.
class SourcePages {
 public:
  void catch_up(const CodeCache& cache) {
    // Without a change, nothing is written: after a fork, each store costs a page fault.
    if (generation_ != cache.generation()) {
      *this = {};
      generation_ = cache.generation();
    }
    if (sources_seen_ == cache.sources().size()) return;
    for (const CodeCache::Source& source : cache.sources().subspan(sources_seen_)) {
      if (source.hash == 0) continue;
      add(source.start / page_size);
      add((source.start + source.size - 1) / page_size);
    }
    sources_seen_ = cache.sources().size();
  }

  /// False only if none of the first `sources` sources lies in a private page.
  bool may_be_private(const CodeCache& cache, std::size_t sources, PrivatePages& pages) const {
    if (generation_ != cache.generation() || sources_seen_ < sources || is_full_) return true;
    for (const Group& group : groups_) {
      for (Word left = group.pages; left != 0; left &= left - 1) {
        if (pages.may_hold((group.number * group_size + __builtin_ctzll(left)) * page_size))
          return true;
      }
    }
    return false;
  }

 private:
  static constexpr unsigned group_size = 64;
  static constexpr unsigned most_probes = 8;
  struct Group {
    Word number;
    Word pages;  ///< A bit for each. 0 in a free slot.
  };

  void add(Word page) {
    const Word number = page / group_size;
    for (unsigned probe = 0; probe < most_probes; ++probe) {
      Group& group = groups_[(number + probe * Word{37}) % std::size(groups_)];
      if (group.pages != 0 && group.number != number) continue;
      group = {number, group.pages | Word{1} << page % group_size};
      return;
    }
    is_full_ = true;
  }

  Word generation_ = 0;
  std::size_t sources_seen_ = 0;
  bool is_full_ = false;
  Group groups_[256] = {};
};
constinit SourcePages source_pages;

/// The state of the code cache when this process was forked.
struct {
  Word generation;
  std::size_t sources;
} at_fork;

bool is_unverified;

bool describes(const MappedFiles::Version& listed, const struct stat& file) {
  return listed.inode == file.st_ino && listed.device == file.st_dev &&
         listed.modified_ns == MappedFiles::nanoseconds(file.st_mtim);
}

}  // namespace

Word hash_of_code(const std::uint8_t* bytes, std::size_t size) {
  Word hash = size;
  const auto mix = [&hash](Word word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  Word word = 0;
  if (size < sizeof word) {
    for (; size > 0; --size) word = word << 8 | *bytes++;
  } else {
    // The last word overlaps the one before it, which saves a loop over single bytes.
    const std::uint8_t* const last = bytes + size - sizeof word;
    for (; bytes < last; bytes += sizeof word) {
      __builtin_memcpy(&word, bytes, sizeof word);
      mix(word);
    }
    __builtin_memcpy(&word, last, sizeof word);
  }
  mix(word);
  return hash != 0 ? hash : 1;
}

void report_stale_code() {
  ++process.stale_code_reports;
  if (process.launched()) TextWriter{process.ledger->stale_code} << process.executable;
}

void set_unverified(const Locked& /*lock*/, bool unverified) {
  if (std::exchange(is_unverified, unverified) != unverified)
    process.ledger->unverified_processes += unverified ? 1 : -1;
}

void look_for_stale_code(const Locked& lock, Range range) {
  code_cache(lock).for_each_source(range, SourceChecker{});
}

void look_for_stale_code(const Locked& lock) {
  const CodeCache& cache = code_cache(lock);
  const auto sources = cache.sources();
  const std::size_t inherited = cache.generation() == at_fork.generation ? at_fork.sources : 0;
  SourceChecker check;
  constexpr std::size_t ahead = 8;
  for (std::size_t index = inherited; index < sources.size(); ++index) {
    if (index + ahead < sources.size())
      __builtin_prefetch(pointer<void>(sources[index + ahead].start));
    check(sources[index]);
  }
  if (inherited == 0) return;
  // Hashing all of the parent's code would make a fork an eighth slower. The parent and `stat`
  // check the files, so only patched pages are left to check here.
  PrivatePages pages;
  if (!source_pages.may_be_private(cache, inherited, pages)) return;
  for (const CodeCache::Source& source : sources.first(inherited)) {
    if (pages.may_hold(source.start) || pages.may_hold(source.start + source.size - 1))
      check(source);
  }
}

void note_code_to_inherit(const Locked& lock) { source_pages.catch_up(code_cache(lock)); }

void note_inherited_code(const Locked& lock) {
  at_fork = {code_cache(lock).generation(), code_cache(lock).sources().size()};
  if (is_unverified) ++process.ledger->unverified_processes;
}

void look_for_stale_code_at_end(const Locked& lock, const Thread& thread) {
  // A vfork child leaves the check to its parent, which owns the translations.
  if (!process.launched() || thread.shares_only_memory) return;
  look_for_stale_code(lock);
  set_unverified(lock, false);
}

void list_mapped_file(int descriptor, const struct stat& file) {
  MappedFiles& files = process.ledger->mapped_files;
  for (const MappedFiles::Version& listed : std::span{files.versions, files.size()}) {
    if (describes(listed, file)) return;
  }
  if (files.added >= MappedFiles::capacity) return;
  char link[64];
  char path[path_size];
  TextWriter{link} << "/proc/self/fd/" << descriptor;
  const long length = sys(SYS_readlinkat, AT_FDCWD, link, path, sizeof path);
  if (failed(length)) return;
  // Two processes may add the same file at once, which does no harm.
  const std::uint32_t index = files.added++;
  const std::uint32_t start = files.text_used.fetch_add(static_cast<std::uint32_t>(length) + 1);
  if (index >= MappedFiles::capacity || start + length >= long{sizeof files.text}) return;
  __builtin_memcpy(files.text + start, path, static_cast<std::size_t>(length));
  MappedFiles::Version& version = files.versions[index];
  version.path = start;
  version.device = file.st_dev;
  version.modified_ns = MappedFiles::nanoseconds(file.st_mtim);
  version.changed_ns = MappedFiles::nanoseconds(file.st_ctim);
  version.inode = file.st_ino;
}

void excuse_mapped_file(const struct stat& file) {
  MappedFiles& files = process.ledger->mapped_files;
  for (MappedFiles::Version& listed : std::span{files.versions, files.size()}) {
    if (describes(listed, file)) listed.is_excused = true;
  }
}

}  // namespace perftally::translator
