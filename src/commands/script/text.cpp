#include <algorithm>

#include "base/text.hpp"
#include "commands/script/sample_writer.hpp"
#include "profile/symbols/data_source.hpp"

namespace perftally::tool {
namespace {

using profile::CodeSite;
using profile::Frame;

constexpr std::size_t address_width = 16;

std::string line_of(const Frame& frame) {
  return frame.file.empty() ? ""
                            : ' ' + for_terminal(frame.file) + ':' + std::to_string(frame.line);
}

std::string place_of(const StackEntry& call) {
  const profile::Function& function = *call.site->function;
  std::string text = ' ' + for_terminal(function.name);
  if (function.known) append_hex(text += '+', offset_of(call));
  return text + " (" + for_terminal(function.module->path) + ')';
}

std::vector<std::string> frames_of(const StackEntry& call) {
  const CodeSite& site = *call.site;
  std::vector<std::string> frames;
  frames.reserve(site.frames.size());
  for (const Frame& frame : site.frames) {
    frames.push_back(
        (frame.inlined ? ' ' + for_terminal(frame.function->name) + " (inlined)" : place_of(call)) +
        line_of(frame) + '\n');
  }
  return frames;
}

/// In a stack, perf prints the offset in a file and not the address, so that addr2line can use it.
std::uint64_t shown_address(const StackEntry& call) {
  const profile::Module& module = *call.site->function->module;
  const bool in_file =
      !module.kernel && module.name != "[unknown]" && !module.name.starts_with("[JIT]");
  return in_file ? call.site->position + (call.is_return ? 1 : 0) : call.address;
}

/// Whether the user asked to record registers. The recorder also adds them itself, for unwinding.
bool names_registers(const perfdata::Recording& recording) {
  return std::ranges::any_of(recording.command_line, [](const std::string& word) {
    return word.starts_with("--user-regs") || word.starts_with("--intr-regs") ||
           word.starts_with("-I");
  });
}

std::string describe_data_source(std::uint64_t bits) {
  const profile::DataSource source = profile::decode_data_source(bits);
  std::vector<std::string> parts;
  const auto add = [&](const char* label, const std::string& words) {
    if (!words.empty()) parts.push_back(label + words);
  };
  add("", source.operation);
  add("", source.level);
  add("snoop ", source.snoop);
  add("TLB ", source.tlb);
  add("blocked by ", source.blocked);
  add("", source.locked ? "locked" : "");
  return parts.empty() ? "" : " source=[" + join(parts, ", ") + ']';
}

class TextSamples final : public SampleWriter {
 public:
  TextSamples(const perfdata::Recording& recording, profile::Symbolizer& symbolizer,
              std::optional<bool> stacks)
      : recording_(recording),
        symbolizer_(symbolizer),
        names_(recording, for_terminal),
        stacks_(stacks) {}

  void append(const perfdata::Sample& sample, std::string& out) override {
    if (stacks_.value_or(sample.has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))) {
      append_paragraph(sample, out);
    } else {
      append_line(sample, out);
    }
    out += '\n';
  }

 private:
  void append_line(const perfdata::Sample& sample, std::string& out) {
    constexpr std::size_t name_width = 16;
    append_identity(sample, name_width, out);
    if (sample.has(PERF_SAMPLE_IP)) {
      const CodeSite& site = symbolizer_.site(sample);
      append_number<16>(out += ' ', sample.ip, address_width);
      out += cached_text(places_, site.id,
                         [&] { return place_of({&site}) + line_of(site.frames.front()); });
    }
    if (sample.exact_ip()) out += " exact";
    append_values(sample, out);
  }

  /// Stack collapsers parse only the header and the frames, so other values go into a comment line.
  void append_paragraph(const perfdata::Sample& sample, std::string& out) {
    append_identity(sample, 0, out);
    append_stack(sample, out += '\n');
    const std::size_t comment = out.size();
    out += sample.exact_ip() ? "# exact" : "#";
    const std::size_t values = out.size();
    append_values(sample, out);
    if (out.size() == values) {
      out.resize(comment);
    } else {
      out += '\n';
    }
  }

  void append_identity(const perfdata::Sample& sample, std::size_t name_width, std::string& out) {
    constexpr std::size_t id_width = 5;
    constexpr std::uint64_t second = 1'000'000'000;
    if (sample.has(PERF_SAMPLE_TID)) {
      const std::string& name = names_.thread(symbolizer_.thread_name(sample));
      out.append(name_width - std::min(name.size(), name_width), ' ') += name;
      append_number(out += ' ', sample.pid, id_width);
      const std::size_t tid_at = (out += '/').size();
      append_number(out, sample.tid);
      out.resize(std::max(out.size(), tid_at + id_width) + 1, ' ');
    }
    if (sample.has(PERF_SAMPLE_CPU)) {
      append_number(out += '[', sample.cpu, 3, '0');
      out += "] ";
    }
    if (sample.has(PERF_SAMPLE_TIME)) {
      append_number(out, sample.time_ns / second, 5);
      append_number(out += '.', sample.time_ns % second, 9, '0');
      out += ": ";
    }
    append_number(out, sample.period, 10);
    ((out += ' ') += names_.event(sample.event)) += ": ";
  }

  void append_stack(const perfdata::Sample& sample, std::string& out) {
    if (!sample.has(PERF_SAMPLE_IP)) return;
    for (const StackEntry& call : symbolizer_.stack(sample)) {
      for (const auto& frame : cached_text(frames_, id_of(call), [&] { return frames_of(call); })) {
        append_number<16>(out += '\t', shown_address(call), address_width);
        out += frame;
      }
    }
  }

  void append_registers(std::string_view prefix, const perfdata::Registers& registers,
                        std::string& out) {
    names_.for_each(registers, [&](const std::string& name, std::uint64_t value) {
      append_hex(((out += prefix) += name) += '=', value);
    });
  }

  /// Whether the sample's registers were recorded only for unwinding, and so should be hidden.
  bool registers_serve_unwinding(const perfdata::Sample& sample) {
    constexpr std::uint64_t arm64_link_register = std::uint64_t{1} << 30;
    const bool unwinds =
        sample.has(PERF_SAMPLE_STACK_USER) ||
        (sample.has(PERF_SAMPLE_CALLCHAIN) && sample.user_at_interrupt.mask == arm64_link_register);
    if (!unwinds) return false;
    if (!names_registers_) names_registers_ = names_registers(recording_);
    return !*names_registers_;
  }

  void append_values(const perfdata::Sample& sample, std::string& out) {
    if (!registers_serve_unwinding(sample)) {
      append_registers(" ", sample.user_registers(), out);
      if (&sample.user_registers() != &sample.at_sample)
        append_registers(" intr.", sample.at_sample, out);
    }
    if (sample.address != 0) append_hex(out += " address=", sample.address);
    if (sample.latency != 0) append_number(out += " latency=", sample.latency);
    if (sample.data_source != 0)
      out += names_.data_source(sample.data_source, describe_data_source);
    for (std::size_t index = 0; index < sample.counts.size; ++index) {
      (out += ' ') += names_.member(sample, index);
      append_number(out += '=', sample.counts[index].value);
    }
    const std::uint64_t kinds = recording_.events[sample.event].attributes.branch_sample_type;
    if ((kinds & PERF_SAMPLE_BRANCH_CALL_STACK) == 0) append_branches(sample, out);
  }

  static void append_branches(const perfdata::Sample& sample, std::string& out) {
    for (const perfdata::Branch& branch : sample.branches) {
      append_hex(out += ' ', branch.from);
      append_hex(out += '/', branch.to);
      out += branch.mispredicted() ? "/M/" : branch.has_prediction() ? "/P/" : "/-/";
      if (branch.cycles() == 0) {
        out += '-';
      } else {
        append_number(out, branch.cycles());
      }
    }
  }

  const perfdata::Recording& recording_;
  profile::Symbolizer& symbolizer_;
  SampleNames names_;
  std::optional<bool> stacks_;
  std::optional<bool> names_registers_;  ///< Set late: a pipe's command line is not known at first.
  std::vector<std::string> places_;      ///< Indexed by site id.
  std::vector<std::vector<std::string>> frames_;  ///< Indexed by id_of().
};

}  // namespace

std::unique_ptr<SampleWriter> text_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer,
                                           std::optional<bool> stacks) {
  return std::make_unique<TextSamples>(recording, symbolizer, stacks);
}

}  // namespace perftally::tool
