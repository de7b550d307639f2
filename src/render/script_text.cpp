#include "base/text.hpp"
#include "profile/symbols/data_source.hpp"
#include "render/script.hpp"
#include "render/script_parts.hpp"
#include "render/words.hpp"

namespace perftally::render {
namespace {

using perfdata::Sample;
using profile::Frame;
using profile::Site;

constexpr std::size_t address_width = 16;

std::string as_shown(std::string_view bytes) { return printable(as_utf8(bytes)); }

std::string line_of(const Frame& frame) {
  return frame.file.empty() ? "" : ' ' + as_shown(frame.file) + ':' + std::to_string(frame.line);
}

std::string place_of(const Call& call, const std::string& module) {
  const profile::Function& function = *call.site->function;
  std::string text = ' ' + as_shown(function.name);
  if (function.known) append_hex(text += '+', offset_of(call));
  return text + " (" + as_shown(module) + ')';
}

std::vector<std::string> frames_of(const Call& call) {
  const Site& site = *call.site;
  std::vector<std::string> frames;
  frames.reserve(site.frames.size());
  for (const Frame& frame : site.frames) {
    frames.push_back((frame.inlined ? ' ' + as_shown(frame.function->name) + " (inlined)"
                                    : place_of(call, site.function->module->path)) +
                     line_of(frame) + '\n');
  }
  return frames;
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
  TextSamples(const perfdata::Recording& recording, profile::Symbolizer& symbolizer, bool stacks)
      : symbolizer_(symbolizer), names_(recording, as_shown), stacks_(stacks) {}

  void append(const Sample& sample, std::string& out) override {
    append_identity(sample, out);
    if (stacks_) {
      append_stack(sample, out += '\n');
    } else if (sample.has(PERF_SAMPLE_IP)) {
      const Site& site = symbolizer_.site(sample);
      append_number<16>(out += ' ', sample.ip, address_width);
      out += spelled_once(places_, site.id, [&] {
        return place_of({&site}, site.function->module->name) + line_of(site.frames.front());
      });
    }
    const std::size_t before_values = out.size();
    append_values(sample, out);
    if (stacks_ && out.size() > before_values) out += '\n';
    out += '\n';
  }

 private:
  void append_identity(const Sample& sample, std::string& out) {
    constexpr std::size_t longest_name = 15;
    constexpr std::uint64_t second = 1'000'000'000;
    if (sample.has(PERF_SAMPLE_TID)) {
      const std::string& name = names_.thread(symbolizer_.thread_name(sample));
      out += name;
      if (!stacks_ && name.size() < longest_name) out.append(longest_name - name.size(), ' ');
      append_number(out += ' ', sample.pid, 7);
      append_number(out += '/', sample.tid);
      out += ' ';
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
    ((out += ' ') += names_.event(sample.event)) += ':';
  }

  void append_stack(const Sample& sample, std::string& out) {
    if (!sample.has(PERF_SAMPLE_IP)) return;
    for (const Call& call : symbolizer_.stack(sample)) {
      for (const auto& frame :
           spelled_once(frames_, id_of(call), [&] { return frames_of(call); })) {
        append_number<16>(out += '\t', call.address, address_width);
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

  void append_values(const Sample& sample, std::string& out) {
    if (sample.exact_ip()) out += " exact";
    append_registers(" ", sample.user_registers(), out);
    if (&sample.user_registers() != &sample.at_sample)
      append_registers(" intr.", sample.at_sample, out);
    if (sample.address != 0) append_hex(out += " address=", sample.address);
    if (sample.latency != 0) append_number(out += " latency=", sample.latency);
    if (sample.data_source != 0)
      out += names_.data_source(sample.data_source, describe_data_source);
    for (std::size_t index = 0; index < sample.counts.size; ++index) {
      (out += ' ') += names_.member(sample, index);
      append_number(out += '=', sample.counts[index].value);
    }
    for (const perfdata::Branch& branch : sample.branches) {
      const BranchFlags flags{branch};
      append_hex(out += ' ', branch.from);
      append_hex(out += '/', branch.to);
      out += flags.mispredicted ? "/M/" : flags.judged ? "/P/" : "/-/";
      if (flags.cycles == 0) {
        out += '-';
      } else {
        append_number(out, flags.cycles);
      }
    }
  }

  profile::Symbolizer& symbolizer_;
  SampleNames names_;
  bool stacks_;
  std::vector<std::string> places_;               ///< By site.
  std::vector<std::vector<std::string>> frames_;  ///< By call.
};

}  // namespace

std::unique_ptr<SampleWriter> text_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer, bool stacks) {
  return std::make_unique<TextSamples>(recording, symbolizer, stacks);
}

std::optional<Error> gaps_in(const perfdata::Summary& summary) {
  std::vector<std::string> gaps;
  if (summary.lost > 0) gaps.push_back("lost " + plural(summary.lost, "record"));
  if (summary.throttles > 0) gaps.push_back("was throttled " + plural(summary.throttles, "time"));
  if (gaps.empty()) return {};
  return Error{Errc::resources, "the recording " + join(gaps, " and "),
               "record with a lower frequency or a longer period"};
}

}  // namespace perftally::render
