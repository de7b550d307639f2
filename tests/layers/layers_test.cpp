// The rules of docs/internals/architecture.md: what may include what, and how large a folder gets.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <set>

#include "base/text.hpp"
#include "support/shell.hpp"

namespace perftally::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;
using Lines = std::vector<std::string>;

/// The lines of each source file, by the path with which it is included.
std::map<std::string, Lines> read_sources() {
  const std::set<std::string> extensions{".cpp", ".hpp", ".c", ".h", ".S"};
  const fs::path root = source_directory();
  std::map<std::string, Lines> files;
  for (const auto& [top, base] :
       {std::pair{root / "src", root / "src"}, {root / "translator", root}}) {
    for (const auto& entry : fs::recursive_directory_iterator{top}) {
      if (!extensions.contains(entry.path().extension())) continue;
      Lines& lines = files[entry.path().lexically_relative(base)];
      std::ifstream text{entry.path()};
      for (std::string line; std::getline(text, line);) lines.push_back(line);
    }
  }
  return files;
}

/// Rows from the bottom up. A file may include its own folder and the rows below, and nothing else.
/// A path belongs to the longest prefix that it has.
using Rows = std::vector<std::vector<std::string>>;

std::pair<int, std::string> layer_of(const Rows& rows, const std::string& path) {
  std::pair<int, std::string> layer{-1, ""};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const std::string& prefix : rows[row]) {
      if (path.starts_with(prefix) && prefix.size() > layer.second.size()) layer = {row, prefix};
    }
  }
  return layer;
}

class Layers : public ::testing::Test {
 protected:
  /// Each "FILE: HEADER" for which `forbidden` holds.
  template <class Rule>
  Lines includes_where(const Rule& forbidden) const {
    Lines found;
    std::size_t checked = 0;
    for (const auto& [file, lines] : sources) {
      for (const std::string& line : lines) {
        if (!line.starts_with("#include \"")) continue;
        const std::string header = line.substr(10, line.find('"', 10) - 10);
        if (!sources.contains(header)) continue;  // Data, embedded files and kmod/.
        ++checked;
        if (forbidden(file, header)) found.push_back(join(Lines{file, header}, ": "));
      }
    }
    EXPECT_GT(checked, sources.size());
    return found;
  }

  /// Each "FILE: LINE" whose code matches, in the files that are `in_scope`.
  template <class Scope>
  Lines code_matching(const std::string& pattern, const Scope& in_scope) const {
    const std::regex expression{pattern, std::regex::optimize};
    Lines found;
    for (const auto& [file, lines] : sources) {
      if (!in_scope(file)) continue;
      for (const std::string& line : lines) {
        if (std::regex_search(line.substr(0, line.find("//")), expression))
          found.push_back(join(Lines{file, line}, ": "));
      }
    }
    return found;
  }

  static bool goes_down(const Rows& rows, const std::string& file, const std::string& header) {
    const auto own = layer_of(rows, file);
    const auto used = layer_of(rows, header);
    return used.first >= 0 && (used == own || used.first < own.first);
  }

  static bool in_translator(const std::string& path) { return path.starts_with("translator/"); }

  const std::map<std::string, Lines> sources = read_sources();
};

TEST_F(Layers, EachFolderOfSrcIncludesOnlyFromLowerRows) {
  Rows rows{{"translator/abi/"},
            {"base/"},
            {"os/"},
            {"events/"},
            {"metrics/", "perfdata/"},
            {"text/"},
            {"launch/", "profile/symbols/"},
            {"results/"},
            {"engines/"},
            {"engines/perf_event/"},
            {"engines/perf/", "engines/soft/", "engines/direct/", "engines/bpf/", "profile/"},
            {"engines/assign/"},
            {"counting/"},
            {"capi/", "measure/"},
            {"cli/"},
            {},
            {"commands/doctor/"}};
  for (const auto& command : fs::directory_iterator{source_directory() + "/src/commands"}) {
    const std::string name = command.path().filename();
    if (name != "doctor") rows[rows.size() - 2].push_back("commands/" + name + "/");
  }
  EXPECT_THAT(includes_where([&](const std::string& file, const std::string& header) {
                return !in_translator(file) && !goes_down(rows, file, header);
              }),
              IsEmpty());
}

TEST_F(Layers, TheLibraryIncludesNothingThatOnlyTheToolHas) {
  const std::regex library{"(base|os|events|metrics|text/tables|engines|counting|capi)/.*"};
  const std::regex tool{"engines/(run_counter.*|bpf/.*|[a-z]+/(task|functions)/.*)"};
  const auto in_library = [&](const std::string& path) {
    return std::regex_match(path, library) && !std::regex_match(path, tool);
  };
  EXPECT_THAT(includes_where([&](const std::string& file, const std::string& header) {
                return in_library(file) && !in_library(header) && !in_translator(header);
              }),
              IsEmpty());
}

TEST_F(Layers, TheTranslatorsCoreKnowsNoTool) {
  // The three in the middle are one program, and call each other.
  const auto row_of = [](const std::string& path) {
    const Rows rows{{"translator/abi/", "translator/support/"},
                    {"translator/core/", "translator/linux/", "translator/x86_64/"},
                    {"translator/tools/"}};
    return layer_of(rows, path);
  };
  EXPECT_THAT(includes_where([&](const std::string& file, const std::string& header) {
                if (!in_translator(file)) return false;
                const auto own = row_of(file);
                const auto used = row_of(header);
                if (own.first == 0) return used != own;
                return used.first < 0 || used.first > own.first;
              }),
              IsEmpty());
}

TEST_F(Layers, OnlyTheTranslatorsBackEndKnowsRegistersAndEncodings) {
  // A client request is an instruction, so its header has to say which, and with what register.
  const auto is_portable = [](const std::string& file) {
    return in_translator(file) && !file.starts_with("translator/x86_64/") &&
           file != "translator/abi/request.hpp";
  };
  EXPECT_THAT(code_matching(
                  R"(\b(r[a-d]x|r[sd]i|r[sb]p|r8|r9|r1[0-5]|Assembler|FragmentWriter)\b|)"
                  R"(asm( volatile)?\("[^"]|ARCH_[GS]ET_|\bREG_[RE]|context\.registers|program_gs)",
                  is_portable),
              IsEmpty());
}

TEST_F(Layers, OnlyTheTranslatorsBackEndKnowsX86sSystemCallsAndPmu) {
  const auto is_portable = [](const std::string& file) {
    return in_translator(file) && !file.starts_with("translator/x86_64/");
  };
  // The calls that x86-64 has and arm64 lacks.
  EXPECT_THAT(
      code_matching(
          R"(\b(SYS|__NR)_(access|alarm|arch_prctl|chmod|l?chown|creat|dup2|epoll_create|)"
          R"(epoll_wait|eventfd|v?fork|futimesat|getdents|getpgrp|[gs]et_thread_area|)"
          R"(inotify_init|ioperm|iopl|(sym|un|read)?link|(mk|rm)dir|mknod|modify_ldt|open|pause|)"
          R"(pipe|poll|rename|select|signalfd|[lu]?stat|sysfs|time|uselib|utimes?)\b)",
          is_portable),
      IsEmpty());
  // The PMU's files in sysfs, and the fields of its raw events.
  EXPECT_THAT(
      code_matching(R"("cpu["/]|"config[12]?:|signature_(INTEL|AMD)|PERF_REG_X86)", is_portable),
      IsEmpty());
  EXPECT_THAT(code_matching(R"(\bsys\(old_call::)", is_portable), IsEmpty());
}

TEST_F(Layers, OnlyAssignTurnsAutoIntoAnEngine) {
  const auto outside_assign = [](const std::string& file) {
    return !file.starts_with("engines/assign/") && !in_translator(file);
  };
  EXPECT_THAT(code_matching("[=!]= Engine::automatic *\\?|why_no_usable_pmu", outside_assign),
              IsEmpty());
}

TEST_F(Layers, NoFolderHasMoreThan25SourceFiles) {
  std::map<std::string, int> files_in;
  for (const auto& [file, lines] : sources) ++files_in[fs::path{file}.parent_path()];
  for (const auto& [folder, files] : files_in) EXPECT_LE(files, 25) << folder;
}

// The linker would silently take one type's inline functions for the other's.
TEST_F(Layers, NoTwoHeadersDefineTheSameType) {
  const std::regex opening{"namespace ([a-z_0-9:]+) \\{.*"};
  const std::regex definition{"(?:struct|class|enum class) (\\w+)(?: final)? [:{].*"};
  std::map<std::string, std::string> header_of;
  for (const auto& [file, lines] : sources) {
    if (!file.ends_with(".hpp")) continue;
    std::string space;
    for (const std::string& line : lines) {
      std::smatch match;
      if (line.starts_with("namespace") && std::regex_match(line, match, opening)) space = match[1];
      if (line.starts_with(' ') || !std::regex_match(line, match, definition)) continue;
      const auto [first, is_new] = header_of.emplace(space + "::" + match.str(1), file);
      EXPECT_TRUE(is_new) << first->first << " is in " << first->second << " and " << file;
    }
  }
  EXPECT_GT(header_of.size(), 100);
}

}  // namespace
}  // namespace perftally::testing
