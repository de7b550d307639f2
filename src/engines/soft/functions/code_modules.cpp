#include "engines/soft/functions/code_modules.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <climits>
#include <ctime>
#include <unordered_map>

#include "engines/soft/ledger/address_map_reader.hpp"
#include "os/process_info.hpp"
#include "profile/symbols/elf/file_image.hpp"
#include "profile/symbols/user_images.hpp"

namespace perftally::soft {
namespace {

using profile::SymbolProblem;
using translator::JitWindow;

// Small files are copied into memory, so that their symbols survive being overwritten, as by `cp`.
constexpr std::int64_t most_copied_file_bytes = 16 << 20;
constexpr std::int64_t most_copied_bytes = 128 << 20;
constexpr int most_held_descriptors = 256;

profile::JitTime moment_of(translator::JitTime noted) {
  profile::JitTime moment;
  if (noted.time_ns != 0) moment.time_ns = noted.time_ns;
  // An empty perf map proves nothing: the runtime may still be buffering its lines.
  if (noted.map_size != 0)
    moment.map_size = noted.map_size == translator::JitTime::no_map ? 0 : noted.map_size;
  return moment;
}

bool is_system_file(std::string_view path) {
  return path.starts_with("/usr/") || path.starts_with("/lib");
}

bool has_stamp(const std::string& path, const translator::Module::Stamp& stamp) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && translator::Module::Stamp::of(status) == stamp;
}

/// A sandboxed process has its own view of the files, which /proc/PID/root shows. Returns `path`
/// under the root of a descendant that sees the file with `stamp` there, or else `path` itself.
std::string path_from_outside(const std::string& path, const translator::Module::Stamp& stamp) {
  if (!path.starts_with('/') || has_stamp(path, stamp)) return path;
  for (std::vector<std::string> parents{"self"}; !parents.empty();) {
    const std::string tasks = parents.back() + "/task/";
    parents.pop_back();
    for (const std::string& task : os::FileTree{}.list("/proc/" + tasks)) {
      for (const pid_t pid : os::children_of(tasks + task)) {
        std::string inside = fmt::format("/proc/{}/root{}", pid, path);
        if (has_stamp(inside, stamp)) return inside;
        parents.push_back(std::to_string(pid));
      }
    }
  }
  return path;
}

/// The location at offset `border` of the module that holds `place`.
translator::CodeLocation place_until(translator::CodeLocation place, std::uint64_t border) {
  return place - translator::position_at(place) +
         std::min(border, translator::position_at(UINT64_MAX));
}

}  // namespace

class CodeModules::State {
 public:
  explicit State(const LedgerFile& file) : file_(file) {}

  void answer_questions(const Inspector& inspect) {
    using translator::SymbolQueries;
    SymbolQueries& entries = file_.ledger().symbols;
    // The next question is nearly always about the next module.
    for (std::uint32_t tries = 0;
         answered_ != entries.questions && tries < translator::AddressMap::most_modules; ++tries) {
      // Each module is asked about once, unless a process corrupts the ledger.
      if (answered_ > translator::AddressMap::most_modules) return;
      cursor_ = (cursor_ + 1) % translator::AddressMap::most_modules;
      if (entries.modules[cursor_] != SymbolQueries::asked) continue;
      profile::FileImage* image = module(cursor_).image.get();
      if (image != nullptr) inspect(cursor_, *image);
      if (image == nullptr) entries.ran_unsearched = true;
      const bool not_elf = image != nullptr && image->problem() == SymbolProblem::unreadable;
      entries.modules[cursor_] = not_elf ? SymbolQueries::not_elf : SymbolQueries::answered;
      ++answered_;
      ++entries.answers;
      syscall(SYS_futex, &entries.answers, FUTEX_WAKE, INT_MAX);
      tries = 0;
    }
  }

  PlaceName name_of(translator::CodeLocation place) {
    Module& found = module(translator::module_at(place));
    const std::uint64_t position = translator::position_at(place);
    if (found.record.jit_process != 0) return name_generated(found, position, place + 1);
    profile::FileImage* image = checked_image(found);
    if (image == nullptr) return {"", found.name, place_until(place, UINT64_MAX)};
    const auto symbol = image->symbol(position);
    return {symbol ? symbol->name : "", found.name,
            place_until(place, image->next_boundary(position))};
  }

  std::string why_nameless(std::uint32_t index) {
    Module& found = module(index);
    if (found.record.file != 0) return why_nameless(found.record.file);
    if (found.gone) {
      return fmt::format(
          "no symbols for {}: deleted or overwritten before it could be read, or in a sandbox that "
          "is closed to us; fix: keep it until the end, or run perftally inside the sandbox",
          found.path);
    }
    const profile::Image* image = found.image.get();
    if (found.record.jit_process != 0)
      image = &images_.generated_by(*lineage(found.record.jit_process));
    if (image == nullptr)
      return "no symbols for some code: its process could not read /proc/self/maps";
    if (const auto error = image->read_error()) return error->message();
    if (image->problem() == SymbolProblem::unreadable)
      return fmt::format("no symbols for {}: not a readable ELF file", found.path);
    if (image->problem() == SymbolProblem::none) return "";
    return profile::warning_for(image->problem(), std::vector{image->path()}).message();
  }

 private:
  struct Module {
    translator::Module record{};
    std::string path;      ///< The path as the command sees it.
    std::string location;  ///< The path as the tool sees it.
    std::string name = "[unknown]";
    std::unique_ptr<profile::FileImage> image;  ///< Null unless it is a file or the vDSO.
    bool gone = false;
    bool may_change = false;  ///< The file is mapped, and not copied.
    os::Descriptor held;      ///< Shows a change even after the file has been deleted.
  };

  Module& module(std::uint32_t index) {
    const auto [entry, is_new] = modules_.try_emplace(index);
    Module& added = entry->second;
    const auto code = is_new ? read_module(file_, index) : std::nullopt;
    if (!code) return added;
    added.record = code->record;
    added.path = profile::path_on_disk(code->path);
    const bool in_memory = profile::is_anonymous(code->path);
    // The name omits the pid, so that runs can be compared.
    added.name = in_memory ? "[JIT]" : profile::base_name(added.path);
    if (added.record.jit_process == 0) {
      open_file(added);
    } else {
      added.gone = !in_memory && added.record.file == 0 && added.path.starts_with('/');
    }
    return added;
  }

  /// A file that has been rebuilt since it was mapped would give wrong names.
  static bool is_unchanged(const Module& module) {
    if (!module.held) return has_stamp(module.location, module.record.stamp);
    struct stat status {};
    return fstat(module.held.get(), &status) == 0 &&
           translator::Module::Stamp::of(status) == module.record.stamp;
  }

  void open_file(Module& module) {
    using Access = profile::ElfFile::Access;
    const bool stored = module.path.starts_with('/');
    const std::int64_t size = module.record.stamp.size;
    const bool copied = !is_system_file(module.path) && size <= most_copied_file_bytes &&
                        copied_bytes_ + size <= most_copied_bytes;
    if (copied) copied_bytes_ += size;
    module.location = path_from_outside(module.path, module.record.stamp);
    module.image = std::make_unique<profile::FileImage>(images_.files(), module.path);
    module.image->open(copied ? Access::copied : Access::mapped, module.location);
    module.may_change = stored && !copied;
    if (module.may_change && held_descriptors_++ < most_held_descriptors)
      module.held = os::Descriptor{open(module.location.c_str(), O_PATH | O_CLOEXEC)};
    module.gone = stored && !is_unchanged(module);
    if (module.gone) module.image.reset();
  }

  static profile::FileImage* checked_image(Module& module) {
    if (std::exchange(module.may_change, false) && !is_unchanged(module)) module.gone = true;
    return module.gone ? nullptr : module.image.get();
  }

  /// Whether a perf map is from an earlier run. Pids repeat in a container, and so do addresses
  /// under --repeatable.
  [[nodiscard]] bool is_left_over(const std::string& perf_map) const {
    struct stat status {};
    return stat(perf_map.c_str(), &status) == 0 && status.st_mtime < started_;
  }

  std::shared_ptr<const profile::JitProcess> lineage(std::uint32_t index, int depth = 0) {
    std::shared_ptr<profile::JitProcess>& known = lineages_[index];
    if (known) return known;
    CodeGenerator generator = read_generator(file_, index);
    known = std::make_shared<profile::JitProcess>(profile::JitProcess{
        .pid = generator.record.pid, .jitdumps = std::move(generator.jitdumps)});
    if (is_left_over(profile::JitImage::perf_map_path(known->pid))) known->has_perf_map = false;
    const std::uint32_t parent = generator.record.parent;
    if (parent != 0 && parent < index && depth < profile::JitProcess::deepest) {
      known->parent = lineage(parent, depth + 1);
      known->fork = moment_of(generator.record.fork);
      known->fork.map_size = known->fork.map_size.value_or(0);
    }
    return known;
  }

  PlaceName name_generated(Module& home, std::uint64_t position, translator::CodeLocation until) {
    std::uint64_t address = position;
    profile::JitTime moment;
    if (position >= JitWindow::flag) {
      if (sightings_.empty()) sightings_ = read_sightings(file_);
      if (JitWindow::index_at(position) >= sightings_.size()) return {"", home.name, until};
      const JitWindow& sighting = sightings_[JitWindow::index_at(position)];
      address = sighting.address_at(position);
      moment = moment_of(sighting.moment);
    }
    profile::FileImage* file =
        home.record.file != 0 ? checked_image(module(home.record.file)) : nullptr;
    if (const auto symbol =
            file != nullptr ? file->symbol(address - home.record.bias) : std::nullopt)
      return {symbol->name, home.name, until};
    const auto process = lineage(home.record.jit_process);
    const profile::CodeMapping region{.pid = home.record.inherited ? 0 : process->pid};
    const profile::MappedImage found =
        images_.locate_generated(region, *process, address, moment).mapped;
    const auto symbol =
        found.image != nullptr ? found.image->symbol(address - found.bias) : std::nullopt;
    return symbol ? PlaceName{symbol->name, "[JIT]", until} : PlaceName{"", home.name, until};
  }

  const LedgerFile& file_;
  perfdata::Recording here_;  ///< An empty recording stands for this machine.
  profile::UserImages images_{here_, ""};
  std::unordered_map<std::uint32_t, Module> modules_;
  std::unordered_map<std::uint32_t, std::shared_ptr<profile::JitProcess>> lineages_;
  std::vector<JitWindow> sightings_;
  std::time_t started_ = std::time(nullptr);
  std::uint32_t answered_ = 0;
  std::uint32_t cursor_ = 0;
  std::int64_t copied_bytes_ = 0;
  int held_descriptors_ = 0;
};

CodeModules::CodeModules(const LedgerFile& file) : state_(std::make_unique<State>(file)) {}
CodeModules::~CodeModules() = default;

void CodeModules::answer_questions(const Inspector& inspect) { state_->answer_questions(inspect); }
PlaceName CodeModules::name_of(translator::CodeLocation place) { return state_->name_of(place); }
std::string CodeModules::why_nameless(std::uint32_t module) { return state_->why_nameless(module); }

}  // namespace perftally::soft
