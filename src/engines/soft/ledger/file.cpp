#include "engines/soft/ledger/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "base/text.hpp"
#include "engines/soft/binaries.hpp"
#include "os/files/offered_file.hpp"
#include "os/files/output_file.hpp"

namespace perftally::soft {
namespace {

using translator::Ledger;
using translator::RuntimeFiles;

constexpr unsigned memfd_flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
constexpr unsigned memfd_executable = 0x10;  // MFD_EXEC, which kernels before 6.3 refuse.
/// An exec needs a new table and counter page before the old ones have been freed.
constexpr std::uint32_t fewest_chunks = 4;

off_t offset_of(std::uint32_t chunk) { return static_cast<off_t>(Ledger::offset_of(chunk)); }

Error too_few_chunks(std::uint32_t needed) {
  return {Errc::resources,
          fmt::format("the soft engine needs a file size limit of at least {} MiB",
                      Ledger::offset_of(needed) >> 20),
          "raise `ulimit -f`"};
}

/// PERFTALLY_HOT_PASSES affects only speed. It lets small tests run hot traces.
std::uint32_t hot_passes() {
  const char* setting = std::getenv("PERFTALLY_HOT_PASSES");
  const auto passes = setting != nullptr ? parse_unsigned(setting) : std::nullopt;
  return static_cast<std::uint32_t>(passes.value_or(Ledger::usual_hot_passes));
}

Result<os::Descriptor> write_image() {
  constexpr const char* name = "perftally-translator";
  int fd = memfd_create(name, memfd_flags | memfd_executable);
  if (fd < 0 && errno == EINVAL) fd = memfd_create(name, memfd_flags);
  if (const int cause = errno; fd < 0) {
    return system_error(cause, "the soft engine cannot make an executable memory file",
                        cause == EACCES ? "sudo sysctl vm.memfd_noexec=1"
                                        : "allow memfd_create in the seccomp profile");
  }
  os::Descriptor file{fd};
  const std::string_view bytes{reinterpret_cast<const char*>(image().data()), image().size()};
  PERFTALLY_TRY(os::write_all(fd, bytes, "the translator"));
  fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE);
  return file;
}

Result<void> describe(RuntimeFiles::File& file, const std::string& path) {
  struct stat status {};
  errno = ENAMETOOLONG;
  if (path.size() >= sizeof file.path || stat(path.c_str(), &status) != 0) {
    const int cause = errno;
    return system_error(cause, fmt::format("the soft engine cannot use {}", path));
  }
  path.copy(file.path, path.size());
  file.device = status.st_dev;
  file.inode = status.st_ino;
  return {};
}

/// Adds `size` bytes of counters to `tally`, each multiplied by the weight at the same position.
bool add_range(translator::EventCounts& tally, int fd, off_t counters_at, off_t weights_at,
               off_t size, const LedgerFile::RunVisitor& visit) {
  static_assert(sizeof(translator::BlockEvents) == sizeof(std::uint64_t));
  std::array<std::uint64_t, 2048> counters;
  std::array<translator::BlockEvents, counters.size()> weights;
  for (off_t done = 0; done < size; done += off_t{sizeof counters}) {
    const off_t wanted = std::min(size - done, off_t{sizeof counters});
    const auto bytes = static_cast<std::size_t>(wanted);
    // Counters first: the translator writes a weight before it first increments that counter.
    if (pread(fd, counters.data(), bytes, counters_at + done) != wanted ||
        pread(fd, weights.data(), bytes, weights_at + done) != wanted)
      return false;
    const std::size_t slots = bytes / sizeof counters[0];
    const std::size_t first =
        static_cast<std::size_t>(counters_at + done) % Ledger::chunk_size / sizeof counters[0];
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if (first + slot < translator::event_count) tally.of[first + slot] += counters[slot];
      if (counters[slot] != 0) tally.add(counters[slot], weights[slot]);
    }
    if (visit && !visit({first, {counters.data(), slots}, {weights.data(), slots}})) return false;
  }
  return true;
}

}  // namespace

Result<void> describe_own_file(RuntimeFiles::File& file, int own_descriptor) {
  // Not getpid(): /proc may be that of another PID namespace.
  std::error_code failure;
  const std::string self = std::filesystem::read_symlink("/proc/self", failure);
  if (failure) return Error{Errc::unsupported, "the soft engine needs /proc", "mount it"};
  return describe(file, fmt::format("/proc/{}/fd/{}", self, own_descriptor));
}

Result<LedgerFile> LedgerFile::create() {
  const auto decoder = decoder_path();
  PERFTALLY_TRY(decoder);
  // `ulimit -f` applies to a memory file too, holes included.
  const std::size_t limit = os::file_size_limit();
  if (limit < Ledger::offset_of(fewest_chunks)) return too_few_chunks(fewest_chunks);
  const auto chunks = static_cast<std::uint32_t>(
      std::min<std::size_t>(Ledger::most_chunks, limit / Ledger::chunk_size - 1));
  auto image_file = write_image();
  PERFTALLY_TRY(image_file);

  auto file = os::create_memory_file("perftally-ledger", Ledger::offset_of(chunks));
  PERFTALLY_TRY(file);
  // Otherwise a program could seal the ledger against writing by the programs after it.
  fcntl(file->get(), F_ADD_SEALS, F_SEAL_SEAL);
  auto header = os::Mapping::shared(file->get(), sizeof(Ledger));
  PERFTALLY_TRY(header);

  LedgerFile made{std::move(*image_file), std::move(*file), std::move(*header), chunks};
  Ledger& ledger = made.ledger();
  ledger.chunks = chunks;
  ledger.hot_passes = hot_passes();
  // This too affects only speed. It lets tests run the code for older CPUs.
  ledger.portable_models = std::getenv("PERFTALLY_PORTABLE_MODELS") != nullptr;
  ledger.geometry = translator::usual_geometry;
  PERFTALLY_TRY(describe_own_file(ledger.link.image, made.image_.get()));
  PERFTALLY_TRY(describe_own_file(ledger.link.ledger, made.file_.get()));
  PERFTALLY_TRY(describe(ledger.link.decoder, *decoder));
  return made;
}

Result<void> LedgerFile::share_regions(int table) const {
  return describe_own_file(ledger().link.regions, table);
}

Result<void> LedgerFile::count_by_function() {
  constexpr std::uint32_t needed =
      translator::address_map_chunks + fewest_chunks * translator::chunks_per_claim;
  if (chunks_ < needed) return too_few_chunks(needed);
  ledger().by_function = by_function_ = true;
  return {};
}

bool LedgerFile::read(std::uint32_t chunk, std::size_t offset, std::span<std::byte> to) const {
  return pread(file_.get(), to.data(), to.size(), offset_of(chunk) + static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(to.size());
}

std::optional<translator::EventCounts> LedgerFile::add_up(std::uint32_t counter_page,
                                                          std::uint32_t table,
                                                          const RunVisitor& visit) const {
  const int fd = file_.get();
  const off_t end = offset_of(counter_page + 1);
  const off_t to_table = offset_of(table) - offset_of(counter_page);
  translator::EventCounts tally{};
  for (off_t hole = offset_of(counter_page); hole < end;) {
    const off_t data = lseek(fd, hole, SEEK_DATA);
    if (data >= end || (data < 0 && errno == ENXIO)) break;
    hole = std::min(end, lseek(fd, data, SEEK_HOLE));
    if (hole < 0 || !add_range(tally, fd, data, data + to_table, hole - data, visit))
      return std::nullopt;
  }
  return tally;
}

bool LedgerFile::erase(std::uint32_t chunk) const {
  const off_t chunks = by_function_ ? translator::chunks_per_claim : 1;
  return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(chunk),
                   chunks * off_t{Ledger::chunk_size}) == 0;
}

std::string text_in(std::span<const char> array) {
  std::string text{array.begin(), array.end()};
  text.resize(std::min(text.size(), text.find('\0')));
  return text;
}

}  // namespace perftally::soft
