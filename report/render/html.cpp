#include "report/render/html.h"

#include "report/base/embedded.h"
#include "report/render/html_data.h"

namespace leakline {

// In page.html, {{data}} stands for the report and {{NAME}} for the file NAME beside it.
void render_html(const Report& report, std::ostream& out, const std::string& sysroot) {
  std::string_view page = embedded_files().at("render/html/page.html");
  for (size_t open = page.find("{{"); open != std::string_view::npos; open = page.find("{{")) {
    const size_t close = page.find("}}", open);
    const std::string name(page.substr(open + 2, close - open - 2));
    out << page.substr(0, open);
    if (name == "data") {
      out << page_data(report, sysroot);
    } else {
      out << embedded_files().at("render/html/" + name);
    }
    page.remove_prefix(close + 2);
  }
  out << page;
}

}  // namespace leakline
