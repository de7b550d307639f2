#include "engines/soft/task/run_notes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "engines/soft/ledger/file.hpp"
#include "launch/untranslatable.hpp"

namespace perftally::soft {
namespace {

using translator::MappedFiles;

bool is_overwritten(const std::string& path, const MappedFiles::Version& mapped) {
  constexpr unsigned wanted = STATX_INO | STATX_MTIME | STATX_BTIME;
  struct statx now {};
  if (statx(AT_FDCWD, path.c_str(), AT_NO_AUTOMOUNT, wanted, &now) != 0 ||
      (now.stx_mask & wanted) != wanted)
    return false;
  // A new file may reuse the inode number of a removed one, but has a later creation time.
  const bool is_same_file = now.stx_ino == mapped.inode &&
                            makedev(now.stx_dev_major, now.stx_dev_minor) == mapped.device &&
                            MappedFiles::nanoseconds(now.stx_btime) <= mapped.changed_ns;
  return is_same_file && MappedFiles::nanoseconds(now.stx_mtime) != mapped.modified_ns &&
         !mapped.is_excused;
}

}  // namespace

std::string find_overwritten(const MappedFiles& files) {
  for (const MappedFiles::Version& mapped : std::span{files.versions, files.size()}) {
    const std::size_t start = mapped.path % sizeof files.text;
    std::string path{files.text + start, strnlen(files.text + start, sizeof files.text - start)};
    if (is_overwritten(path, mapped)) return path;
  }
  return "";
}

std::vector<std::string> uncounted_code_notes(const translator::Ledger& ledger) {
  std::vector<std::string> notes;
  for (std::size_t kind = 0; kind < translator::native_reason_count; ++kind) {
    const tool::UntranslatableText& text = tool::untranslatable_texts[kind];
    const std::int32_t count = ledger.native_code[kind].count;
    if (count == 0) continue;
    const std::string program = text_in(ledger.native_code[kind].program);
    notes.push_back(fmt::format("{} ran natively and was not counted{}: {}; fix: {}",
                                program.empty() ? "some code" : program,
                                count > 1 ? fmt::format(" (one of {} such cases)", count) : "",
                                text.cause, ledger.emulates_pmu ? text.fix_under_run : text.fix));
  }
  std::string stale = find_overwritten(ledger.mapped_files);
  if (stale.empty()) stale = text_in(ledger.stale_code);
  if (stale.empty() && ledger.has_patches && ledger.unverified_processes > 0)
    stale = "a process that was killed or left running, while another patched memory";
  if (!stale.empty()) {
    notes.push_back(fmt::format(
        "code was overwritten during the run, and the old code may have run in its place: {}; "
        "fix: replace programs and libraries by renaming, and do not patch running code",
        stale));
  }
  if (const std::string failure = text_in(ledger.failure); !failure.empty())
    notes.push_back("the soft engine gave up and killed a process: " + failure);
  return notes;
}

Result<void> check_ledger(bool damaged) {
  if (!damaged) return {};
  return Error{Errc::io, "the soft engine's counts were overwritten, or cannot be read",
               "look for stray writes in the command"};
}

}  // namespace perftally::soft
