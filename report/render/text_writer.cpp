#include "report/render/text_writer.h"

#include <algorithm>
#include <array>
#include <span>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_cause.h"
#include "report/render/describe_keeper.h"

namespace leakline {
namespace {

constexpr size_t kOriginsShown = 3;
constexpr size_t kCallers = 7;
constexpr size_t kRemovals = 3;
constexpr size_t kVerboseOrigins = 8;
constexpr size_t kStacksOfFinding = 3;
constexpr ptrdiff_t kNativeFrames = 24;

}  // namespace

std::string paint(const TextStyle& style, Ink ink, std::string_view text) {
  constexpr std::array<std::string_view, 6> kCodes = {"1", "2", "1;31", "1;32", "33", "36"};
  if (!style.colour || text.empty()) return std::string(text);
  std::string painted = "\x1b[";
  return painted.append(kCodes[static_cast<size_t>(ink)])
      .append("m")
      .append(text)
      .append("\x1b[0m");
}

void TextWriter::line(std::string_view text) {
  if (!text.empty()) out_ << std::string(indent_, ' ') << text << '\n';
}

void TextWriter::heading(std::string_view text) {
  out_ << '\n' << paint(style_, Ink::bold, text) << '\n';
}

void TextWriter::more(size_t count, std::string_view what) {
  if (count > 0) out_ << "and " << count << " more " << what << '\n';
}

std::string TextWriter::quoted(const Frame& frame) {
  return joined({paint(style_, Ink::cyan, describe_frame(frame)),
                 style_.quotes_source ? sources_.text_of(frame) : ""},
                ":  ");
}

std::string TextWriter::quoted_site(int site) {
  const std::vector<FrameId> path = origins_of(report_, {site}).front().path;
  return path.empty() ? std::string(kNoStack) : quoted(path.front());
}

std::string TextWriter::library_frames(const Origin& origin) const {
  const std::optional<FrameId> frame =
      library_frame_in(report_, *origin.sites.front(), origin.path.front());
  return frame ? paint(style_, Ink::dim, "via " + describe_frame(report_.frames.at(*frame))) : "";
}

void TextWriter::callers(const Origin& origin, size_t from) {
  const std::vector<FrameId>& path = origin.path;
  const size_t end = std::min(path.size(), from + kCallers);
  for (size_t i = from; i <= end; ++i) {
    if (const auto library = library_caller_of(report_, *origin.sites.front(), path[i - 1]))
      line("  " + paint(style_, Ink::dim,
                        "called back by " + describe_frame(report_.frames.at(*library))));
    if (i < end) line("  called from " + quoted(path[i]));
  }
  if (end < path.size()) {
    const auto more = static_cast<int64_t>(path.size() - end);
    line(paint(style_, Ink::dim, "  and " + counted(more, "more caller", "more callers")));
  }
}

// Of a run of native library frames only the innermost tell anything, and between managed frames
// none do.
void TextWriter::whole_stack(const Site& site) {
  const auto is_native_library = [&](FrameId id) {
    return report_.frames.at(id).language == Language::native && !report_.frames.at(id).own;
  };
  const auto begin = site.stack.begin();
  for (auto at = begin; at != site.stack.end();) {
    const auto run_end = std::find_if_not(at, site.stack.end(), is_native_library);
    const bool follows_managed =
        at != begin && report_.frames.at(at[-1]).language != Language::native;
    const auto shown =
        run_end == at ? 1 : std::min<ptrdiff_t>(run_end - at, follows_managed ? 0 : kNativeFrames);
    for (const auto end = at + shown; at != end; ++at)
      stack_frame(at - begin, report_.frames.at(*at));
    if (at < run_end && !follows_managed)
      line(paint(style_, Ink::dim,
                 "  and " + counted(run_end - at, "more native frame", "more native frames")));
    at = std::max(at, run_end);
  }
}

void TextWriter::stack_frame(size_t depth, const Frame& frame) {
  std::string place = printable(frame.file.empty() ? frame.module : frame.file);
  if (!frame.file.empty() && frame.line > 0) place += ':' + std::to_string(frame.line);
  const std::string text = joined(
      {'#' + std::to_string(depth), frame_name(frame), place, frame.inlined ? "(inlined)" : ""},
      "  ");
  line("  " + paint(style_, frame.own ? Ink::cyan : Ink::dim, text));
}

// Its sites come largest first.
void TextWriter::whole_stacks(const Origin& origin, size_t most) {
  const size_t shown = style_.top == 0 ? origin.sites.size() : std::min(origin.sites.size(), most);
  for (const Site* site : std::span(origin.sites).first(shown)) {
    if (origin.sites.size() > 1) {
      const Amount amount = shown_amount(report_, *site);
      line(std::string(name_of(site->kind)) + ": " +
           describe_amount(site->kind, amount.empty() ? site->grown : amount, site->exact,
                           report_.since.has_value()));
    }
    whole_stack(*site);
  }
  if (const auto more = static_cast<int64_t>(origin.sites.size() - shown); more > 0)
    line(paint(style_, Ink::dim,
               "and " + counted(more, "more stack", "more stacks") + "; --top 0 shows them all"));
}

// What it holds is worth a line only where the names tell more than the finding's amount does.
void TextWriter::details(const Origin& origin, const Origin* first) {
  for (const std::string& holding : describe_holdings(report_, origin, !style_.verbose))
    line(holding);
  if (origin.path.empty()) return;
  if (style_.verbose) {
    whole_stacks(origin, first == nullptr ? kStacksOfFinding : 1);
    return;
  }
  size_t from = 1;
  if (first == nullptr) {
    if (const std::string folded = library_frames(origin); !folded.empty()) line("  " + folded);
  } else {
    // What tells this origin from the first is where their paths part.
    const auto same = std::ranges::mismatch(origin.path, first->path).in1 - origin.path.begin();
    if (same > 2) {
      from = static_cast<size_t>(same);
      line("  " + paint(style_, Ink::dim,
                        "through the first " + std::to_string(same - 1) + " callers above"));
    }
  }
  callers(origin, from);
}

void TextWriter::keeper(const Keeper& keeper) {
  line(paint(style_, Ink::bold, describe_keeper(keeper, " when seen")));
  if (keeper.grown_at) line(std::string(filled_at(keeper)) + quoted(*keeper.grown_at));
}

// The line to change is the one that fills the keeper, or else the blamed one. Returns the fix
// if that has yet to be written, after the lines that belong to the blamed one.
std::string TextWriter::cause_and_line(const Finding& finding, const Origin* first) {
  line(paint(style_, Ink::bold, describe_cause(finding)));
  if (finding.keeper) keeper(*finding.keeper);
  // The line that made a pool's mapping is not the one that fills it.
  if (!finding.library.empty())
    line("pages keep becoming resident in " +
         paint(style_, Ink::cyan, describe_pool(finding.library)));
  const std::string advice = describe_fix(report_, finding);
  std::string fix = advice.empty() ? "" : paint(style_, Ink::green, "fix: ") + advice;
  if (finding.keeper && finding.keeper->grown_at) line(std::exchange(fix, ""));
  if (finding.blame) {
    line(std::string(role_of_blamed_line(finding)) + quoted(*finding.blame));
  } else if (first != nullptr) {
    line(first->path.empty() ? std::string(kNoStack)
                             : "acquired at " + quoted(first->path.front()));
  }
  if (finding.made_at) line(std::exchange(fix, ""));
  return fix;
}

void TextWriter::recipients_and_fix(const Finding& finding, const std::string& fix) {
  for (const Recipient& each : finding.recipients)
    line("may be leaked by " + describe_recipient(each) + " at " + quoted(each.line));
  line(fix);
}

void TextWriter::origins(const Finding& finding, const std::vector<Origin>& all, bool brief,
                         const std::string& fix) {
  const size_t most = !style_.verbose   ? (brief ? 0 : kOriginsShown)
                      : style_.top == 0 ? all.size()
                                        : kVerboseOrigins;
  size_t shown = 0;
  for (const Origin& origin : all) {
    const bool is_first = &origin == all.data();
    if (shown == most || (!is_first && !style_.verbose && !is_notable(finding, origin, all)))
      continue;
    ++shown;
    const bool is_told =
        is_first && !finding.made_at &&
        (!finding.blame || origin.path.empty() || origin.path.front() == *finding.blame);
    if (!is_told) {
      line(origin.path.empty()
               ? std::string(kNoStack)
               : (is_first && finding.made_at ? "made" : "also") +
                     std::string(origin.sites.front()->during ? " during " : " at ") +
                     quoted(origin.path.front()));
    }
    details(origin, is_first ? nullptr : all.data());
    if (is_first) recipients_and_fix(finding, fix);
  }
  if (shown == 0) recipients_and_fix(finding, fix);
  if (const auto more = static_cast<int64_t>(all.size() - shown); more > 0 && style_.verbose)
    line(paint(style_, Ink::dim, "and " + counted(more, "more call path", "more call paths")));
}

void TextWriter::finding(size_t index, bool brief) {
  const Finding& finding = report_.findings.at(index);
  const std::string number = std::to_string(index + 1) + ". ";
  out_ << number
       << joined({paint(style_, Ink::red, describe_reasons(finding)),
                  paint(style_, Ink::bold, describe_measure(finding)), sparkline(finding.curve),
                  paint(style_, Ink::yellow, describe_limit(finding))},
                 "  ")
       << '\n';
  indent_ = number.size();

  const std::vector<Origin> paths = finding.library.empty() || finding.blame || style_.verbose
                                        ? origins_of(report_, finding.sites)
                                        : std::vector<Origin>();
  origins(finding, paths, brief, cause_and_line(finding, paths.empty() ? nullptr : paths.data()));
  for (const std::string& note : finding_notes(report_, finding)) line(note);

  const size_t all = finding.removal.size();
  const size_t commands = style_.verbose ? all : std::min(all, kRemovals);
  for (size_t i = 0; i < commands; ++i) {
    line((i == 0 ? "to remove it:  " : "               ") + printable(finding.removal[i]));
  }
  if (commands < all)
    line("               and " + std::to_string(all - commands) + " more in the JSON report");
}

void TextWriter::warning(size_t index) {
  const Finding& finding = report_.findings.at(index);
  const std::string placement = describe_placement(report_, finding.processes);
  const std::string who = (finding.leaking_ranks.size() == 1
                               ? describe_ranks(finding.leaking_ranks)
                               : describe_pids(report_, finding.processes, finding.unlisted)) +
                          (placement.empty() ? "" : " (" + placement + ')');
  out_ << "leakline: " << paint(style_, Ink::red, "a leak") << " in " << who << " after "
       << format_duration(report_.seconds) << ": "
       << joined({describe_measure(finding), paint(style_, Ink::yellow, describe_limit(finding))},
                 "; ")
       << '\n';
  indent_ = 2;
  const std::vector<Origin> paths = origins_of(report_, {finding.sites.front()});
  recipients_and_fix(finding,
                     cause_and_line(finding, finding.library.empty() ? paths.data() : nullptr));
}

void TextWriter::explanation(const MergedExplanation& merged) {
  const Explanation& sum = merged.sum;
  indent_ = 2;
  line(std::string(name_of(sum.cause)) + ": " + describe_explanation(sum) +
       (has_several_processes(report_)
            ? " in " + describe_pids(report_, merged.processes, sum.unlisted)
            : ""));
  indent_ = 4;
  const bool is_pool = !sum.library.empty() && sum.cause != Cause::library_cycle;
  if (is_pool) line("in " + paint(style_, Ink::cyan, describe_pool(sum.library)));
  if ((!is_pool || sum.blame) && sum.site)
    line((report_.sites.at(*sum.site).during ? "acquired during " : "acquired at ") +
         quoted_site(*sum.site));
  if (sum.keeper) keeper(*sum.keeper);
  if (!sum.ground.empty() || !sum.to_decide.empty())
    line(joined({sum.ground, sum.to_decide}, "; "));
  line(sum.cause == Cause::undecided ? how_to_accept(report_, sum)
                                     : paint(style_, Ink::dim, advice_for(sum)));
}

void TextWriter::post_mortem(const PostMortem& end) {
  indent_ = 2;
  if (end.refused_site) {
    line(
        (end.refused_bytes > 0 ? "was refused " + format_bytes(end.refused_bytes) : "was refused") +
        " at " + quoted_site(*end.refused_site));
  }
  for (const Holding& holder : end.holders) {
    const Site& site = report_.sites.at(holder.site);
    const std::string amount = weighed_in_bytes(site.kind)
                                   ? format_bytes(holder.amount.bytes)
                                   : describe_amount(site.kind, holder.amount);
    const auto pool =
        std::ranges::find(report_.memory.pools,
                          site.stack.empty() ? "" : report_.frames.at(site.stack.front()).module,
                          [](const auto& each) { return each.first; });
    const bool is_pool = site.kind == Kind::mmap && pool != report_.memory.pools.end();
    line("held " + paint(style_, Ink::bold, amount) + " just then, " +
         (is_pool ? "in " + describe_pool(pool->first) : "at " + quoted_site(holder.site)));
  }
}

void TextWriter::top_site(const Origin& origin) {
  const std::string kind = padded_name(origin.sites.front()->kind);
  out_ << "  " << kind
       << (origin.path.empty() ? std::string(kNoStack) : quoted(origin.path.front())) << '\n';
  indent_ = 2 + kind.size();

  const std::string holdings =
      paint(style_, Ink::bold, joined(describe_holdings(report_, origin), "; "));
  if (style_.verbose || origin.path.empty()) {
    line(holdings);
    if (!origin.path.empty()) whole_stacks(origin, 1);
    return;
  }
  line(joined({holdings, library_frames(origin)}, "  "));
  line(paint(style_, Ink::dim, describe_callers(report_, origin)));
}

}  // namespace leakline
