#include "support/files.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "os/file_tree.hpp"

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

}  // namespace perftally::testing
