#include "commands/script/sample_writer.hpp"
#include "profile/symbols/data_source.hpp"
#include "text/json_text.hpp"

namespace perftally::tool {
namespace {

using profile::CodeSite;
using profile::Frame;

void append_quoted_hex(std::string& out, std::uint64_t number) {
  append_hex(out += '"', number);
  out += '"';
}

template <class Number>
void append_or_null(std::string& out, bool present, Number number) {
  if (present) {
    append_number(out, number);
  } else {
    out += "null";
  }
}

/// Replaces the trailing comma of a list, if there is one, with the closing bracket.
void close(std::string& out, char bracket) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

std::string name_of(const profile::Function& function) {
  return function.known ? json_string(function.name) : "null";
}

std::string line_json(const Frame& frame) {
  if (frame.file.empty()) return {};
  return R"(,"file":)" + json_string(frame.file) + R"(,"line":)" + std::to_string(frame.line);
}

std::string place_of(const StackEntry& call, const Frame& frame) {
  std::string text = R"(,"function":)" + name_of(*frame.function);
  if (frame.inlined) {
    text += R"(,"inlined":true)";
  } else if (frame.function->known) {
    append_quoted_hex(text += R"(,"offset":)", offset_of(call));
  }
  const std::string& module = frame.function->module->name;
  return text + R"(,"module":)" + (module == "[unknown]" ? "null" : json_string(module));
}

/// Like perf, pairs the function from the symbol table with the innermost inlined source line.
std::string summary_of(const CodeSite& site) {
  std::string text = place_of({&site}, site.frames.back()) + line_json(site.frames.front());
  if (site.frames.size() == 1) return text;
  text += R"(,"inlined":[)";
  for (const Frame& frame : site.frames) {
    if (frame.inlined) text += name_of(*frame.function) + ',';
  }
  close(text, ']');
  return text;
}

std::vector<std::string> frames_json(const StackEntry& call) {
  const CodeSite& site = *call.site;
  std::vector<std::string> frames;
  frames.reserve(site.frames.size());
  for (const Frame& frame : site.frames)
    frames.push_back(place_of(call, frame) + line_json(frame) + "},");
  return frames;
}

std::string data_source_json(std::uint64_t bits) {
  const profile::DataSource source = profile::decode_data_source(bits);
  if (source.says_nothing()) return {};
  std::string text = R"(,"data_source":{"raw":)";
  append_quoted_hex(text, bits);
  const auto add = [&](std::string_view key, const std::string& words) {
    if (!words.empty()) text += ',' + json_string(key) + ':' + json_string(words);
  };
  add("operation", source.operation);
  add("level", source.level);
  add("snoop", source.snoop);
  add("tlb", source.tlb);
  add("blocked", source.blocked);
  return text + (source.locked ? R"(,"locked":true})" : "}");
}

class JsonSamples final : public SampleWriter {
 public:
  JsonSamples(const perfdata::Recording& recording, profile::Symbolizer& symbolizer)
      : symbolizer_(symbolizer), names_(recording, json_string) {}

  void append(const perfdata::Sample& sample, std::string& out) override {
    append_identity(sample, out);
    const auto stack = symbolizer_.stack(sample);
    if (sample.has(PERF_SAMPLE_IP)) {
      const CodeSite& site = *stack[0].site;
      out += cached_text(summaries_, site.id, [&] { return summary_of(site); });
    }
    if (stack.size() > 1 || sample.has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
      append_stack(stack, out);
    if (symbolizer_.stack_is_truncated()) out += R"(,"stack_truncated":true)";
    append_registers(R"(,"user_regs":{)", sample.user_registers(), out);
    append_registers(R"(,"intr_regs":{)", sample.at_sample, out);
    // The kernel writes 0 for a field that the event does not supply.
    if (sample.address != 0) append_quoted_hex(out += R"(,"address":)", sample.address);
    if (sample.latency != 0) append_number(out += R"(,"latency":)", sample.latency);
    if (sample.data_source != 0) out += names_.data_source(sample.data_source, data_source_json);
    if (sample.has(PERF_SAMPLE_BRANCH_STACK)) append_branches(sample, out);
    if (sample.has(PERF_SAMPLE_READ)) append_counts(sample, out);
    out += "}\n";
  }

 private:
  void append_identity(const perfdata::Sample& sample, std::string& out) {
    const bool has_thread = sample.has(PERF_SAMPLE_TID);
    (out += R"({"event":)") += names_.event(sample.event);
    append_or_null(out += R"(,"pid":)", has_thread, sample.pid);
    append_or_null(out += R"(,"tid":)", has_thread, sample.tid);
    if (has_thread) (out += R"(,"comm":)") += names_.thread(symbolizer_.thread_name(sample));
    if (sample.has(PERF_SAMPLE_CPU)) append_number(out += R"(,"cpu":)", sample.cpu);
    append_or_null(out += R"(,"time_ns":)", sample.has(PERF_SAMPLE_TIME), sample.time_ns);
    append_number(out += R"(,"period":)", sample.period);
    if (sample.has(PERF_SAMPLE_IP)) {
      append_quoted_hex(out += R"(,"ip":)", sample.ip);
    } else {
      out += R"(,"ip":null)";
    }
    out += sample.exact_ip() ? R"(,"exact_ip":true)" : R"(,"exact_ip":false)";
  }

  void append_stack(std::span<const StackEntry> stack, std::string& out) {
    out += R"(,"stack":[)";
    for (const StackEntry& call : stack) {
      for (const auto& frame :
           cached_text(frames_, id_of(call), [&] { return frames_json(call); })) {
        append_quoted_hex(out += R"({"ip":)", call.address);
        out += frame;
      }
    }
    close(out, ']');
  }

  void append_registers(std::string_view opening, const perfdata::Registers& registers,
                        std::string& out) {
    if (registers.mask == 0) return;
    out += opening;
    names_.for_each(registers, [&](const std::string& name, std::uint64_t value) {
      append_quoted_hex((out += name) += ':', value);
      out += ',';
    });
    close(out, '}');
  }

  const std::string& function_at(const perfdata::Sample& sample, std::uint64_t address) {
    const profile::Function& function = *symbolizer_.site(sample, address).function;
    return cached_text(functions_, function.id, [&] { return name_of(function); });
  }

  void append_branches(const perfdata::Sample& sample, std::string& out) {
    out += R"(,"branches":[)";
    for (const perfdata::Branch& branch : sample.branches) {
      append_quoted_hex(out += R"({"from":)", branch.from);
      append_quoted_hex(out += R"(,"to":)", branch.to);
      (out += R"(,"from_function":)") += function_at(sample, branch.from);
      (out += R"(,"to_function":)") += function_at(sample, branch.to);
      if (branch.has_prediction())
        out += branch.mispredicted() ? R"(,"mispredicted":true)" : R"(,"mispredicted":false)";
      if (branch.cycles() != 0) append_number(out += R"(,"cycles":)", branch.cycles());
      out += "},";
    }
    close(out, ']');
  }

  void append_counts(const perfdata::Sample& sample, std::string& out) {
    const perfdata::GroupCounts& counts = sample.counts;
    out += R"(,"counts":[)";
    for (std::size_t index = 0; index < counts.size; ++index) {
      (out += R"({"event":)") += names_.member(sample, index);
      append_number(out += R"(,"value":)", counts[index].value);
      out += "},";
    }
    close(out, ']');
    if (counts.enabled_ns) append_number(out += R"(,"enabled_ns":)", *counts.enabled_ns);
    if (counts.running_ns) append_number(out += R"(,"running_ns":)", *counts.running_ns);
  }

  profile::Symbolizer& symbolizer_;
  SampleNames names_;
  std::vector<std::string> summaries_;            ///< Indexed by site id.
  std::vector<std::vector<std::string>> frames_;  ///< Indexed by id_of().
  std::vector<std::string> functions_;
};

}  // namespace

std::unique_ptr<SampleWriter> json_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer) {
  return std::make_unique<JsonSamples>(recording, symbolizer);
}

}  // namespace perftally::tool
