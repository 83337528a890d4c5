#include "interpose/ledger/roster.h"

#include "interpose/format/hash.h"
#include "interpose/format/settings.h"
#include "interpose/ledger/file.h"
#include "interpose/ledger/folder.h"
#include "interpose/sys/side_stack.h"

namespace leakline::roster {
namespace {

using format::Token;
using format::TokenState;

constexpr uint32_t kImagesAlwaysListed = 256;
// An exec's token that is older than this was left for an untraced program, and its pid has since
// been reused.
constexpr uint32_t kLongestExecSeconds = 60;

constinit std::atomic<format::Roster*> mapped = nullptr;
constinit uint64_t command_key = 0;
LEAKLINE_PER_PROCESS bool is_foldable = false;

const format::Identity& self() { return ledger::header().identity; }
uint32_t now_seconds() { return static_cast<uint32_t>(sys::now_ns() / 1'000'000'000); }

Text<64> file_name() {
  Text<64> name("job-", self().job, '-');
  name.append_digits(hash_of(self().boot, self().pid_namespace), 16) << format::kRosterSuffix;
  return name;
}

void map(bool may_create) {
  auto* roster = static_cast<format::Roster*>(ledger::map_shared_file(
      file_name(), sizeof(format::Roster), may_create, sys::Lifetime::inherited));
  if (roster == nullptr) return;
  if (roster->magic != format::kRosterMagic) {
    roster->version = format::kVersion;
    roster->job = self().job;
    std::atomic_thread_fence(kRelease);
    roster->magic = format::kRosterMagic;
  }
  if (format::Roster* none = nullptr; !mapped.compare_exchange_strong(none, roster))
    sys::unmap_region(roster);
}

// Takes a token of that launcher's set which is in `state` and which is_wanted(token) accepts. The
// caller gives it its next state. Null if there is none.
template <class IsWanted>
Token* take(int launcher_pid, TokenState state, IsWanted is_wanted) {
  format::Roster* roster = mapped.load(kAcquire);
  if (roster == nullptr) return nullptr;
  for (Token& token : roster->tokens[static_cast<size_t>(launcher_pid) % roster->tokens.size()]) {
    const auto fits = [&] {
      return (state == TokenState::free || token.launcher_pid == launcher_pid) && is_wanted(token);
    };
    TokenState seen = state;
    if (atomically(token.state).load(kAcquire) != state || !fits() ||
        !atomically(token.state).compare_exchange_strong(seen, TokenState::busy))
      continue;
    if (fits()) return &token;
    atomically(token.state).store(state, kRelease);  // it was reused between the look and the take
  }
  return nullptr;
}

bool is_any(const Token& /*token*/) { return true; }
bool is_ours(const Token& token) { return token.launcher == self().id; }

// False if there was no token.
bool give_back(Token* token, TokenState state = TokenState::free) {
  if (token != nullptr) atomically(token->state).store(state, kRelease);
  return token != nullptr;
}

void post(TokenState state) {
  Token* token = take(self().pid, TokenState::free, is_any);
  if (token == nullptr) return;
  *token = {TokenState::busy, self().pid, self().id, 0, now_seconds(), 0};
  give_back(token, state);
}

template <class IsChilds>
bool settle_by(IsChilds is_childs) {
  const auto is_answer = [&](const Token& token) { return is_ours(token) && is_childs(token); };
  if (give_back(take(self().pid, TokenState::answered, is_answer))) return true;
  give_back(take(self().pid, TokenState::offered, is_ours));
  return false;
}

// True if no launch will be left on record that needs this program's ledger.
bool answer_launcher(uint64_t command_hash) {
  const auto is_fresh = [](const Token& token) {
    return now_seconds() - token.seconds < kLongestExecSeconds;
  };
  if (give_back(take(self().pid, TokenState::exec_of_listed, is_fresh))) return false;
  if (Token* token = take(self().pid, TokenState::exec_of_folded, is_fresh)) {
    ledger::remove_files_of(token->launcher);
    return give_back(token);
  }
  Token* token = take(self().parent_pid, TokenState::offered, is_any);
  if (token == nullptr) return false;
  token->child_pid = self().pid;
  token->command_hash = command_hash;
  return give_back(token, TokenState::answered);
}

}  // namespace

void open() { map(false); }

void create() {
  if (mapped.load(kRelaxed) == nullptr) sys::with_private_descriptors([] { map(true); });
}

void copy_out() {
  const format::Roster* roster = mapped.load(kAcquire);
  if (roster == nullptr || !ledger::folders().copies_out()) return;
  ledger::replace_file(
      ledger::folders().trace, file_name(),
      [&](const sys::File& file, int& error) { error = file.append(roster, sizeof *roster); });
}

void make_key(std::string_view boot_id) { command_key = format::hash_text(boot_id, 1); }

uint64_t hash_of_command(std::string_view command) {
  return hash_of(format::hash_text(command, command_key), command_key) >> 32 | 1;
}

void check_in(uint64_t command_hash) {
  format::Roster* roster = mapped.load(kAcquire);
  if (roster == nullptr) return;
  const bool is_forked = self().forked_from != 0;
  const bool answered = !is_forked && answer_launcher(command_hash);
  if (answered) ledger::add_trait(format::kAnswered);
  const bool is_late = atomically(roster->images).load(kRelaxed) >= kImagesAlwaysListed ||
                       atomically(roster->images).fetch_add(1, kRelaxed) >= kImagesAlwaysListed;
  is_foldable = is_late && (is_forked || answered);
}

bool may_be_folded() { return is_foldable; }

void offer() { post(TokenState::offered); }

bool settle(int pid) {
  return settle_by([&](const Token& token) { return token.child_pid == pid; });
}

bool settle_shell(uint64_t command_hash) {
  return settle_by([&](const Token& token) { return token.command_hash == command_hash; });
}

void announce_exec(bool is_folded) {
  post(is_folded ? TokenState::exec_of_folded : TokenState::exec_of_listed);
}

void cancel_exec(int pid) {
  for (const TokenState state : {TokenState::exec_of_folded, TokenState::exec_of_listed})
    give_back(take(pid, state, is_any));
}

format::Tally* tally_for(std::string_view command, int exit_status) {
  format::Roster& roster = *mapped.load(kAcquire);
  // Whole commands may take only half of the table, since their arguments may differ every time.
  // After that, a new command is tallied under its program alone.
  for (const std::string_view text : {command, before(command, command.find('\0') + 1)}) {
    const uint64_t key = hash_of(format::hash_text(text), exit_status) | 1;
    const size_t most = roster.tallies.size() / (text.size() > command.find('\0') + 1 ? 2 : 1);
    for (format::Tally& tally : roster.tallies) {
      uint64_t found = atomically(tally.key).load(kAcquire);
      if (found == 0 && static_cast<size_t>(&tally - roster.tallies.data()) >= most) break;
      if (found == 0 && atomically(tally.key).compare_exchange_strong(found, key)) {
        tally.exit_status = exit_status;
        std::ranges::copy(before(text, tally.command.size() - 1), tally.command.begin());
        return &tally;
      }
      if (found == key) return &tally;
    }
  }
  return nullptr;
}

}  // namespace leakline::roster
