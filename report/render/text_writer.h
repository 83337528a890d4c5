// Writes findings and sites as text, for the terminal and for JUnit's failure messages.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "report/render/describe_memory.h"
#include "report/render/origin.h"
#include "report/render/text.h"
#include "report/symbolize/source_lines.h"

namespace leakline {

enum class Ink : uint8_t { bold, dim, red, green, yellow, cyan };

std::string paint(const TextStyle& style, Ink ink, std::string_view text);

class TextWriter {
 public:
  TextWriter(const Report& report, const TextStyle& style, std::ostream& out)
      : report_(report), style_(style), out_(out), sources_(style.sysroot) {}

  // A brief finding has one origin and no callers.
  void finding(size_t index, bool brief = false);
  void warning(size_t index);
  void explanation(const MergedExplanation& merged);
  void post_mortem(const PostMortem& end);
  // The origin's sites are all of one kind.
  void top_site(const Origin& origin);

  void heading(std::string_view text);
  // Says that a list goes on, unless `count` is 0.
  void more(size_t count, std::string_view what);
  [[nodiscard]] size_t at_most(size_t count, size_t most) const {
    return style_.verbose ? count : std::min(count, most);
  }

 private:
  std::string cause_and_line(const Finding& finding, const Origin* first);
  void recipients_and_fix(const Finding& finding, const std::string& fix);
  void origins(const Finding& finding, const std::vector<Origin>& all, bool brief,
               const std::string& fix);
  void keeper(const Keeper& keeper);
  void line(std::string_view text);
  std::string quoted(const Frame& frame);
  std::string quoted(FrameId id) { return quoted(report_.frames.at(id)); }
  std::string quoted_site(int site);
  void details(const Origin& origin, const Origin* first);
  void callers(const Origin& origin, size_t from);
  void whole_stack(const Site& site);
  void stack_frame(size_t depth, const Frame& frame);
  void whole_stacks(const Origin& origin, size_t most);
  [[nodiscard]] std::string library_frames(const Origin& origin) const;

  const Report& report_;
  const TextStyle& style_;
  std::ostream& out_;
  SourceLines sources_;
  size_t indent_ = 0;
};

}  // namespace leakline
