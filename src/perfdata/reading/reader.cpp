#include "perfdata/reading/reader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/text.hpp"
#include "perfdata/limits.hpp"
#include "perfdata/reading/dispatcher.hpp"
#include "perfdata/reading/file_header.hpp"
#include "perfdata/reading/time_sorter.hpp"

namespace perftally::perfdata {
namespace {

bool has_type(const std::string& path, mode_t type) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/// The records of one file. Only `perf record --threads` writes several files.
struct DataFile {
  RecordStream stream;
  std::uint64_t time = 0;  ///< The time of the last record that was read.
  bool ended = false;
};

/// Reads all the records once, sorts them by time and delivers them.
class ReadPass {
 public:
  ReadPass(std::deque<InputFile>& inputs, FileHeader& header, Listener& listener)
      : header_(&header),
        listener_(&listener),
        dispatcher_(header.builder, listener),
        sorter_([this](const Record& record, std::size_t event) {
          return dispatcher_.deliver(record, event);
        }) {
    for (InputFile& input : inputs) {
      const RecordRange extent = files_.empty() ? header.records : RecordRange{};
      files_.push_back({RecordStream{input, extent, header.builder.order()}});
      total_ += input.size().value_or(0);
    }
  }

  Result<void> run(const Progress& progress) {
    Result<void> read;
    while (read && !listener_->should_stop()) {
      DataFile& behind = *std::ranges::min_element(files_, {}, [](const DataFile& file) {
        return std::pair{file.ended, file.time};
      });
      if (behind.ended) break;
      read = read_batch(behind);
      if (progress) progress(done(), total_);
    }
    // Deliver the records that came before any damage.
    PERFTALLY_TRY(sorter_.finish());
    if (progress && read && total_ != 0) progress(total_, total_);
    return read;
  }

  [[nodiscard]] ReadSummary summary(const std::string& name) const {
    ReadSummary summary = dispatcher_.summary();
    if (sorter_.late() != 0) {
      summary.warnings.push_back(
          {Errc::resources,
           fmt::format("{} is too far out of order to be sorted: {} of its records came late, so "
                       "some samples may have the wrong function",
                       name, group_digits(sorter_.late())),
           "record with smaller buffers"});
    }
    if (std::string cause = truncation_cause(name); !cause.empty()) {
      summary.cut_off = true;
      summary.warnings.insert(summary.warnings.begin(),
                              {Errc::io, std::move(cause) + "; its whole records were read",
                               "see whether the recorder was killed, or a disk was full"});
    }
    return summary;
  }

 private:
  Result<void> read_batch(DataFile& file) {
    constexpr std::size_t batch_size = std::size_t{256} << 10;
    Record record;
    for (std::size_t size = 0; size < batch_size && !listener_->should_stop();
         size += sizeof(perf_event_header) + record.body.size()) {
      const auto found = file.stream.next(record);
      PERFTALLY_TRY(found);
      file.ended = !*found;
      if (file.ended) break;
      PERFTALLY_TRY(record.type < tool_record::first ? from_kernel(record, file)
                                                     : from_recorder(record));
    }
    return {};
  }

  Result<void> from_kernel(const Record& record, DataFile& file) {
    const auto classified = dispatcher_.classify(record);
    PERFTALLY_TRY(classified);
    if (!classified->has_value()) return {};
    const auto [event, time] = **classified;
    if (time == 0 || time == UINT64_MAX) return dispatcher_.deliver(record, event);
    file.time = time;
    return sorter_.add(record, event, time);
  }

  Result<void> from_recorder(const Record& record) {
    const bool ends_round = record.type == tool_record::finished_round;
    if (!ends_round && record.type != tool_record::finished_init) {
      return header_->builder.add_record(record);
    }
    if (files_.size() > 1) return {};  // One file's round says nothing about the other files.
    sorter_.set_capacity(limits::pending_with_rounds);
    return ends_round ? sorter_.finish_round() : Result<void>{};
  }

  [[nodiscard]] std::uint64_t done() const {
    std::uint64_t bytes = 0;
    for (const DataFile& file : files_) bytes += file.stream.offset();
    return total_ == 0 ? bytes : std::min(bytes, total_);
  }

  [[nodiscard]] std::string truncation_cause(const std::string& name) const {
    if (!header_->truncation.empty())
      return fmt::format("{} is cut off: {}", name, header_->truncation);
    for (const DataFile& file : files_) {
      if (const auto partial = file.stream.partial_record()) {
        return fmt::format("{} is cut off inside the record at offset {}", *partial->file,
                           partial->offset);
      }
    }
    return {};
  }

  FileHeader* header_;
  Listener* listener_;
  Dispatcher dispatcher_;
  TimeSorter sorter_;
  std::vector<DataFile> files_;
  std::uint64_t total_ = 0;
};

}  // namespace

class Reader::State {
 public:
  /// `directory` is empty unless the recording is a directory, and `input` is its file "data".
  static Result<Reader> open(InputFile input, const std::string& directory) {
    auto state = std::make_unique<State>();
    auto header = read_file_header(state->inputs.emplace_back(std::move(input)));
    PERFTALLY_TRY(header);
    state->header = std::move(*header);
    state->header.builder.set_written(state->inputs.front().written());
    if (state->header.has_parts) PERFTALLY_TRY(state->open_parts(directory));
    return Reader{std::move(state)};
  }

  std::deque<InputFile> inputs;  ///< A deque, because each FilePosition points into an input.
  FileHeader header;
  bool was_read = false;

 private:
  Result<void> open_parts(const std::string& directory) {
    while (!directory.empty()) {
      const std::string path = fmt::format("{}/data.{}", directory, inputs.size() - 1);
      if (!has_type(path, S_IFREG)) break;
      if (inputs.size() > limits::parts) {
        return beyond_limit(inputs.front().position(0), limits::parts, "parts");
      }
      auto file = InputFile::open(path);
      PERFTALLY_TRY(file);
      inputs.push_back(std::move(*file));
    }
    if (inputs.size() > 1) return {};
    return Error{Errc::invalid_argument,
                 inputs.front().name() + " is only the header of a recording by perf's --threads",
                 "name the directory that holds it, together with data.0 and the other parts"};
  }
};

Reader::Reader(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reader::Reader(Reader&& other) noexcept = default;
Reader& Reader::operator=(Reader&& other) noexcept = default;
Reader::~Reader() = default;

Result<Reader> Reader::open(const std::string& path) {
  const bool is_directory = path != "-" && has_type(path, S_IFDIR);
  if (is_directory && !has_type(path + "/data", S_IFREG)) {
    return Error{Errc::invalid_argument, printable(path) + " is a directory, and not a recording",
                 "name a file that perftally record or perf record wrote"};
  }
  auto input = InputFile::open(is_directory ? path + "/data" : path);
  PERFTALLY_TRY(input);
  return State::open(std::move(*input), is_directory ? path : "");
}

Result<Reader> Reader::open(std::span<const std::byte> bytes) {
  return State::open(InputFile{{reinterpret_cast<const char*>(bytes.data()), bytes.size()}}, "");
}

const Recording& Reader::recording() const { return state_->header.builder.recording(); }

Result<ReadSummary> Reader::read(Listener& listener, const Progress& progress) {
  const std::string& name = state_->inputs.front().name();
  if (std::exchange(state_->was_read, true)) {
    return Error{Errc::invalid_argument, name + " has been read already", "open it again"};
  }
  ReadPass pass{state_->inputs, state_->header, listener};
  PERFTALLY_TRY(pass.run(progress));
  return pass.summary(name);
}

}  // namespace perftally::perfdata
