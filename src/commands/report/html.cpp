#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/text.hpp"
#include "commands/report/grids.hpp"
#include "commands/report/views.hpp"
#include "text/fitting.hpp"
#include "text/html/page.hpp"
#include "text/json_text.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

constexpr Asset flame_html =
#include "commands/report/flame.html.inc"
    ;
constexpr Asset flame_css =
#include "commands/report/flame.css.inc"
    ;
constexpr Asset flame_js =
#include "commands/report/flame.js.inc"
    ;

constexpr std::size_t widest_symbol = 110;  // The tooltip shows the whole name.

std::string_view kind_of(const profile::CallTree::Label& label) {
  if (label.function == nullptr) return "command";
  if (label.function->module->kernel) return "kernel";
  if (!label.function->known) return "unknown";
  return label.inlined ? "inlined" : "user";
}

/// The JSON for the constructor of `Stacks` in flame.js.
std::string flame_data(const profile::CallTree& tree) {
  std::map<std::string_view, std::size_t> module_ids;
  JsonList modules = JsonList::array();
  JsonList labels = JsonList::array();
  for (const auto& label : tree.labels) {
    std::string_view module;
    if (label.function != nullptr) module = label.function->module->name;
    const auto [entry, fresh] = module_ids.try_emplace(module, module_ids.size());
    if (fresh) modules.add(json_string(printable(module)));
    labels.add(fmt::format("[{},{},\"{}\"]", json_string(printable(label.name)), entry->second,
                           kind_of(label)));
  }
  std::string nodes;
  for (const auto& [label, depth, self] : tree.nodes) {
    if (!nodes.empty()) nodes += ',';
    nodes += fmt::format("{},{},{},{}", label, depth, self.weight, self.samples);
  }
  return fmt::format(R"({{"modules":{},"labels":{},"nodes":[{}]}})", modules.json(), labels.json(),
                     nodes);
}

std::string row_html(const Grid& grid, const Grid::Row& row) {
  std::string out = row.detail ? "<tr class=\"detail\">" : "<tr>";
  const profile::Function* function = row.function;
  for (std::size_t index = 0; index < row.cells.size(); ++index) {
    const Grid::Kind kind = grid.columns[index].kind;
    const std::string& cell = row.cells[index];
    out += "<td";
    if (kind == Grid::Kind::share) out += " class=\"number share\"";
    if (kind == Grid::Kind::number) out += " class=\"number\"";
    if (kind == Grid::Kind::symbol && function != nullptr)
      out += fmt::format(" data-frame=\"{}\"", html_text(frame_name(*std::exchange(function, {}))));
    out += fmt::format(
        ">{}</td>",
        html_text(kind == Grid::Kind::symbol ? symbol_to_fit(as_utf8(cell), widest_symbol) : cell));
  }
  return out + "</tr>\n";
}

std::string grid_html(const Grid& grid) {
  std::string out = "<table>\n<thead><tr>";
  for (const Grid::Column& column : grid.columns) {
    out += fmt::format("<th{}>{}</th>", column.numeric() ? " class=\"number\"" : "",
                       html_text(column.title));
  }
  out += "</tr>\n";
  for (const Grid::Row& row : grid.rows) out += (row.detail ? "" : "<tbody>") + row_html(grid, row);
  out += "</table>\n";
  if (grid.left_out > 0)
    out += fmt::format("<p class=\"faint\">… and {}</p>\n", plural(grid.left_out, "more row"));
  for (const std::string& note : grid.notes)
    out += fmt::format("<p class=\"faint\">Note: {}.</p>\n", html_text(note));
  return out;
}

std::string event_html(const profile::EventProfile& event, const ProfileView& view) {
  std::string content = filled(flame_html.text, {{"data", flame_data(event.stacks)}});
  content += "<div class=\"tabs\">\n";
  for (const Grid& grid : grids_of(event, view)) content += html_tab(grid.title, grid_html(grid));
  content += "</div>\n";
  return html_tab(event.name + " · " + join(headline_parts(event), " · "), content);
}

}  // namespace

std::string html(const profile::Profile& profile, const ProfileView& view) {
  const perfdata::Recording& recording = *profile.recording;
  std::vector<std::string> facts = headline_parts(profile);
  for (const std::string& fact :
       {recording.host, recording.cpu, recording.arch, recording.kernel}) {
    if (!fact.empty()) facts.push_back(fact);
  }
  std::string body = fmt::format("<p><code>{}</code></p>\n<p class=\"faint\">{}</p>\n",
                                 html_text(command_text(recording)), html_text(join(facts, " · ")));
  for (const Error& warning : profile.warnings)
    body += fmt::format("<p class=\"warning\">Warning: {}</p>\n", html_text(warning.message()));
  body += "<div class=\"tabs\">\n";
  for (const profile::EventProfile& event : profile.events) body += event_html(event, view);
  body += "</div>\n";
  return html(HtmlPage{view.file, std::move(body), {flame_css}, {flame_js}});
}

}  // namespace perftally::tool
