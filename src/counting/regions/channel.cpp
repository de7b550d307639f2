#include "counting/regions/channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "counting/regions/socket.hpp"
#include "engines/soft/region/counter.hpp"
#include "os/files/offered_file.hpp"
#include "os/process_info.hpp"

namespace perftally::counting {
namespace {

constexpr const char* file_name = "perftally-regions";
/// The tool keeps the table at this descriptor, because a search would cost the program more with
/// each file that the tool has open. Shells use descriptors from 10 up and from 63 down, and from
/// 64 on the kernel has to grow its descriptor table.
constexpr int usual_descriptor = 40;

os::Descriptor table_file_of(pid_t tool) {
  auto file = os::open_memory_file_of(tool, file_name, usual_descriptor);
  return file ? std::move(file) : ask_for_table(tool);
}

std::optional<RegionTable> adopt_table_file(const os::Descriptor& file) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size < 4096) return std::nullopt;
  auto memory = TableMemory::of_file(file.get(), static_cast<std::size_t>(status.st_size));
  if (memory) return RegionTable::adopt(std::move(*memory));

  // The tool must still learn that it misses our regions.
  const std::uint32_t lost = 1;
  std::ignore = pwrite(file.get(), &lost, sizeof lost, offsetof(region_format::Header, lost_calls));
  return std::nullopt;
}

/// The file is sparse: it takes memory only as the table fills.
Result<OfferedTable> create_table_file(const char* name, const RegionRequest& request) {
  const std::size_t size = std::min(RegionTable::capacity, os::file_size_limit());
  if (size < 4096) return system_error(EFBIG, "cannot share memory for named regions");
  auto file = os::create_memory_file(name, size);
  PERFTALLY_TRY(file);
  auto memory = TableMemory::of_file(file->get(), size);
  PERFTALLY_TRY(memory);
  auto table = RegionTable::create(std::move(*memory), request);
  PERFTALLY_TRY(table);
  return OfferedTable{std::move(*file), std::move(*table)};
}

void announce_private_table() {
  const os::Descriptor file{memfd_create(private_table_name, MFD_CLOEXEC)};
  void* page = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  if (page != MAP_FAILED) munmap(page, 1);
}

bool is_our_descendant(pid_t process) {
  const os::FileTree files;
  while (const auto status = os::thread_status(files, process)) {
    process = status->parent;
    if (process == getpid()) return true;
  }
  return false;
}

}  // namespace

void OfferedTable::serve() const { answer_requests(listener.get(), file.get(), is_our_descendant); }

Result<OfferedTable> offer_region_table(const RegionRequest& request) {
  auto offered = create_table_file(file_name, request);
  PERFTALLY_TRY(offered);
  if (os::Descriptor moved{fcntl(offered->file.get(), F_DUPFD_CLOEXEC, usual_descriptor)})
    offered->file = std::move(moved);
  offered->listener = listen_for_requests();
  prctl(PR_SET_NAME, os::offering_name);  // In case the executable was renamed.
  return offered;
}

Result<RegionTable> private_region_table() {
  announce_private_table();
  if (os::file_size_limit() >= RegionTable::capacity) {
    if (auto own = create_table_file(private_table_name, {})) return std::move(own->table);
  }
  auto memory = TableMemory::anonymous();
  PERFTALLY_TRY(memory);
  return RegionTable::create(std::move(*memory), {});
}

std::optional<RegionTable> find_offered_table() {
  os::Descriptor file = os::open_from_ancestor(table_file_of);
  if (!file) file = soft::region_table_from_translator();
  return adopt_table_file(file);
}

}  // namespace perftally::counting
