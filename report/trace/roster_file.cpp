#include "report/trace/roster_file.h"

#include <memory>

#include "report/trace/records.h"

namespace leakline {

Roster parse_roster(std::string_view bytes) {
  // The file's creator sets its length before it writes the header, and may be killed in between.
  if (read_as<format::Magic>(bytes) == format::Magic{}) return {};
  check_magic_and_version(bytes, format::kRosterMagic, "roster");
  if (bytes.size() < sizeof(format::Roster)) throw Unreadable("it is truncated");
  const auto stored = std::make_unique<format::Roster>(read_as<format::Roster>(bytes));
  Roster roster{.job = stored->job};
  for (const auto& set : stored->tokens) {
    for (const format::Token& token : set) {
      if (token.state == format::TokenState::answered)
        roster.answers.push_back({token.launcher, token.child_pid, token.command_hash});
    }
  }
  for (const format::Tally& tally : stored->tallies) {
    if (tally.count == 0) continue;
    std::string_view command(tally.command.data(), tally.command.size());
    Folded folded{split_at_nuls(command.substr(0, command.find_last_not_of('\0') + 1)),
                  tally.exit_status, tally.count};
    for (size_t kind = 0; kind < kKindCount; ++kind)
      folded.totals[kind] = {plausible(tally.held[kind].count), plausible(tally.held[kind].bytes)};
    roster.folded.push_back(std::move(folded));
  }
  return roster;
}

}  // namespace leakline
