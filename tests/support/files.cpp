#include "support/files.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/text.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::testing {
namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "perftally-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error{"cannot make " + path_};
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view text) const {
  std::string file = *this / name;
  fs::create_directories(fs::path{file}.parent_path());
  std::ofstream{file, std::ios::binary} << text;
  return file;
}

std::string TempDir::read(std::string_view name) const {
  return os::read_file(*this / name).value();
}

std::string corpus() {
  const char* directory = std::getenv("PERFTALLY_CORPUS");
  return directory != nullptr && fs::is_directory(directory) ? directory : "";
}

std::vector<ManifestRow> cpuid_manifest() {
  const std::string manifest = os::read_file(corpus() + "/cpuid/manifest.tsv").value();
  const auto lines = split(trim(manifest), '\n');
  if (lines.size() < 2) throw std::runtime_error{"the manifest has no rows"};
  const auto columns = split(lines.front(), '\t');
  std::vector<ManifestRow> rows;
  for (const std::string_view line : std::span{lines}.subspan(1)) {
    ManifestRow& row = rows.emplace_back();
    const auto cells = split(line, '\t');
    for (std::size_t i = 0; i < cells.size(); ++i) row.emplace(columns.at(i), cells[i]);
  }
  return rows;
}

}  // namespace perftally::testing
