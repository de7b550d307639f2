#include "counting/region_channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "counting/region_socket.hpp"
#include "os/process_info.hpp"

namespace perftally::counting {
namespace {

constexpr const char* tool_name = "perftally";
constexpr const char* file_name = "perftally-regions";
/// A search would cost the program more, the more files the tool has open. Shells take descriptors
/// from 10 up and from 63 down, and from 64 on the kernel has to grow its table.
constexpr int usual_descriptor = 40;

os::Descriptor open_if_table(const std::string& path) {
  std::array<char, 64> link{};
  if (readlink(path.c_str(), link.data(), link.size() - 1) < 0 ||
      link.data() != fmt::format("/memfd:{} (deleted)", file_name)) {
    return {};
  }
  return os::Descriptor{open(path.c_str(), O_RDWR | O_CLOEXEC)};
}

os::Descriptor table_file_of(pid_t tool, const os::FileTree& files) {
  const std::string directory = fmt::format("/proc/{}/fd/", tool);
  if (auto file = open_if_table(directory + std::to_string(usual_descriptor))) return file;
  for (const std::string& fd : files.list(directory)) {
    if (auto file = open_if_table(directory + fd)) return file;
  }
  return ask_for_table(tool);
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

/// `ulimit -f` applies to a memfd too, and going over it raises SIGXFSZ.
std::size_t largest_table_file() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<std::size_t>(RegionTable::capacity, limit.rlim_cur);
}

/// The file is sparse: it takes memory only as the table fills.
Result<OfferedTable> create_table_file(const char* name, const RegionRequest& request) {
  const std::size_t size = largest_table_file();
  if (size < 4096) return system_error(EFBIG, "cannot share memory for named regions");
  os::Descriptor file{memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return system_error(errno, "cannot share memory for named regions");
  }
  auto memory = TableMemory::of_file(file.get(), size);
  PERFTALLY_TRY(memory);
  auto table = RegionTable::create(std::move(*memory), request);
  PERFTALLY_TRY(table);
  return OfferedTable{std::move(file), std::move(*table)};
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
  prctl(PR_SET_NAME, tool_name);  // In case the executable was renamed.
  return offered;
}

Result<RegionTable> private_region_table() {
  if (largest_table_file() == RegionTable::capacity) {
    if (auto own = create_table_file("perftally-totals", {})) return std::move(own->table);
  }
  auto memory = TableMemory::anonymous();
  PERFTALLY_TRY(memory);
  return RegionTable::create(std::move(*memory), {});
}

std::optional<RegionTable> find_offered_table() {
  const os::FileTree files;
  for (pid_t ancestor = getppid(); ancestor > 0;) {
    const auto status = os::thread_status(files, ancestor);
    // Where /proc is missing or hides it, this ancestor may still be the tool.
    if (!status) return adopt_table_file(ask_for_table(ancestor));
    if (status->name == tool_name) {
      if (const auto file = table_file_of(ancestor, files)) return adopt_table_file(file);
    }
    ancestor = status->parent;
  }
  return std::nullopt;
}

}  // namespace perftally::counting
