#include "profile/symbols/jit/jit_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <unordered_map>

#include "base/text.hpp"
#include "perfdata/field_reader.hpp"
#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/image.hpp"
#include "profile/symbols/limits.hpp"
#include "profile/symbols/range_map.hpp"

namespace perftally::profile {
namespace {

Error too_large(const std::string& path, const std::string& limit) {
  return {Errc::unsupported,
          fmt::format("no symbols for generated code: {} is over the limit of {}", path, limit),
          "run the program for a shorter time"};
}

Error too_many_functions(const std::string& path) {
  return too_large(path, group_digits(max_jit_functions) + " functions");
}

Error damaged_jitdump(const std::string& path, std::uint64_t offset) {
  return {Errc::io,
          fmt::format("no symbols for generated code: {} is damaged at byte {}", path, offset),
          "record again, or have the runtime write a perf map"};
}

std::optional<std::uint64_t> take_hex(std::string_view& line) {
  const std::size_t end = std::min(line.find_first_of(" \t"), line.size());
  const auto number = parse_unsigned(line.substr(0, end), 16);
  line = trim(line.substr(end));
  return number;
}

class JitdumpReader {
 public:
  JitdumpReader(const os::Descriptor& file, const std::string& path) : file_(file), path_(path) {}

  Result<Jitdump> read() {
    const std::uint64_t size = size_of(file_);
    if (size > max_jitdump_bytes) return too_large(path_, byte_size(max_jitdump_bytes));
    if (size < header_size) return std::move(dump_);  // The runtime has not flushed it yet.
    const auto first = read_header();
    if (!first) return damaged_jitdump(path_, 0);
    for (std::uint64_t offset = *first; offset + prefix_size <= size;) {
      perfdata::FieldReader prefix = fields_at(offset, prefix_size);
      const std::uint32_t kind = prefix.u32();
      const std::uint64_t length = prefix.u32();
      const std::uint64_t stamp = prefix.u64();
      // A runtime that writes through a mapping leaves zeros after its last record.
      if (length == 0 || offset + length > size) break;
      if (length < prefix_size) return damaged_jitdump(path_, offset);
      if (kind == code_load || kind == code_move) {
        if (++loads_ > max_jit_functions) return too_many_functions(path_);
        add(kind, stamp, fields_at(offset + prefix_size, length - prefix_size));
      }
      offset += length;
    }
    return std::move(dump_);
  }

 private:
  static constexpr std::uint64_t header_size = 40;
  static constexpr std::uint64_t prefix_size = 16;
  static constexpr std::uint32_t code_load = 0;
  static constexpr std::uint32_t code_move = 1;

  /// Reads at most 64 KiB, which skips most of the code after a name. Valid until the next call.
  perfdata::FieldReader fields_at(std::uint64_t offset, std::uint64_t size) {
    constexpr std::uint64_t most = 64 << 10;
    size = std::min(size, most);
    if (offset < buffer_offset_ || offset + size > buffer_offset_ + buffer_.size()) {
      buffer_ = read_at(file_, offset, 2 * most);
      buffer_offset_ = offset;
    }
    return {std::string_view{buffer_}.substr(offset - buffer_offset_, size), order_};
  }

  /// Returns the offset of the first record, or nothing if the header is invalid.
  std::optional<std::uint64_t> read_header() {
    constexpr std::uint32_t magic = 0x4a695444;
    if (fields_at(0, 4).u32() != magic) order_ = perfdata::ByteOrder::big;
    perfdata::FieldReader header = fields_at(0, header_size);
    if (header.u32() != magic) return {};
    const std::uint64_t size = header.skip(4).u32();  // After the version.
    pid_ = header.skip(8).i32();                      // After the machine and padding.
    constexpr std::uint64_t arch_timestamp = 1;
    dump_.has_times = (header.skip(8).u64() & arch_timestamp) == 0;
    return size < header_size ? std::nullopt : std::optional{size};
  }

  void add(std::uint32_t kind, std::uint64_t stamp, perfdata::FieldReader body) {
    const std::int32_t pid = body.i32();
    body.skip(kind == code_move ? 20 : 12);  // The tid, the vma and a move's old address.
    const std::uint64_t start = body.u64();
    const std::uint64_t size = body.u64();
    std::string_view& name = names_[body.u64()];
    if (kind == code_load) name = dump_.own.keep(body.text());
    if (body.overrun() || name.empty()) {
      name = {};
      return;
    }
    CodeHistory& history = pid == pid_ || pid == 0 ? dump_.own : dump_.of_children[pid];
    history.add({start, end_of(start, size), stamp, name});
  }

  const os::Descriptor& file_;
  const std::string& path_;
  perfdata::ByteOrder order_ = perfdata::ByteOrder::little;
  std::string buffer_;
  std::uint64_t buffer_offset_ = 0;
  std::int32_t pid_ = 0;
  std::uint64_t loads_ = 0;
  std::unordered_map<std::uint64_t, std::string_view> names_;  ///< By code index, for moves.
  Jitdump dump_;
};

}  // namespace

/// A line is "START SIZE name".
Result<CodeHistory> read_perf_map(const os::Descriptor& file, const std::string& path) {
  if (size_of(file) > max_perf_map_bytes) return too_large(path, byte_size(max_perf_map_bytes));
  CodeHistory history;
  read_lines(file, [&](std::string_view line, std::uint64_t end) {
    const auto start = take_hex(line);
    const auto size = take_hex(line);
    if (start && size && !line.empty() && history.size() <= max_jit_functions)
      history.add({*start, end_of(*start, *size), end, history.keep(line)});
  });
  if (history.size() > max_jit_functions) return too_many_functions(path);
  return history;
}

bool is_jitdump_path(std::string_view path) {
  return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}

Result<Jitdump>& Jitdumps::read(const os::Descriptor& file, const std::string& path) {
  struct stat status {};
  fstat(file.get(), &status);
  const Identity identity{status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_nsec};
  const auto known = by_file_.find(identity);
  if (known != by_file_.end()) return known->second;
  return by_file_.emplace(identity, JitdumpReader{file, path}.read()).first->second;
}

}  // namespace perftally::profile
